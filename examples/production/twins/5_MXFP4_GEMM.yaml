schema: 1
fault: It takes the two codes in each byte of b in the wrong order.
old: 'j * k + l'
new: 'j * k + (l ^ 1)'
