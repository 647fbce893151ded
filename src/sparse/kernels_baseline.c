#define TS_SPARSE_SET ts_sparse_baseline
#include "kernels/sparse_set.inc"
