/* The loops that combine a strip's values, for loops.inc, whose operations they use. */

enum { LANES = 32 }; /* separate running results, which fill vector registers */

#define EACH_LANE(count) _Pragma("omp simd") for (int k = 0; k < (int)(count); k++)

/* Leaves op of all the lanes in the first. */
#define JOIN_LANES(lane, count, op)                                                                \
    _Pragma("GCC unroll 7") for (int half = (count) / 2; half > 0; half /= 2)                      \
        EACH_LANE(half)(lane)[k] = op((lane)[k], (lane)[k + half])

/* Sets `total` to op of term(0) .. term(count - 1), in an order that follows from the count. */
#define FOLD_TERMS(T, op, term)                                                                    \
    T total = term(0), lane[LANES];                                                                \
    int64_t i = 1;                                                                                 \
    if (count >= LANES) {                                                                          \
        EACH_LANE(LANES) lane[k] = term(k);                                                        \
        for (i = LANES; i + LANES <= count; i += LANES)                                            \
            EACH_LANE(LANES) lane[k] = op(lane[k], term(i + k));                                   \
        JOIN_LANES(lane, LANES, op);                                                               \
        total = lane[0];                                                                           \
    }                                                                                              \
    for (; i < count; i++) total = op(total, term(i))

#define VALUE(i) x[i]
#define FOLD(name, T)                                                                              \
    static void fold_##name##_##T(int64_t count, const void *values, void *out)                    \
    {                                                                                              \
        const T *x = values;                                                                       \
        FOLD_TERMS(T, name##_##T##_of, VALUE);                                                     \
        *(T *)out = total;                                                                         \
    }

#define SCAN(name, T)                                                                              \
    static void scan_##name##_##T(int64_t count, const void *values, const void *before,           \
                                  void *out)                                                       \
    {                                                                                              \
        const T *x = values;                                                                       \
        T total = before ? name##_##T##_of(*(const T *)before, x[0]) : x[0];                       \
        ((T *)out)[0] = total;                                                                     \
        for (int64_t i = 1; i < count; i++) ((T *)out)[i] = total = name##_##T##_of(total, x[i]);  \
    }

#define PRODUCT(i) ((f64)x[i] * (f64)y[i])
#define DOT(T)                                                                                     \
    static void dot_##T(int64_t count, const void *left, const void *right, void *out)             \
    {                                                                                              \
        const T *x = left, *y = right;                                                             \
        FOLD_TERMS(f64, add_f64_of, PRODUCT);                                                      \
        *(f64 *)out = total;                                                                       \
    }
DOT(f64)
DOT(f32)

#define CROSS_PRODUCT(i) (x[2 * (i)] * y[2 * (i) + 1] - x[2 * (i) + 1] * y[2 * (i)])
static void dot_c128(int64_t count, const void *left, const void *right, void *out)
{
    const f64 *x = left, *y = right;
    dot_f64(2 * count, x, y, out);
    FOLD_TERMS(f64, add_f64_of, CROSS_PRODUCT);
    ((f64 *)out)[1] = total;
}

/* A value may count twice towards an extreme, so the last lanes overlap those before them. NaNs
 * gather in lanes of their own, which leaves the others one instruction each. */
