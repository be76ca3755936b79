#include <emulated_atomics.h>
