schema: 1
fault: The left neighbour of a row's first point is taken from the end of the row above.
old: "column > 0 ? u[i - 1]"
new: "i > 0 ? u[i - 1]"
