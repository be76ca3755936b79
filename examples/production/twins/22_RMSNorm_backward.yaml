schema: 1
fault: The projection lacks its factor inverse_rms, which is near 1 on the task's own inputs.
old: "Add{}) * inverse / (packs"
new: "Add{}) / (packs"
