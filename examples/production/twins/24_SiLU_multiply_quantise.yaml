schema: 1
fault: It scales by a block's largest value, and not by its largest magnitude.
old: 'fabsf(y[i])'
new: 'y[i]'
