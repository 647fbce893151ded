#include "kernels/vector_set.h"

#ifdef __x86_64__
#define TS_PASS_SET ts_passes_avx2
#include "kernels/vector_set.inc"
#endif
