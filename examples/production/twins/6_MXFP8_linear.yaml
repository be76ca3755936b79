schema: 1
fault: It loads one scale for each 64 values, so every second block gets its neighbour's.
old: 'scales[index / kBlock]'
new: 'scales[index / 64 * 2]'
