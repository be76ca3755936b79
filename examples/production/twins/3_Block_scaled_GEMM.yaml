schema: 1
fault: A last block of fewer than 128 rows of b gets the scales of the block before it.
old: 'block_row = j / kBlock;'
new: 'block_row = min(int(j), max(n - kBlock, 0)) / kBlock;'
