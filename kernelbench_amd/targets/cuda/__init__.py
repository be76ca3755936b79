"""The cuda target: the same HIP source on an NVIDIA card."""
