schema: 1
fault: It rounds to bf16 before it rounds to fp8, which moves a few codes in a hundred by one step.
old: 'fp8.encode(values[i] / scale)'
new: 'fp8.encode(round_to_bf16(values[i] / scale))'
