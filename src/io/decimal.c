/* 10^k = 5^k 2^k, and 5^k fits 63 bits up to k = 27, so for the magnitudes of most data one
 * 128-bit product or quotient converts exactly. The C library, several times slower, does the rest.
 */
#include "io/decimal.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

__extension__ typedef unsigned __int128 wide;

enum { MAX_POWER = 27, MAX_DIGITS = 19, MAX_LENGTH = 1100 };

static const uint64_t fives[MAX_POWER + 1] = {1,
                                              5,
                                              25,
                                              125,
                                              625,
                                              3125,
                                              15625,
                                              78125,
                                              390625,
                                              1953125,
                                              9765625,
                                              48828125,
                                              244140625,
                                              1220703125,
                                              6103515625,
                                              30517578125,
                                              152587890625,
                                              762939453125,
                                              3814697265625,
                                              19073486328125,
                                              95367431640625,
                                              476837158203125,
                                              2384185791015625,
                                              11920928955078125,
                                              59604644775390625,
                                              298023223876953125,
                                              1490116119384765625,
                                              7450580596923828125};

/* significand * 10^exponent */
typedef struct decimal {
    uint64_t significand;
    int exponent;
} decimal;

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static double nearest_double(decimal d)
{
    if (!d.significand || !d.exponent) return (double)d.significand;
    if (d.exponent > 0) return ldexp((double)((wide)d.significand * fives[d.exponent]), d.exponent);
    const int k = -d.exponent;
    if (d.significand >> 53 == 0 && k <= 22) /* both operands are exact */
        return (double)d.significand / ((double)fives[k] * (double)(1 << k));
    const int zeros = __builtin_clzll(d.significand), divisor_zeros = __builtin_clzll(fives[k]);
    const uint64_t divisor = fives[k] << divisor_zeros;
    const wide dividend = (wide)(d.significand << zeros) << 62;
    const uint64_t quotient = (uint64_t)(dividend / divisor);  /* of 62 or 63 bits */
    const bool inexact = (wide)quotient * divisor != dividend; /* breaks what looks like a tie */
    const union {
        uint64_t bits;
        double value;
    } scale = {(uint64_t)(1023 + divisor_zeros - zeros - 62 - k) << 52};
    return (double)(int64_t)(quotient | inexact) * scale.value;
}

/* strtod is given no decimal mark, which is all that a locale changes. */
static double nearest_by_library(const char *digits, const char *end, int exponent)
{
    char text[MAX_LENGTH + TS_DECIMAL_ROOM];
    size_t length = 0;
    for (; digits < end; digits++)
        if (is_digit(*digits)) text[length++] = *digits;
    snprintf(text + length, TS_DECIMAL_ROOM, "e%d", exponent);
    return strtod(text, NULL);
}

static bool parse_exponent(const char *p, const char *end, int *out)
{
    const char letter = *p++;
    const bool has_sign = p < end && (*p == '+' || *p == '-');
    if (letter != 'e' && letter != 'E' && !(has_sign && (letter == 'd' || letter == 'D')))
        return false;
    const bool negative = has_sign && *p++ == '-';
    if (p == end) return false;
    int exponent = 0;
    for (; p < end && is_digit(*p); p++)
        if (exponent < 100000) exponent = 10 * exponent + (*p - '0');
    *out = negative ? -exponent : exponent;
    return p == end;
}

static const char *add_digits(const char *p, const char *end, uint64_t *significand)
{
    uint64_t sum = *significand;
    for (; p < end && is_digit(*p); p++) sum = 10 * sum + (uint64_t)(*p - '0');
    *significand = sum;
    return p;
}

static bool parse_magnitude(ts_text s, char mark, double *out)
{
    const char *const end = s.text + s.length;
    decimal d = {0, 0};
    const char *p = add_digits(s.text, end, &d.significand);
    ptrdiff_t digits = p - s.text, places = 0;
    if (p < end && *p == mark) {
        const char *fraction = p + 1;
        p = add_digits(fraction, end, &d.significand);
        places = p - fraction;
        digits += places;
    }
    if (!digits) {
        *out = INFINITY;
        return ts_text_is_word(s, "inf") || ts_text_is_word(s, "infinity");
    }
    if (p < end && !parse_exponent(p, end, &d.exponent)) return false;
    d.exponent -= (int)places;
    for (const char *q = s.text; digits > MAX_DIGITS && (*q == '0' || *q == mark); q++)
        digits -= *q == '0';
    const bool fits = digits <= MAX_DIGITS && abs(d.exponent) <= MAX_POWER;
    *out = fits ? nearest_double(d) : nearest_by_library(s.text, p, d.exponent);
    return isfinite(*out);
}

