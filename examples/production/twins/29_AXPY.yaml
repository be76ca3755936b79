schema: 1
fault: The last element of an odd length is copied from y, with no product added.
old: "out[i] = alpha * x[i] + y[i];"
new: "out[i] = y[i];"
