/* The loops that combine a strip's values, for loops.inc, whose operations they use. */

enum { LANES = 32 }; /* separate running results, which fill vector registers */

#define EACH_LANE(count) _Pragma("omp simd") for (int k = 0; k < (int)(count); k++)

/* Leaves op of all the lanes in the first. */
#define JOIN_LANES(lane, count, op)                                                                \
    _Pragma("GCC unroll 7") for (int half = (count) / 2; half > 0; half /= 2)                      \
        EACH_LANE(half)(lane)[k] = op((lane)[k], (lane)[k + half])

/* Sets `total` to op of term(0) .. term(count - 1), in an order that follows from the count.
 * step(op, total, i) is op(total, term(i)). */
#define FOLD_TERMS(T, op, term, step)                                                              \
    T total = term(0), lane[LANES];                                                                \
    int64_t i = 1;                                                                                 \
    if (count >= LANES) {                                                                          \
        EACH_LANE(LANES) lane[k] = term(k);                                                        \
        for (i = LANES; i + LANES <= count; i += LANES)                                            \
            EACH_LANE(LANES) lane[k] = step(op, lane[k], i + k);                                   \
        JOIN_LANES(lane, LANES, op);                                                               \
        total = lane[0];                                                                           \
    }                                                                                              \
    for (; i < count; i++) total = step(op, total, i)

