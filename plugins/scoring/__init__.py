"""`--kernels`: one item for each task and sample."""
