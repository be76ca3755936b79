schema: 1
fault: It keeps the sum in float32.
old: 'double sum = 0;'
new: 'float sum = 0;'
