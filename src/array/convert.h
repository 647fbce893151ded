/* Conversion between element types. Each type widens without loss to i64, f64 or c128. */
#ifndef TS_CONVERT_H
#define TS_CONVERT_H
#include <stdbool.h>

#include "base/dtype.h"
#include "base/error.h"

enum { TS_STRIP = 1024 }; /* elements that are worked on at once, in the first-level cache */

typedef union ts_strip {
    _Alignas(64) int64_t i64[TS_STRIP];
    double f64[TS_STRIP];
    double _Complex c128[TS_STRIP];
} ts_strip;

/* One value of a wide type. */
typedef struct ts_scalar {
    ts_dtype dtype;
    union {
        int64_t i64;
        double f64;
        double _Complex c128;
        double parts[2];
    } as;
} ts_scalar;

/* Evenly spaced elements. */
typedef struct ts_run {
    void *data;
    ts_dtype dtype;
    int64_t stride;
} ts_run;

static inline ts_dtype ts_wide_dtype(ts_dtype dtype)
{
    return dtype <= TS_BF16 ? TS_F64 : dtype <= TS_BOOL ? TS_I64 : TS_C128;
}

static inline bool ts_conversion_can_fail(ts_dtype to, ts_dtype from)
{
    if (to == from || ts_wide_dtype(to) == TS_C128) return false;
    return ts_wide_dtype(to) == TS_I64 || ts_wide_dtype(from) == TS_C128;
}

/* Floating-point types round to the nearest. An integer type
 * refuses a value that it cannot hold exactly, and a real type one with an imaginary part. */
ts_status ts_convert(ts_run to, ts_run from, int64_t count, ts_error *err);

bool ts_is_all_zero(const void *element, ts_dtype dtype); /* in its bits */
bool ts_all_within(const int64_t *values, int64_t count, int64_t low, int64_t high);

void ts_widen_element(void *wide, const void *element, ts_dtype dtype);

/* Inline, since reading a returned scalar back from memory would stall. */
static inline ts_scalar ts_load_scalar(const void *element, ts_dtype dtype)
{
    ts_scalar other = {0};
    switch (dtype) {
    case TS_F64: return (ts_scalar){TS_F64, {.f64 = *(const double *)element}};
    case TS_F32: return (ts_scalar){TS_F64, {.f64 = *(const float *)element}};
    case TS_I64: return (ts_scalar){TS_I64, {.i64 = *(const int64_t *)element}};
    case TS_I32: return (ts_scalar){TS_I64, {.i64 = *(const int32_t *)element}};
    case TS_U8:
    case TS_BOOL: return (ts_scalar){TS_I64, {.i64 = *(const uint8_t *)element}};
    default: ts_widen_element(&other.as, element, dtype);
    }
    return (ts_scalar){ts_wide_dtype(dtype), other.as};
}

/* Leaves the element alone on failure. */
ts_status ts_store_scalar(void *element, ts_dtype dtype, ts_scalar value, ts_error *err);
#endif
