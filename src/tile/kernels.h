#ifndef TS_KERNELS_H
#define TS_KERNELS_H
#include "kernels/kernel_set.h"

extern const ts_kernel_set ts_kernels_baseline, ts_kernels_avx2, ts_kernels_avx512,
    ts_kernels_avx512_vnni;

/* The sets that this processor can run, slowest first, ending with NULL. */
const ts_kernel_set *const *ts_supported_kernels(void);

/* The supported set that TESSERA_KERNELS names, else the fastest. */
const ts_kernel_set *ts_kernels(void);
#endif
