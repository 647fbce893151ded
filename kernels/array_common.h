/* What the CPU's loops over arrays share with the devices' kernels, so it keeps to the rules of
 * device_prelude.h. */
#ifndef TS_ARRAY_COMMON_H
#define TS_ARRAY_COMMON_H

TS_FUNCTION int is_finite(f64 x)
{
    return fabs(x) <= 1.7976931348623157e308;
}

/* Division rounds down and a remainder has the divisor's sign, as in Lua. */
TS_FUNCTION i64 floor_quotient(i64 x, i64 y)
{
    return y == -1 ? (i64)(0 - (u64)x) : x / y - (x % y != 0 && (x < 0) != (y < 0));
}

TS_FUNCTION f64 floor_remainder(f64 x, f64 y)
{
    const f64 rest = fmod(x, y);
    return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

/* An array as `outer` slabs of `length` rows of `inner` neighbouring values, so that it has
 * inner * outer lines along the axis. A group of threads takes `part` rows of several lines. */
typedef struct ts_lines {
    i64 inner, length, outer;
    i64 part, parts;
    i64 width_bits,
        lane_bits; /* 2^width_bits lines lie side by side, with 2^lane_bits threads each */
} ts_lines;

typedef struct ts_ramp {
    f64 first, last;
    i64 steps;
} ts_ramp;

/* Value i of a linspace. Dividing last keeps whole numbers whole and gives 3/10, not 3 * 0.1; but
 * it can overflow. */
TS_FUNCTION f64 ramp_value(ts_ramp ramp, i64 i)
{
    const f64 k = (f64)i, steps = (f64)(ramp.steps > 0 ? ramp.steps : 1);
    const f64 width = ramp.last - ramp.first;
    if (i > 0 && i == ramp.steps) return ramp.last;
    if (is_finite(width * steps)) return ramp.first + k * width / steps;
    return ramp.first * (1 - k / steps) + ramp.last * (k / steps);
}

typedef struct ts_draw {
    u64 seed, stream;
    i64 first; /* the position in the stream of the array's first element */
    f64 top;   /* no value is larger */
} ts_draw;

typedef struct ts_rows {
    i64 given, taken;
} ts_rows;

/* Sorting works on unsigned keys in the values' order. */
typedef struct ts_keying {
    u64 flip; /* all ones reverses the order */
    i64 is_real, has_positions;
} ts_keying;

#define TS_SIGN_BIT ((u64)1 << 63)
#define TS_LAST_KEY (~(u64)0)

/* NaN comes last, and positions treat the two zeros as equal. */
TS_FUNCTION u64 key_of_bits(ts_keying k, u64 bits)
{
    if (k.is_real && k.has_positions && bits == TS_SIGN_BIT) bits = 0;
    const u64 negative = k.is_real ? 0 - (bits >> 63) : 0;
    const int is_nan = k.is_real && (bits & ~TS_SIGN_BIT) > (u64)0x7ff << 52;
    return is_nan ? TS_LAST_KEY : bits ^ (negative | TS_SIGN_BIT) ^ k.flip;
}

TS_FUNCTION u64 bits_of_key(ts_keying k, u64 key)
{
    const u64 upright = key ^ k.flip, negative = k.is_real ? (upright >> 63) - 1 : 0;
    return k.is_real && key == TS_LAST_KEY ? (u64)0xfff << 51 : upright ^ (negative | TS_SIGN_BIT);
}

/* One pass of a merge sort, over lines that hold sorted runs of `run` keys. */
typedef struct ts_merging {
    ts_keying keying;
    i64 length, run;
    i64 is_last;
} ts_merging;

/* A group has TS_THREADS threads, each of which keeps TS_DEPTH loads in flight. */
enum { TS_THREAD_BITS = 8, TS_THREADS = 1 << TS_THREAD_BITS, TS_DEPTH = 4 };
enum { TS_TILE = TS_THREADS * TS_DEPTH };

TS_FUNCTION i64 least(i64 a, i64 b)
{
    return a < b ? a : b;
}

TS_FUNCTION i64 shares(i64 count, i64 share)
{
    return (count + share - 1) / share;
}
#endif
