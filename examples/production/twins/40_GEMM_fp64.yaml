schema: 1
fault: It takes k for the length of a row of b, which is right for every listed shape.
old: 'b[l * n + j]'
new: 'b[l * k + j]'
