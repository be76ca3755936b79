// Where torch's CUDA headers lead. hipify renames every one of them, so it has not run.
#error \
    "torch's CUDA headers need hipify on ROCm: pass with_cuda=True, or include ATen/hip and c10/hip"