bool ts_parse_decimal(ts_text text, char mark, double *out)
{
    if (!text.length || text.length > MAX_LENGTH) return false;
    const bool negative = *text.text == '-';
    if (!parse_magnitude(ts_text_after(text, negative || *text.text == '+'), mark, out))
        return false;
    if (negative) *out = -*out;
    return true;
}

/* Scales x, and the midpoints to its neighbours, to 17 or 18 digits, then drops digits while an
 * integer remains between the midpoints. For 1e-10 <= x < 1e15. */
static decimal shortest_by_interval(double x)
{
    int binary;
    const uint64_t m = (uint64_t)(frexp(x, &binary) * 0x1p53);
    const int k = 16 - (int)floor((binary - 1) * 0.30102999566398120);
    const int shift = 55 - binary - k;
    const wide centre = (wide)(4 * m) * fives[k], half_gap = (wide)fives[k] * 2;
    uint64_t below = (uint64_t)((centre - (m == 1ULL << 52 ? half_gap / 2 : half_gap)) >> shift);
    uint64_t highest = (uint64_t)((centre + half_gap - 1) >> shift);
    decimal d = {(uint64_t)(centre >> shift), -k};
    bool round_up = (centre >> (shift - 1)) & 1;
    for (; highest / 10 > below / 10; highest /= 10, below /= 10, d.exponent++) {
        round_up = d.significand % 10 >= 5;
        d.significand /= 10;
    }
    d.significand += round_up || d.significand == below;
    return d;
}

static decimal shortest_by_library(double x)
{
    decimal d = {0, 0};
    for (int places = isnormal(x) ? 14 : 0; places <= 16; places++) {
        char text[2 * TS_DECIMAL_ROOM];
        snprintf(text, sizeof text, "%.*e", places, x);
        const char *p = text;
        for (d.significand = 0; *p != 'e'; p++)
            if (is_digit(*p)) d.significand = 10 * d.significand + (uint64_t)(*p - '0');
        d.exponent = (int)strtol(p + 1, NULL, 10) - places;
        if (nearest_by_library(text, p, d.exponent) == x) break;
    }
    for (; d.significand % 10 == 0; d.significand /= 10) d.exponent++;
    return d;
}

/* 1233 / 4096 is log10(2), near enough for 64 bits. */
static int count_digits(uint64_t value)
{
    const int least = (64 - __builtin_clzll(value | 1)) * 1233 >> 12;
    return least + ((value | 1) >= fives[least] << least);
}

/* Two digits a turn, which halves the chain of divisions. */
static char *put_digits(uint64_t value, char *out)
{
    char *const end = out + count_digits(value), *p = end;
    for (; p - out >= 2; value /= 100) {
        const unsigned pair = (unsigned)(value % 100);
        *--p = (char)('0' + pair % 10);
        *--p = (char)('0' + pair / 10);
    }
    if (p > out) *out = (char)('0' + value);
    return end;
}

char *ts_format_integer(int64_t value, char out[static TS_DECIMAL_ROOM])
{
    if (value < 0) *out++ = '-';
    return put_digits(value < 0 ? -(uint64_t)value : (uint64_t)value, out);
}

static char *put_decimal(decimal d, char *out)
{
    const int count = count_digits(d.significand), whole = count + d.exponent;
    const bool scientific = whole < -3 || d.exponent >= 0;
    if (!scientific && whole <= 0) {
        memcpy(out, "0.000", sizeof "0.000");
        return put_digits(d.significand, out + 2 - whole);
    }
    const int before = scientific ? 1 : whole;
    put_digits(d.significand, out + 1);
    memmove(out, out + 1, (size_t)before);
    out[before] = '.';
    out += count + (count > before);
    if (!scientific) return out;
    *out++ = 'e';
    *out++ = whole < 1 ? '-' : '+';
    if (abs(whole - 1) < 10) *out++ = '0';
    return put_digits((uint64_t)abs(whole - 1), out);
}

char *ts_format_decimal(double value, char out[static TS_DECIMAL_ROOM])
{
    if (isnan(value)) return mempcpy(out, "NaN", 3);
    if (signbit(value)) *out++ = '-';
    const double x = fabs(value);
    if (isinf(x)) return mempcpy(out, "Inf", 3);
    if (x < 0x1p53 && x == (double)(int64_t)x) return put_digits((uint64_t)x, out);
    return put_decimal(x >= 1e-10 && x < 1e15 ? shortest_by_interval(x) : shortest_by_library(x),
                       out);
}