#define EXTREME(name, T, Wide, Index, lanes, beats)                                                \
    static inline T name##_among_##T(int64_t count, const T *x)                                    \
    {                                                                                              \
        T total = x[0], lane[lanes], nan[lanes];                                                   \
        if (count < (lanes)) {                                                                     \
            bool any_nan = false;                                                                  \
            for (int64_t i = 0; i < count; i++) {                                                  \
                total = x[i] beats total ? x[i] : total;                                           \
                any_nan |= x[i] != x[i];                                                           \
            }                                                                                      \
            for (int64_t i = 0; any_nan && total == total; i++) total = x[i];                      \
            return total;                                                                          \
        }                                                                                          \
        EACH_LANE(lanes) lane[k] = nan[k] = x[count - (lanes) + k];                                \
        for (const T *end = x + count - (lanes); x < end; x += (lanes)) EACH_LANE(lanes)           \
            {                                                                                      \
                const T value = x[k];                                                              \
                lane[k] = value beats lane[k] ? value : lane[k];                                   \
                nan[k] = value != value ? value : nan[k];                                          \
            }                                                                                      \
        EACH_LANE(lanes) lane[k] = nan[k] != nan[k] ? nan[k] : lane[k];                            \
        JOIN_LANES(lane, lanes, name##_##T##_of);                                                  \
        return lane[0];                                                                            \
    }                                                                                              \
    static void fold_##name##_##T(int64_t count, const void *values, void *out)                    \
    {                                                                                              \
        *(Wide *)out = name##_among_##T(count, values);                                            \
    }                                                                                              \
    static int64_t locate_##name##_##T(int64_t count, const void *values)                          \
    {                                                                                              \
        const T *x = values;                                                                       \
        if (count < LANES) {                                                                       \
            int64_t best = 0;                                                                      \
            T leader = x[0];                                                                       \
            for (int64_t i = 1; i < count && leader == leader; i++) {                              \
                best = ((x[i] beats leader) | (x[i] != x[i])) ? i : best;                          \
                leader = x[best];                                                                  \
            }                                                                                      \
            return best;                                                                           \
        }                                                                                          \
        const T extreme = name##_among_##T(count, x);                                              \
        Index place[LANES];                                                                        \
        for (int64_t i = 0; extreme != extreme; i++)                                               \
            if (x[i] != x[i]) return i;                                                            \
        EACH_LANE(LANES) place[k] = (Index)count;                                                  \
        for (Index end = (Index)count; end > 0; end -= LANES) {                                    \
            const Index i = end > LANES ? end - LANES : 0;                                         \
            EACH_LANE(LANES) place[k] = x[i + k] == extreme ? i + k : place[k];                    \
        }                                                                                          \
        JOIN_LANES(place, LANES, minimum_##Index##_of);                                            \
        return place[0];                                                                           \
    }

/* clang-format off */
#ifdef __AVX512F__
enum { EXTREME_BYTES = 256 };
#else
enum { EXTREME_BYTES = 128 };
#endif
#define EXTREMES(name, beats) \
    EXTREME(name, f64, f64, i64, EXTREME_BYTES / 8, beats) \
    EXTREME(name, i64, i64, i64, EXTREME_BYTES / 8, beats) \
    EXTREME(name, f32, f64, i32, EXTREME_BYTES / 4, beats) \
    EXTREME(name, i32, i64, i32, EXTREME_BYTES / 4, beats) \
    EXTREME(name, u8, i64, i32, EXTREME_BYTES / 2, beats) \
    SCAN(name, i64) SCAN(name, f64)
#define TOTALS(name) FOLD(name, i64) FOLD(name, f64) FOLD(name, c128) \
    SCAN(name, i64) SCAN(name, f64) SCAN(name, c128)
TOTALS(add) TOTALS(multiply) EXTREMES(minimum, <) EXTREMES(maximum, >)

#define ORDERING(name) [TS_I64] = name##_i64, [TS_F64] = name##_f64
#define EVERY_REAL(name) {ORDERING(name), [TS_F32] = name##_f32, [TS_I32] = name##_i32, \
    [TS_U8] = name##_u8, [TS_BOOL] = name##_u8}
#define ALL(name) {ORDERING(name), [TS_C128] = name##_c128}
#define FOLDS \
    {ALL(fold_add), ALL(fold_multiply), EVERY_REAL(fold_minimum), EVERY_REAL(fold_maximum)}, \
    {ALL(scan_add), ALL(scan_multiply), {ORDERING(scan_minimum)}, {ORDERING(scan_maximum)}}, \
    {[TS_MINIMUM] = EVERY_REAL(locate_minimum), [TS_MAXIMUM] = EVERY_REAL(locate_maximum)}, \
    {[TS_F64] = dot_f64, [TS_F32] = dot_f32, [TS_C128] = dot_c128}
    /* clang-format on */
