schema: 1
fault: It writes the output transposed, which is right for one token.
old: 'y[token * n + row]'
new: 'y[row * m + token]'
