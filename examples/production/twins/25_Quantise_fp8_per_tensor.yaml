schema: 1
fault: Its second launch reads the peaks of only the first half of the workgroups.
old: 'threadIdx.x < gridDim.x ?'
new: 'threadIdx.x < (gridDim.x + 1) / 2 ?'
