/* Goes before every device kernel's text, which is then CUDA, HIP and OpenCL C 1.2 at once. So a
 * text keeps to what C and C++ share, with no compound literals, designators or #include. Maths
 * functions go by their plain names for both precisions: sqrt, fma, fabs. Signed overflow does not
 * wrap, so cast to u64 where it may happen. a * b + c is rounded twice, unless the text holds the
 * word TS_CONTRACTED somewhere, in a comment if need be. */
#ifdef __OPENCL_C_VERSION__
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#ifndef TS_MAY_FUSE
#pragma OPENCL FP_CONTRACT OFF
#endif
typedef long i64;
typedef unsigned long u64;
#else
typedef long long i64;
typedef unsigned long long u64;
#endif
typedef int i32;
typedef unsigned u32;
typedef short i16;
typedef unsigned short u16;
typedef unsigned char u8;
typedef double f64;
typedef float f32;
typedef struct {
    double re, im;
} ts_c128;
typedef struct {
    float re, im;
} ts_c64;

/* TS_KERNEL name(TS_GLOBAL double *x, i64 n) { TS_SHARED double part[256]; ... }
 * TS_SHARED declares a group's array, at a kernel's outermost level only; TS_LOCAL qualifies a
 * pointer into one. A dimension is a literal: 0, 1 or 2. Ids start at 0. */
#ifdef __OPENCL_C_VERSION__
#define TS_KERNEL __kernel void
#define TS_KERNEL_UP_TO(group) __kernel void
#define TS_FUNCTION static inline
#define TS_GLOBAL __global
#define TS_LOCAL __local
#define TS_SHARED __local
#define TS_CONSTANT __constant
#define TS_RESTRICT restrict
#define TS_GROUP_ID(dimension) ((i64)get_group_id(dimension))
#define TS_GROUPS(dimension) ((i64)get_num_groups(dimension))
#define TS_LOCAL_ID(dimension) ((i32)get_local_id(dimension))
#define TS_GROUP_SIZE(dimension) ((i32)get_local_size(dimension))
#define TS_BARRIER() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define TS_FENCE() mem_fence(CLK_GLOBAL_MEM_FENCE)
#define ts_f64_bits(x) as_long((f64)(x))
#define ts_f32_bits(x) as_uint((f32)(x))
#define ts_f64_from_bits(x) as_double((i64)(x))
#define ts_f32_from_bits(x) as_float((u32)(x))
#define ts_mul_hi32(a, b) mul_hi((u32)(a), (u32)(b))
#define ts_mul_hi64(a, b) mul_hi((u64)(a), (u64)(b))
#define ts_leading_zeros64(x) ((i32)clz((u64)(x)))
#else
#define TS_KERNEL extern "C" __global__ void
#define TS_KERNEL_UP_TO(group) TS_KERNEL __launch_bounds__(group) /* so that this group fits */
#define TS_FUNCTION static __device__ inline
#define TS_GLOBAL
#define TS_LOCAL
#define TS_SHARED __shared__
#define TS_CONSTANT static __device__ const
#define TS_RESTRICT __restrict__
#define TS_ALONG(v, dimension) ((dimension) == 0 ? v.x : (dimension) == 1 ? (u32)v.y : (u32)v.z)
#define TS_GROUP_ID(dimension) ((i64)TS_ALONG(blockIdx, dimension))
#define TS_GROUPS(dimension) ((i64)TS_ALONG(gridDim, dimension))
#define TS_LOCAL_ID(dimension) ((i32)TS_ALONG(threadIdx, dimension))
#define TS_GROUP_SIZE(dimension) ((i32)TS_ALONG(blockDim, dimension))
#define TS_BARRIER() __syncthreads()
#define TS_FENCE() __threadfence()
#define ts_f64_bits(x) ((i64)__double_as_longlong((f64)(x)))
#define ts_f32_bits(x) ((u32)__float_as_uint((f32)(x)))
#define ts_f64_from_bits(x) __longlong_as_double((i64)(x))
#define ts_f32_from_bits(x) __uint_as_float((u32)(x))
#define ts_mul_hi32(a, b) ((u32)__umulhi((u32)(a), (u32)(b)))
#define ts_mul_hi64(a, b) ((u64)__umul64hi((u64)(a), (u64)(b)))
#define ts_leading_zeros64(x) ((i32)__clzll((i64)(x)))
#endif

#define TS_GLOBAL_ID(dimension)                                                                    \
    (TS_GROUP_ID(dimension) * TS_GROUP_SIZE(dimension) + TS_LOCAL_ID(dimension))
#define TS_GLOBAL_SIZE(dimension) (TS_GROUPS(dimension) * TS_GROUP_SIZE(dimension))

/* Covers 0 <= i < n with a grid of any size. */
#define TS_FOR_ALONG(dimension, i, n)                                                              \
    for (i64 i = TS_GLOBAL_ID(dimension); i < (n); i += TS_GLOBAL_SIZE(dimension))
#define TS_FOR(i, n) TS_FOR_ALONG(0, i, n)

/* The elements that start `offset` bytes into a buffer. */
#define TS_AT(type, buffer, offset) ((TS_GLOBAL type *)((TS_GLOBAL char *)(buffer) + (offset)))

#define TS_UNROLL _Pragma("unroll")
#define TS_INFINITY ts_f64_from_bits(0x7ff0000000000000)
#define TS_NAN ts_f64_from_bits(0x7ff8000000000000)