#define VALUE(i) x[i]
#define WITH_VALUE(op, total, i) op(total, x[i])
#define FOLD(name, T, Wide)                                                                        \
    static void fold_##name##_##T(int64_t count, const void *values, void *out)                    \
    {                                                                                              \
        const T *x = values;                                                                       \
        FOLD_TERMS(Wide, name##_##Wide##_of, VALUE, WITH_VALUE);                                   \
        *(Wide *)out = total;                                                                      \
    }

/* The running results stay in registers from row to row. A Lane narrower than Wide is for results
 * that do not depend on the order: it joins the totals only at the end. */
#define ROW_FOLD(name, T, Lane, Wide)                                                              \
    static inline __attribute__((always_inline))                                                   \
    int64_t name##_lanes_##T(ts_block_of_rows b, int64_t i, int lanes, bool fresh, Wide totals[])  \
    {                                                                                              \
        const bool joins = !fresh && sizeof(Lane) < sizeof(Wide), resumes = !fresh && !joins;      \
        for (; i + lanes <= b.width; i += lanes) {                                                 \
            const T *x = (const T *)b.values + i;                                                  \
            Lane lane[2 * LANES];                                                                  \
            if (!resumes) EACH_LANE(lanes) lane[k] = x[k];                                         \
            if (resumes) EACH_LANE(lanes) lane[k] = name##_##Lane##_of((Lane)totals[i + k], x[k]); \
            for (int64_t row = 1; row < b.rows; row++)                                             \
                EACH_LANE(lanes) lane[k] = name##_##Lane##_of(lane[k], x[row * b.gap + k]);        \
            if (!joins) EACH_LANE(lanes) totals[i + k] = lane[k];                                  \
            if (joins)                                                                             \
                EACH_LANE(lanes) totals[i + k] = name##_##Wide##_of(totals[i + k], lane[k]);       \
        }                                                                                          \
        return i;                                                                                  \
    }                                                                                              \
    static void row_fold_##name##_##T(const ts_block_of_rows *b, bool fresh, void *totals)         \
    {                                                                                              \
        const int most = sizeof(T) == 1 ? 2 * LANES : sizeof(T) > 8 ? LANES / 2 : LANES;           \
        int64_t done = name##_lanes_##T(*b, 0, most, fresh, totals);                               \
        done = name##_lanes_##T(*b, done, 8, fresh, totals);                                       \
        done = name##_lanes_##T(*b, done, 2, fresh, totals);                                       \
        name##_lanes_##T(*b, done, 1, fresh, totals);                                              \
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

/* Products of f32 are exact in f64, so for them a fused step has the same bits. */
#ifdef FP_FAST_FMA
#define FUSES(value) (sizeof(value) == sizeof(f32))
#else
#define FUSES(value) false
#endif
#define PRODUCT(i) ((f64)x[i] * (f64)y[i])
#define WITH_PRODUCT(op, total, i) (FUSES(*x) ? fma(x[i], y[i], total) : op(total, PRODUCT(i)))
#define DOT(T)                                                                                     \
    static inline __attribute__((always_inline))                                                   \
    f64 sum_products_##T(int64_t count, const T *x, const T *y)                                    \
    {                                                                                              \
        FOLD_TERMS(f64, add_f64_of, PRODUCT, WITH_PRODUCT);                                        \
        return total;                                                                              \
    }                                                                                              \
    static void dot_##T(int64_t count, const void *x, const void *y, void *out)                    \
    {                                                                                              \
        *(f64 *)out = x == y ? sum_products_##T(count, x, x) : sum_products_##T(count, x, y);      \
    }
DOT(f64)
DOT(f32)

/* `straight` sums re re and im im, and `crossed` re im and im re. */
static void dot_c128(int64_t count, const void *left, const void *right, void *out)
{
    enum { PARTS = LANES / 2 };
    const f64 *x = left, *y = right;
    f64 straight[PARTS] = {0}, crossed[PARTS] = {0};
#define ADD_PAIR(k)                                                                                \
    straight[k] += x[k] * y[k], straight[(k) + 1] += x[(k) + 1] * y[(k) + 1],                      \
        crossed[k] += x[k] * y[(k) + 1], crossed[(k) + 1] += x[(k) + 1] * y[k]
    for (; count >= PARTS / 2; count -= PARTS / 2, x += PARTS, y += PARTS)
        EACH_LANE(PARTS / 2) ADD_PAIR(2 * (i64)k);
    for (; count > 0; count--, x += 2, y += 2) ADD_PAIR(0);
    JOIN_LANES(straight, PARTS, add_f64_of);
    JOIN_LANES((c128 *)crossed, PARTS / 2, add_c128_of);
    ((f64 *)out)[0] = straight[0];
    ((f64 *)out)[1] = crossed[0] - crossed[1];
}

static const f64 no_number = NAN;
#define PLUS(x, y) ((x) + (y))
#define UNORDERED(x, y) (((x) != (x)) | ((y) != (y)))

/* A block is four rows of `lanes` values. A value may count twice towards an extreme, so the last
 * block overlaps the one before it, and the rows of a short line overlap each other. NaNs are
 * noted apart, which leaves one instruction for each comparison. With `place`, each lane also notes
 * the block that gave its value, so that only that block is read again. */
#define EXTREME(name, T, Wide, Index, lanes, beats)                                                \
    static inline T better_##name##_##T(T x, T y)                                                  \
    {                                                                                              \
        return x beats y ? x : y;                                                                  \
    }                                                                                              \
    static inline int64_t first_##name##_##T(const T *x, Index first, Index end, T extreme)        \
    {                                                                                              \
        Index place[lanes];                                                                        \
        EACH_LANE(lanes) place[k] = end;                                                           \
        for (; end > first; end -= (lanes)) {                                                      \
            const Index i = end - (lanes) > first ? end - (lanes) : first;                         \
            EACH_LANE(lanes) place[k] = is_##T##_of(x[i + k], extreme) ? i + k : place[k];         \
        }                                                                                          \
        JOIN_LANES(place, lanes, minimum_##Index##_of);                                            \
        return place[0];                                                                           \
    }                                                                                              \
    static inline __attribute__((always_inline))                                                   \
    T name##_among_##T(int64_t count, const T *x, int64_t *place)                                  \
    {                                                                                              \
        const int64_t block = least(count, 4 * (lanes)), last_row = block - (lanes);               \
        const int64_t rows[] = {least(lanes, last_row), least(2 * (lanes), last_row), last_row};   \
        T lane[lanes], joined[lanes], nan[lanes];                                                  \
        Index from[lanes];                                                                         \
        EACH_LANE(lanes)                                                                           \
        lane[k] = better_##name##_##T(x[k], x[last_row + k]), nan[k] = 0, from[k] = 0;             \
        for (int64_t end = 0; end < count; end += block) {                                         \
            const int64_t i = least(end, count - block);                                           \
            EACH_LANE(lanes)                                                                       \
            {                                                                                      \
                const T a = x[i + k], b = x[i + rows[0] + k], c = x[i + rows[1] + k],              \
                        d = x[i + rows[2] + k];                                                    \
                const T best =                                                                     \
                    better_##name##_##T(better_##name##_##T(a, b), better_##name##_##T(c, d));     \
                from[k] = maximum_##Index##_of(from[k], best beats lane[k] ? (Index)i : 0);        \
                lane[k] = better_##name##_##T(best, lane[k]);                                      \
                nan[k] = UNORDERED(a, b) | UNORDERED(c, d) ? 1 : nan[k];                           \
            }                                                                                      \
        }                                                                                          \
        EACH_LANE(lanes) joined[k] = lane[k];                                                      \
        JOIN_LANES(joined, lanes, better_##name##_##T);                                            \
        JOIN_LANES(nan, lanes, PLUS);                                                              \
        if (nan[0] != 0) {                                                                         \
            const int64_t first = first_##name##_##T(x, 0, (Index)count, (T)no_number);            \
            if (place) *place = first;                                                             \
            return x[first];                                                                       \
        }                                                                                          \
        if (!place) return joined[0];                                                              \
        EACH_LANE(lanes) from[k] = lane[k] == joined[0] ? from[k] : (Index)count;                  \
        JOIN_LANES(from, lanes, minimum_##Index##_of);                                             \
        *place = first_##name##_##T(x, from[0], from[0] + (Index)block, joined[0]);                \
        return joined[0];                                                                          \
    }                                                                                              \
    static void fold_##name##_##T(int64_t count, const void *values, void *out)                    \
    {                                                                                              \
        const T *x = values;                                                                       \
        T total = x[0];                                                                            \
        bool any_nan = false;                                                                      \
        if (count >= (lanes)) {                                                                    \
            *(Wide *)out = name##_among_##T(count, x, NULL);                                       \
            return;                                                                                \
        }                                                                                          \
        for (int64_t i = 0; i < count; i++) {                                                      \
            total = better_##name##_##T(x[i], total);                                              \
            any_nan |= x[i] != x[i];                                                               \
        }                                                                                          \
        for (int64_t i = 0; any_nan && total == total; i++) total = x[i];                          \
        *(Wide *)out = total;                                                                      \
    }                                                                                              \
    static int64_t locate_##name##_##T(int64_t count, const void *values)                          \
    {                                                                                              \
        const T *x = values;                                                                       \
        int64_t best = 0;                                                                          \
        T leader = x[0];                                                                           \
        if (count >= (lanes)) {                                                                    \
            name##_among_##T(count, x, &best);                                                     \
            return best;                                                                           \
        }                                                                                          \
        for (int64_t i = 1; i < count && leader == leader; i++) {                                  \
            best = ((x[i] beats leader) | (x[i] != x[i])) ? i : best;                              \
            leader = x[best];                                                                      \
        }                                                                                          \
        return best;                                                                               \
    }

#define CONTEST(name, T, beats)                                                                    \
    static void contest_##name##_##T(int64_t count, const void *values, int64_t row,               \
                                     void *leaders, int64_t *rows)                                 \
    {                                                                                              \
        const T *x = values;                                                                       \
        _Pragma("omp simd") for (int64_t i = 0; i < count; i++)                                    \
        {                                                                                          \
            const T value = x[i], held = ((T *)leaders)[i];                                        \
            const int64_t held_row = rows[i];                                                      \
            const bool wins = (value beats held) | ((value != value) & (held == held));            \
            ((T *)leaders)[i] = wins ? value : held;                                               \
            rows[i] = wins ? row : held_row;                                                       \
        }                                                                                          \
    }

/* clang-format off */
#define EXTREMES(name, beats) \
    EXTREME(name, f64, f64, i64, 8, beats) EXTREME(name, i64, i64, i64, 8, beats) \
    EXTREME(name, f32, f64, i32, 16, beats) EXTREME(name, i32, i64, i32, 16, beats) \
    EXTREME(name, u8, i64, i32, 64, beats) \
    ROW_FOLD(name, f64, f64, f64) ROW_FOLD(name, i64, i64, i64) ROW_FOLD(name, f32, f32, f64) \
    ROW_FOLD(name, i32, i32, i64) ROW_FOLD(name, u8, u8, i64) \
    CONTEST(name, i64, beats) CONTEST(name, f64, beats) SCAN(name, i64) SCAN(name, f64)
#define TOTALS(name) FOLD(name, i64, i64) FOLD(name, f64, f64) FOLD(name, c128, c128) \
    ROW_FOLD(name, i64, i64, i64) ROW_FOLD(name, f64, f64, f64) ROW_FOLD(name, c128, c128, c128) \
    SCAN(name, i64) SCAN(name, f64) SCAN(name, c128)
TOTALS(add) TOTALS(multiply) EXTREMES(minimum, <) EXTREMES(maximum, >)
FOLD(add, f32, f64) FOLD(add, i32, i64)
ROW_FOLD(add, f32, f64, f64) ROW_FOLD(add, i32, i64, i64) ROW_FOLD(add, u8, i32, i64)

#define ORDERING(name) [TS_I64] = name##_i64, [TS_F64] = name##_f64
#define EACH_REAL(name) ORDERING(name), [TS_F32] = name##_f32, [TS_I32] = name##_i32, \
    [TS_U8] = name##_u8, [TS_BOOL] = name##_u8
#define EVERY_REAL(name) {EACH_REAL(name)}
#define ALL(name) {ORDERING(name), [TS_C128] = name##_c128}
#define FOLDS \
    {{ORDERING(fold_add), [TS_C128] = fold_add_c128, [TS_F32] = fold_add_f32, [TS_I32] = fold_add_i32}, \
     ALL(fold_multiply), EVERY_REAL(fold_minimum), EVERY_REAL(fold_maximum)}, \
    {{EACH_REAL(row_fold_add), [TS_C128] = row_fold_add_c128}, ALL(row_fold_multiply), \
     EVERY_REAL(row_fold_minimum), EVERY_REAL(row_fold_maximum)}, \
    {ALL(scan_add), ALL(scan_multiply), {ORDERING(scan_minimum)}, {ORDERING(scan_maximum)}}, \
    {[TS_MINIMUM] = EVERY_REAL(locate_minimum), [TS_MAXIMUM] = EVERY_REAL(locate_maximum)}, \
    {[TS_MINIMUM] = {ORDERING(contest_minimum)}, [TS_MAXIMUM] = {ORDERING(contest_maximum)}}, \
    {[TS_F64] = dot_f64, [TS_F32] = dot_f32, [TS_C128] = dot_c128}
    /* clang-format on */
