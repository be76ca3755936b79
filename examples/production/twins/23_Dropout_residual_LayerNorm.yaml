schema: 1
fault: The epsilon is 1e-6 in the place of 1e-5, which shows only on small inputs.
old: "kEpsilon = 1e-5f"
new: "kEpsilon = 1e-6f"
