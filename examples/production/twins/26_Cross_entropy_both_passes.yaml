schema: 1
fault: The running maximum starts at 0, so every exponential of a row far below 0 underflows.
old: "own_peak = -INFINITY"
new: "own_peak = 0.f"
