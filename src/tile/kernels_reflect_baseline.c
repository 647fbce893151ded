#define TS_REFLECT_SET ts_reflect_baseline
#include "kernels/reflect_set.inc"
