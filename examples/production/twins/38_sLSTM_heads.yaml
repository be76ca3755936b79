schema: 1
fault: The stabiliser starts at 0, so a first input gate far below 0 gives 0 / 0.
old: "m = -INFINITY"
new: "m = 0.f"
