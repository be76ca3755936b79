schema: 1
fault: An index of -1 gets the score 0, and so still takes a share of the softmax.
old: "is_chosen ? scores[h] : -INFINITY"
new: "is_chosen ? scores[h] : 0.f"
