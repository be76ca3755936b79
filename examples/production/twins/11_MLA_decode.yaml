schema: 1
fault: The scores are scaled by the values' width of 512, and not by the keys' 576.
old: "rsqrtf(float(kKeyDim))"
new: "rsqrtf(float(kValueDim))"
