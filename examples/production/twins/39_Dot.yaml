schema: 1
fault: Each thread adds its products in float32.
old: "double own = 0;"
new: "float own = 0;"
