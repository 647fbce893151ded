#ifndef TS_DTYPE_H
#define TS_DTYPE_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The real floating-point types come first, so they index tables of TS_FLOAT_TYPES entries. */
typedef enum ts_dtype {
    TS_F64,
    TS_F32,
    TS_F16,
    TS_BF16,
    TS_I64,
    TS_I32,
    TS_U8,
    TS_BOOL,
    TS_C128,
    TS_C64
} ts_dtype;
enum { TS_FLOAT_TYPES = TS_BF16 + 1, TS_DTYPES = TS_C64 + 1 };

extern const char *const ts_dtype_names[TS_DTYPES + 1]; /* ends with NULL */

static inline bool ts_is_complex(ts_dtype dtype)
{
    return dtype == TS_C128 || dtype == TS_C64;
}

/* The type of a magnitude, or of a complex number's parts. */
static inline ts_dtype ts_real_dtype(ts_dtype dtype)
{
    return dtype == TS_C128 ? TS_F64 : dtype == TS_C64 ? TS_F32 : dtype;
}

/* Whether BLAS and LAPACK have routines for it. */
static inline bool ts_is_blas_dtype(ts_dtype dtype)
{
    return dtype == TS_F64 || dtype == TS_F32 || ts_is_complex(dtype);
}

static inline size_t ts_dtype_size(ts_dtype dtype)
{
    static const uint8_t sizes[TS_DTYPES] = {8, 4, 2, 2, 8, 4, 1, 1, 16, 8};
    return sizes[dtype];
}
#endif
