schema: 1
fault: The reset gate scales the input's part of the candidate too.
old: "x[2] + reset * back[2]"
new: "reset * (x[2] + back[2])"
