#include "kernels/sparse_set.h"

#ifdef __x86_64__
#define TS_SPARSE_SET ts_sparse_avx2
#include "kernels/sparse_set.inc"
#endif
