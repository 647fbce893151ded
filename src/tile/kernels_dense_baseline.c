#include "tile/kernels.h"

#define TS_DENSE_SET ts_dense_baseline
#include "kernels/dense_set.inc"