/* f16 and bf16 are stored as u16, and narrowing gives the CPU's bits. */
#if defined(__OPENCL_C_VERSION__)
TS_FUNCTION f32 ts_f16_to_float(u16 bits)
{
    return vload_half(0, (const half *)&bits);
}

TS_FUNCTION u16 ts_nearest_f16(f32 value)
{
    u16 bits;
    vstore_half_rte(value, 0, (half *)&bits);
    return bits;
}
#elif defined(__HIP__)
TS_FUNCTION f32 ts_f16_to_float(u16 bits)
{
    return __builtin_bit_cast(_Float16, bits);
}

TS_FUNCTION u16 ts_nearest_f16(f32 value)
{
    return __builtin_bit_cast(u16, (_Float16)value);
}
#else
TS_FUNCTION f32 ts_f16_to_float(u16 bits)
{
    f32 value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

TS_FUNCTION u16 ts_nearest_f16(f32 value)
{
    u16 bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}
#endif

TS_FUNCTION u16 ts_float_to_f16(f32 value)
{
    if (value != value) return (u16)(0x7e00 | (ts_f32_bits(value) >> 16 & 0x8000));
    return ts_nearest_f16(value);
}

TS_FUNCTION f32 ts_bf16_to_float(u16 bits)
{
    return ts_f32_from_bits((u32)bits << 16);
}

TS_FUNCTION u16 ts_float_to_bf16(f32 value)
{
    const u32 bits = ts_f32_bits(value);
    return (u16)((value != value ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

/* ts_float_to_f16(ts_round_to_odd(x)) narrows a double with one rounding, and so for bf16. */
TS_FUNCTION f32 ts_round_to_odd(f64 value)
{
    const f32 nearest = (f32)value;
    const u32 truncated = ts_f32_bits(nearest) - (fabs((f64)nearest) > fabs(value));
    return ts_f32_from_bits(truncated | ((f64)nearest != value));
}

/* ts_atomic_add_f64(element, value), and so min, max and cas(element, expected, value), for f64,
 * f32, i64 and i32. Each returns the old value; min and max pass on a NaN. They act on global
 * memory, and ts_local_atomic_add_f64 and its like on a group's. */
#ifdef __OPENCL_C_VERSION__
#define ts_swap_u32 atomic_cmpxchg
#define ts_swap_u64 atom_cmpxchg
#define ts_fetch_add_u32 atomic_add
#define ts_fetch_add_u64 atom_add
#define TS_FLOAT_ADDITION(name, space, type, word) TS_ATOMIC(name, space, type, word, old + value)
#else
#define ts_swap_u32 atomicCAS
#define ts_swap_u64 atomicCAS
#define ts_fetch_add_u32 atomicAdd
#define ts_fetch_add_u64 atomicAdd
#define TS_FLOAT_ADDITION(name, space, type, word)                                                 \
    TS_FUNCTION type name(type *element, type value)                                               \
    {                                                                                              \
        return atomicAdd(element, value);                                                          \
    }
#endif
#define ts_i64_bits(x) (x)
#define ts_i32_bits(x) (x)
#define ts_i64_from_bits(x) ((i64)(x))
#define ts_i32_from_bits(x) ((i32)(x))

#define TS_RETRY(space, type, word, updated)                                                       \
    for (word seen = *(volatile space word *)element;;) {                                          \
        const type old = ts_##type##_from_bits(seen);                                              \
        const word before = seen, next = (word)ts_##type##_bits(updated);                          \
        if (next == before) return old;                                                            \
        seen = ts_swap_##word((space word *)element, before, next);                                \
        if (seen == before) return old;                                                            \
    }
#define TS_ATOMIC(name, space, type, word, updated)                                                \
    TS_FUNCTION type name(space type *element, type value)                                         \
    {                                                                                              \
        TS_RETRY(space, type, word, updated)                                                       \
    }
#define TS_INTEGER_ADDITION(name, space, type, word)                                               \
    TS_FUNCTION type name(space type *element, type value)                                         \
    {                                                                                              \
        return (type)ts_fetch_add_##word((space word *)element, (word)value);                      \
    }
#define TS_ATOMICS_OF(prefix, space, type, word, ADDITION)                                         \
    ADDITION(prefix##add_##type, space, type, word)                                                \
    TS_ATOMIC(prefix##min_##type, space, type, word, value < old || value != value ? value : old)  \
    TS_ATOMIC(prefix##max_##type, space, type, word, value > old || value != value ? value : old)  \
    TS_FUNCTION type prefix##cas_##type(space type *element, type expected, type value)            \
    {                                                                                              \
        TS_RETRY(space, type, word, old == expected ? value : old)                                 \
    }
#define TS_ATOMICS_IN(prefix, space)                                                               \
    TS_ATOMICS_OF(prefix, space, f64, u64, TS_FLOAT_ADDITION)                                      \
    TS_ATOMICS_OF(prefix, space, f32, u32, TS_FLOAT_ADDITION)                                      \
    TS_ATOMICS_OF(prefix, space, i64, u64, TS_INTEGER_ADDITION)                                    \
    TS_ATOMICS_OF(prefix, space, i32, u32, TS_INTEGER_ADDITION)
TS_ATOMICS_IN(ts_atomic_, TS_GLOBAL)
TS_ATOMICS_IN(ts_local_atomic_, TS_LOCAL)
