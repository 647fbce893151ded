#ifndef TS_KERNELS_H
#define TS_KERNELS_H
#include "kernels/dense_set.h"

extern const ts_kernel_set ts_kernels_baseline, ts_kernels_avx2, ts_kernels_avx512,
    ts_kernels_avx512_vnni;
extern const ts_dense_kernels *const ts_dense_baseline[TS_DTYPES],
    *const ts_dense_avx2[TS_DTYPES], *const ts_dense_avx512[TS_DTYPES];

/* The sets that this processor can run, slowest first, ending with NULL. */
const ts_kernel_set *const *ts_supported_kernels(void);

/* The supported set that TESSERA_KERNELS names, else the fastest. */
const ts_kernel_set *ts_kernels(void);

/* That set's dense kernels; NULL for a type that has none. */
const ts_dense_kernels *ts_dense_kernels_for(ts_dtype dtype);
#endif
