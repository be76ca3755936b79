#include <emulated_graphs.h>
