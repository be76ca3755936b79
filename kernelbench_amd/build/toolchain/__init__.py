"""The pinned compiler and HIP headers that build for AMD cards on a machine with no ROCm."""
