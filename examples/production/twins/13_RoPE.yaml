schema: 1
fault: The token is found by a bit mask, which is right only if the length is a power of two.
old: "token = row % length"
new: "token = row & (length - 1)"
