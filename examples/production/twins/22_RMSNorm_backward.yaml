schema: 1
fault: The partial sums of the weight's float32 gradient are rounded to bfloat16.
old: "kPack + i] = sums[i];"
new: "kPack + i] = get(rounded(sums), i);"
