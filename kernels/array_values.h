/* The element types on a device. As in src/array/convert.c, a conversion widens, crosses to another
 * wide type and narrows; a value that does not fit sets *failed. */
typedef f64 element_f64;
typedef f32 element_f32;
typedef u16 element_f16;
typedef u16 element_bf16;
typedef i64 element_i64;
typedef i32 element_i32;
typedef u8 element_u8;
typedef u8 element_bool;
typedef ts_c128 element_c128;
typedef ts_c64 element_c64;

TS_FUNCTION ts_c128 make_complex(f64 re, f64 im)
{
    ts_c128 z;
    z.re = re;
    z.im = im;
    return z;
}

TS_FUNCTION ts_c64 make_c64(f32 re, f32 im)
{
    ts_c64 z;
    z.re = re;
    z.im = im;
    return z;
}

TS_FUNCTION i64 within(i64 x, i64 low, i64 high, i32 *failed)
{
    if (x < low || x > high) *failed = 1;
    return x;
}

TS_FUNCTION i64 whole(f64 x, i32 *failed)
{
    if (x >= -9223372036854775808.0 && x < 9223372036854775808.0 && x == trunc(x)) return (i64)x;
    *failed = 1;
    return 0;
}

TS_FUNCTION f64 real_alone(ts_c128 z, i32 *failed)
{
    if (z.im != 0) *failed = 1;
    return z.re;
}

/* A number arrives as the bytes of an element, in two words. */
#define NUMBER_f64(low, high) ts_f64_from_bits(low)
#define NUMBER_f32(low, high) ts_f32_from_bits(low)
#define NUMBER_f16(low, high) (u16)(low)
#define NUMBER_bf16(low, high) (u16)(low)
#define NUMBER_i64(low, high) (low)
#define NUMBER_i32(low, high) (i32)(low)
#define NUMBER_u8(low, high) (u8)(low)
#define NUMBER_bool(low, high) (u8)(low)
#define NUMBER_c128(low, high) make_complex(ts_f64_from_bits(low), ts_f64_from_bits(high))
#define NUMBER_c64(low, high) make_c64(ts_f32_from_bits(low), ts_f32_from_bits((low) >> 32))

#define WIDEN_f64(x) (x)
#define WIDEN_f32(x) (f64)(x)
#define WIDEN_f16(x) (f64) ts_f16_to_float(x)
#define WIDEN_bf16(x) (f64) ts_bf16_to_float(x)
#define WIDEN_i64(x) (x)
#define WIDEN_i32(x) (i64)(x)
#define WIDEN_u8(x) (i64)(x)
#define WIDEN_bool(x) (i64)(x)
#define WIDEN_c128(x) (x)
#define WIDEN_c64(x) make_complex((x).re, (x).im)

#define CROSS_i64_i64(x) (x)
#define CROSS_i64_f64(x) (f64)(x)
#define CROSS_i64_c128(x) make_complex((f64)(x), 0)
#define CROSS_f64_i64(x) whole(x, failed)
#define CROSS_f64_f64(x) (x)
#define CROSS_f64_c128(x) make_complex(x, 0)
#define CROSS_c128_i64(x) whole(real_alone(x, failed), failed)
#define CROSS_c128_f64(x) real_alone(x, failed)
#define CROSS_c128_c128(x) (x)

#define NARROW_f64(x) (x)
#define NARROW_f32(x) (f32)(x)
#define NARROW_f16(x) ts_float_to_f16(ts_round_to_odd(x))
#define NARROW_bf16(x) ts_float_to_bf16(ts_round_to_odd(x))
#define NARROW_i64(x) (x)
#define NARROW_i32(x) (i32) within(x, -2147483647 - 1, 2147483647, failed)
#define NARROW_u8(x) (u8) within(x, 0, 255, failed)
#define NARROW_bool(x) (u8) within(x, 0, 1, failed)
#define NARROW_c128(x) (x)
#define NARROW_c64(x) make_c64((f32)(x).re, (f32)(x).im)

/* Takes the next index off a column-major position. The host has turned the division by the extent
 * into a multiplication. */
TS_FUNCTION i64 next_index(i64 *position, i64 extent, i64 multiplier, i64 shift)
{
    const i64 rest = (i64)(ts_mul_hi64(*position, multiplier) >> shift);
    const i64 index = *position - rest * extent;
    *position = rest;
    return index;
}

/* What src/array/pass.h promises a text. pass_code.h has the order of the words and buffers. */
#define COUNT w.at[0]
#define ARRAY(type, k) TS_AT(type, b##k, w.at[1 + (k)])
#define FAIL() (*b4 = 1)
#define GET(position) get(position, ARGUMENTS)
#define PUT(position, x) put(x, position, ARGUMENTS)
#define WATCH i32 failure = 0, *const failed = &failure
#define REPORT                                                                                     \
    if (*failed) FAIL()
