#include "tile/kernels.h"

#ifdef __x86_64__
#define TS_DENSE_SET ts_dense_avx2
#include "kernels/dense_set.inc"
#endif
