"""The cpu target: a real compile for an AMD card, whose device code then runs on the CPU."""
