/* Arithmetic on entries and on vectors of them, real or complex. */
typedef struct ENTRY {
    TS_REAL re, im; /* a real type's im is a constant 0, which compiles to nothing */
} ENTRY;

TS_INLINE ENTRY TS_NAME(get)(const TS_REAL *at)
{
    return (ENTRY){at[0], TS_PARTS == 2 ? at[TS_PARTS - 1] : 0};
}

TS_INLINE void TS_NAME(put)(TS_REAL *at, ENTRY x)
{
    at[TS_PARTS - 1] = x.im;
    at[0] = x.re;
}

TS_INLINE ENTRY TS_NAME(narrow)(ts_number x)
{
    return (ENTRY){(TS_REAL)creal(x), TS_PARTS == 2 ? (TS_REAL)cimag(x) : 0};
}

TS_INLINE ENTRY TS_NAME(conjugate_if)(bool wanted, ENTRY x)
{
    return (ENTRY){x.re, wanted && TS_PARTS == 2 ? -x.im : x.im};
}

TS_INLINE ENTRY TS_NAME(times)(ENTRY x, ENTRY y)
{
    if (TS_PARTS == 1) return (ENTRY){x.re * y.re, 0};
    return (ENTRY){x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re};
}

TS_INLINE ENTRY TS_NAME(minus_product)(ENTRY from, ENTRY x, ENTRY y)
{
    const ENTRY product = TS_NAME(times)(x, y);
    return (ENTRY){from.re - product.re, TS_PARTS == 2 ? from.im - product.im : 0};
}

TS_INLINE TS_REAL TS_NAME(size)(TS_REAL x)
{
    return (TS_REAL)fabs((double)x);
}

/* By Smith's method, which squares nothing. */
TS_INLINE ENTRY TS_NAME(over)(ENTRY x, ENTRY y)
{
    if (TS_PARTS == 1) return (ENTRY){x.re / y.re, 0};
    if (TS_NAME(size)(y.re) < TS_NAME(size)(y.im)) {
        x = (ENTRY){x.im, -x.re};
        y = (ENTRY){y.im, -y.re};
    }
    const TS_REAL ratio = y.im / y.re, divisor = y.re + y.im * ratio;
    return (ENTRY){(x.re + x.im * ratio) / divisor, (x.im - x.re * ratio) / divisor};
}

TS_INLINE TS_LANE_BITS TS_NAME(lane_numbers)(void)
{
    static const TS_BITS numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    TS_LANE_BITS lanes;
    memcpy(&lanes, numbers, sizeof lanes);
    return lanes;
}

/* The lanes of a, then b, that constant indices choose. */
TS_INLINE TS_LANES TS_NAME(pick)(TS_LANES a, TS_LANES b, TS_LANE_BITS indices)
{
#ifdef __clang__
    TS_LANES picked = {0};
    for (int i = 0; i < LANES; i++)
        picked[i] = indices[i] < LANES ? a[indices[i]] : b[indices[i] - LANES];
    return picked;
#else
    return __builtin_shuffle(a, b, indices);
#endif
}

/* Exchanges the lanes that are a power of two apart. */
TS_INLINE TS_LANES TS_NAME(exchange)(TS_LANES x, int distance)
{
    return TS_NAME(pick)(x, x, TS_NAME(lane_numbers)() ^ distance);
}

/* 1 in the lanes of real parts, and -1 in those of imaginary parts. */
TS_INLINE TS_LANES TS_NAME(signs)(void)
{
    return __builtin_convertvector(1 - 2 * (TS_NAME(lane_numbers)() & (TS_PARTS - 1)), TS_LANES);
}

TS_INLINE TS_LANES TS_NAME(times_i)(TS_LANES x)
{
    return TS_NAME(exchange)(x, 1) * -TS_NAME(signs)();
}

TS_INLINE TS_LANES TS_NAME(scaled)(TS_LANES x, ENTRY by)
{
    return TS_PARTS == 1 ? x * by.re : x * by.re + TS_NAME(times_i)(x) * by.im;
}

/* Bit i is set for i < count, which is below 64. */
TS_INLINE uint64_t TS_NAME(first)(int64_t count)
{
    return (UINT64_C(1) << count) - 1;
}

/* Runs the statement for each vector of `count` numbers, with its offset and its lanes. */
/* NOLINTBEGIN(bugprone-macro-parentheses): names and a statement take none */
#define EACH_VECTOR(at, lanes, count, statement)                                                   \
    do {                                                                                           \
        int64_t at = 0;                                                                            \
        for (const uint64_t lanes = UINT64_MAX; at + LANES <= (count); at += LANES) statement;     \
        const uint64_t lanes = TS_NAME(first)((count)-at);                                         \
        if (lanes) statement;                                                                      \
    } while (0)
/* NOLINTEND(bugprone-macro-parentheses) */
#define LOAD TS_FOR_REAL(load_lanes)
#define STORE TS_FOR_REAL(store_lanes)
