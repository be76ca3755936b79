#include <c10/cuda/CUDAMathCompat.h>
