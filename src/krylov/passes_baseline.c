#define TS_PASS_SET ts_passes_baseline
#include "kernels/vector_set.inc"
