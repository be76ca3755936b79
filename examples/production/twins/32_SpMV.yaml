schema: 1
fault: Column 0 is taken for an empty slot.
old: "column >= 0"
new: "column > 0"
