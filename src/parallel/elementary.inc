/* The functions in which libmvec is slowest, as straight lines of fused products that vectorise.
 * Each gives NaN outside the range that it serves, and is within 1 unit in the last place, or 3 for
 * sinh and tanh. */

/* ln 2 in two parts. The first times any exponent is exact. */
static const f64 LN2_HIGH = 0x1.62e42fefa38p-1, LN2_LOW = 0x1.ef35793c7673p-45;

/* high + low, with more bits than either. */
typedef struct long_real {
    f64 high, low;
} long_real;

/* e^x = scale (1 + rest), with a power of two for the scale. */
typedef struct exponential {
    f64 scale, rest;
} exponential;

/* Of 12 coefficients, by Estrin's scheme, in which few products wait for each other. */
static inline f64 polynomial(f64 x, const f64 c[])
{
    const f64 square = x * x, fourth = square * square;
    f64 cubics[3];
#pragma GCC unroll 3
    for (int k = 0; k < 3; k++, c += 4)
        cubics[k] = fma(fma(c[3], x, c[2]), square, fma(c[1], x, c[0]));
    return fma(fma(cubics[2], fourth, cubics[1]), fourth, cubics[0]);
}

/* clang-format off */
static const f64 INVERSE_FACTORIALS[] = {1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040,
    1. / 40320, 1. / 362880, 1. / 3628800, 1. / 39916800, 1. / 479001600, 1. / 6227020800};
static const f64 ATANH_SERIES[] = {2. / 3, 2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13, 2. / 15,
    2. / 17, 2. / 19, 2. / 21, 2. / 23, 2. / 25};
/* clang-format on */

/* Taylor's series in x - n ln 2, for |x| < 708. */
static inline exponential split_exp(long_real x)
{
    const word shifted = {fma(x.high, M_LOG2E, OFFSET.real + 1023)};
    const f64 n = shifted.real - (OFFSET.real + 1023);
    const f64 high = fma(-n, LN2_HIGH, x.high), low = fma(-n, LN2_LOW, x.low), r = high + low;
    return (exponential){(word){.bits = shifted.bits << 52}.real,
                         high + fma(r * r, polynomial(r, INVERSE_FACTORIALS), low)};
}

static inline f64 positive_expm1(f64 x)
{
    const exponential e = split_exp((long_real){x, -0.0});
    return fma(e.scale, e.rest, e.scale - 1);
}

static inline f64 quick_sinh(f64 x)
{
    const f64 e = positive_expm1(fabs(x));
    return fabs(x) < 708 ? copysign(0.5 * (e + e / (e + 1)), x) : NAN;
}

static inline f64 quick_tanh(f64 x)
{
    const f64 e = positive_expm1(fabs(x) > 20 ? 40 : 2 * fabs(x));
    return copysign(e / (e + 2), x);
}

/* The same in f32, with twice the lanes and half the terms. */
static inline f32 quick_tanh_f32(f32 x)
{
    const f32 offset = 0x1.8p23F + 127, twice = fabsf(x) > 10 ? 20 : 2 * fabsf(x);
    union {
        f32 real;
        uint32_t bits;
    } scale = {fmaf(twice, (f32)M_LOG2E, offset)};
    const f32 n = scale.real - offset;
    const f32 r = fmaf(-n, (f32)(M_LN2 - (f32)M_LN2), fmaf(-n, (f32)M_LN2, twice));
    f32 series = (f32)INVERSE_FACTORIALS[5];
#pragma GCC unroll 8
    for (int k = 4; k >= 0; k--) series = fmaf(series, r, (f32)INVERSE_FACTORIALS[k]);
    scale.bits <<= 23;
    const f32 e = fmaf(scale.real, fmaf(r * r, series, r), scale.real - 1);
    return copysignf(e / (e + 2), x);
}

/* With x = 2^k m and m within a factor of sqrt 2 of 1, ln x = k ln 2 + 2 atanh s, where s is
 * (m - 1) / (m + 1). The series after 2s is the low part, and has nearly all of the error. */
static inline long_real long_log(f64 x)
{
    const u64 bits = (word){x}.bits, one = (word){1}.bits;
    const u64 exponent = (bits + one - (word){M_SQRT1_2}.bits) >> 52;
    const f64 k = small_real((i64)exponent - 1023);
    const f64 f = (word){.bits = bits - (exponent << 52) + one}.real - 1;
    const f64 s = f / (f + 2), z = s * s, lost = fma(-s, f, fma(-2, s, f));
    const f64 high = fma(k, LN2_HIGH, 2 * s), carry = fma(k, LN2_HIGH, -high) + 2 * s;
    const f64 small = fma(k, LN2_LOW, fma(lost, z - s, lost) + carry);
    const bool is_normal = bits - (1ULL << 52) < 0x7feULL << 52;
    return (long_real){is_normal ? high : NAN, fma(s * z, polynomial(z, ATANH_SERIES), small)};
}

/* y ln |x|. The processor overlaps more of two short loops than of one long one. */
static inline void find_exponents(int count, const f64 *xs, const f64 *ys, f64 *highs, f64 *lows)
{
#pragma omp simd
    for (int i = 0; i < count; i++) {
        const f64 y = ys[i];
        const long_real log = long_log(fabs(xs[i]));
        const f64 high = log.high + log.low, low = log.high - high + log.low;
        highs[i] = fabs(y * log.low) < 0.125 ? y * high : NAN;
        lows[i] = fma(y, low, fma(y, high, -(y * high)));
    }
}

static inline f64 quick_pow(f64 x, f64 y, long_real exponent)
{
    const f64 sign = trunc(y) != y ? NAN : trunc(0.5 * y) == 0.5 * y ? 1 : -1;
    const exponential e = split_exp(exponent);
    return fabs(exponent.high) < 708 ? (1 + e.rest) * e.scale * (x < 0 ? sign : 1) : NAN;
}
