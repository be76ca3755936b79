schema: 1
fault: It reads the scales of x as if 128 tokens shared each, as the rows of a weight do.
old: 'ScaledRows<1>'
new: 'ScaledRows<kBlock>'
