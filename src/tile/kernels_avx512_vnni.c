#include "tile/kernels.h"

#ifdef __x86_64__
#define TS_KERNEL_SET ts_kernels_avx512_vnni
#define TS_KERNEL_SET_NAME "avx512-vnni"
#define TS_DENSE_SET ts_dense_avx512
#include "kernels/kernel_set.inc"
#endif
