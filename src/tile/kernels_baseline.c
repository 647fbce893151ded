#include "tile/kernels.h"

/* SSE2 on x86-64, NEON on Arm. */
#define TS_KERNEL_SET ts_kernels_baseline
#define TS_KERNEL_SET_NAME "baseline"
#define TS_DENSE_SET ts_dense_baseline
#include "kernels/kernel_set.inc"
