#include <emulated_blas.h>
