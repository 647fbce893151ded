/* kernels/array_common.h, as the CPU compiles it. */
#ifndef TS_ARRAY_HOST_COMMON_H
#define TS_ARRAY_HOST_COMMON_H
#include <math.h>
#include <stdint.h>

typedef double f64;
typedef float f32;
typedef int64_t i64;
typedef int32_t i32;
typedef uint64_t u64;
typedef uint8_t u8;
#define TS_FUNCTION static inline

#include "kernels/array_common.h"
#endif
