"""A judge for HIP kernels. The public surface is the command line; see docs/reference.md."""

__version__ = "0.1.0"
