/* Lua's arithmetic and ts.random, for compiled kernels on every target. It follows jit_prelude.h on
 * the CPU and device_launch.h on a device, whose ts_add, ts_subtract and ts_multiply wrap. */
TS_HELPER ts_c128 ts_c128_of(double re, double im)
{
    const ts_c128 z = {re, im};
    return z;
}

TS_HELPER ts_c64 ts_c64_of(double re, double im)
{
    const ts_c64 z = {(float)re, (float)im};
    return z;
}

TS_HELPER i64 ts_least(i64 a, i64 b)
{
    return a < b ? a : b;
}

/* These two pass on a NaN. */
TS_HELPER double ts_min(double a, double b)
{
    return (b < a) | (b != b) ? b : a;
}

TS_HELPER double ts_max(double a, double b)
{
    return (b > a) | (b != b) ? b : a;
}

/* A zero divisor is reported elsewhere; here it must only not trap. */
TS_HELPER i64 ts_floor_divide(i64 a, i64 b)
{
    if (TS_IS_KNOWN(b) && b > 0 && (b & (b - 1)) == 0) return a >> ts_trailing_zeros(b);
    if (TS_SELDOM((u64)b + 1 <= 1)) return ts_multiply(a, b);
    return a / b - ((a % b != 0) & ((a ^ b) < 0));
}

TS_HELPER i64 ts_floor_modulo(i64 a, i64 b)
{
    if (TS_IS_KNOWN(b) && b > 0 && (b & (b - 1)) == 0) return a & (b - 1);
    if (TS_SELDOM((u64)b + 1 <= 1)) return 0;
    const i64 rest = a % b;
    return (rest != 0) & ((rest ^ b) < 0) ? rest + b : rest;
}

TS_HELPER double ts_float_modulo(double a, double b)
{
    if (TS_IS_KNOWN(b) && b == 1) return a - floor(a);
    const double rest = fmod(a, b);
    return (rest > 0 ? b < 0 : rest < 0 && b > 0) ? rest + b : rest;
}

/* pow(x, 0.5), which differs from a square root at -0 and -infinity. */
TS_HELPER double ts_root(double x)
{
    return x == -TS_INFINITY ? TS_INFINITY : sqrt(x + 0.0);
}

TS_HELPER i64 ts_shift(i64 a, i64 left)
{
    return (u64)left + 63 > 126 ? 0 : left < 0 ? (u64)a >> -left : (u64)a << left;
}

TS_HELPER int ts_fits(double x)
{
    return (x >= -0x1p63) & (x < 0x1p63);
}

/* The same for a branch, where most numbers then take one comparison. */
TS_HELPER int ts_mostly_fits(double x)
{
    return !TS_SELDOM(!(fabs(x) < 0x1p63)) || x == -0x1p63;
}

TS_HELPER int ts_is_integer(double x)
{
    return ts_fits(x) & (x == floor(x));
}

TS_HELPER i64 ts_to_integer(double x)
{
    return (i64)(ts_fits(x) ? x : 0);
}

/* Has the sign of a - b, exactly. */
TS_HELPER double ts_difference(i64 a, double b)
{
    const double difference = (double)a - b;
    return difference != 0 ? difference
           : b < 0x1p63    ? (double)ts_subtract(a, ts_to_integer(b))
                           : -1;
}

TS_HELPER i64 ts_loop_limit(double limit, i64 step)
{
    const double whole = step > 0 ? floor(limit) : ceil(limit);
    return ts_fits(whole) ? (i64)whole : whole > 0 ? 0x7fffffffffffffffL : -0x7fffffffffffffffL - 1;
}

/* One less than the passes of a loop that makes any. */
TS_HELPER i64 ts_last_pass(i64 start, i64 limit, i64 step)
{
    return step > 0 ? ((u64)limit - start) / step : ((u64)start - limit) / (-(u64)step | !step);
}

/* Philox 4x32 with ten rounds (Salmon, Moraes, Dror and Shaw, 2011). */
TS_HELPER double ts_uniform(u64 seed, u64 counter)
{
    const u64 low = 0xffffffff;
    u64 a = counter & low, b = counter >> 32, c = 0, d = 0;
    TS_UNROLL
    for (u32 pass = 0; pass < 10; pass++) {
        const u64 first = (u64)(u32)a * 0xD2511F53, second = (u64)(u32)c * 0xCD9E8D57;
        a = second >> 32 ^ b ^ (u32)((u32)seed + pass * 0x9E3779B9);
        c = first >> 32 ^ d ^ (u32)((u32)(seed >> 32) + pass * 0xBB67AE85);
        b = second & low, d = first & low;
    }
    return ts_f64_from_bits((a << 32 | b) >> 12 | 0x3ff0000000000000) - (1 - 0x1p-53);
}
