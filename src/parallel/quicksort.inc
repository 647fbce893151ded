/* Quicksort in vector registers, for loops.inc. It works in place, and
 * short ranges end in a bitonic network. Each function takes the kind of key as a constant. */
#include <immintrin.h>

#include "base/interrupt.h"
#include "base/threads.h"

#define SORT_STEP static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

#ifdef __AVX512F__
enum { WORDS = 16 };
#else
enum { WORDS = 8 };
#endif
enum { MOST_ROWS = 16, BLOCK_ROWS = MOST_ROWS / 2, WORTH_A_TASK = 1 << 14 };

typedef i32 row __attribute__((vector_size(4 * WORDS), aligned(4), may_alias));
typedef i64 wide_row __attribute__((vector_size(4 * WORDS)));
typedef f64 real_row __attribute__((vector_size(4 * WORDS)));

/* i32, i64, and f64 without NaN, which most CPUs order faster than i64. */
typedef enum key_kind { NARROW_KEY, WIDE_KEY, REAL_KEY } key_kind;

SORT_STEP int words_in(key_kind kind)
{
    return kind == NARROW_KEY ? 1 : 2;
}

SORT_STEP row word_numbers(void)
{
    static const i32 numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return *(const row *)numbers;
}

SORT_STEP row repeat_key(key_kind kind, const i32 *key)
{
    i64 wide = 0;
    if (kind == NARROW_KEY) return (row){0} + *key;
    memcpy(&wide, key, sizeof wide);
    return (row)((wide_row){0} + wide);
}

SORT_STEP row last_keys(key_kind kind)
{
    if (kind == REAL_KEY) return (row)((real_row){0} + INFINITY);
    return kind == WIDE_KEY ? (row)((wide_row){0} + INT64_MAX) : (row)((row){0} + INT32_MAX);
}

/* The words that `from` numbers among those of x and then y. */
SORT_STEP row mix(row x, row y, row from)
{
#ifdef __clang__
    row mixed;
    UNROLLED for (int i = 0; i < WORDS; i++) mixed[i] = (from[i] & WORDS ? y : x)[from[i] % WORDS];
    return mixed;
#else
    return __builtin_shuffle(x, y, from);
#endif
}

/* For each set of eight lanes, their numbers and then the others', four bits each. */
#define PLACE(m, i)                                                                                \
    ((m) >> (i)&1 ? __builtin_popcount((m) % (1 << (i))) : (i) + __builtin_popcount((m) >> (i)))
#define DIGIT(m, i) ((i) << 4 * PLACE(m, i))
#define ORDER(m)                                                                                   \
    (DIGIT(m, 1) | DIGIT(m, 2) | DIGIT(m, 3) | DIGIT(m, 4) | DIGIT(m, 5) | DIGIT(m, 6) |           \
     DIGIT(m, 7))
#define ORDERS_4(m) ORDER(m), ORDER((m) + 1), ORDER((m) + 2), ORDER((m) + 3)
#define ORDERS_16(m) ORDERS_4(m), ORDERS_4((m) + 4), ORDERS_4((m) + 8), ORDERS_4((m) + 12)
#define ORDERS_64(m) ORDERS_16(m), ORDERS_16((m) + 16), ORDERS_16((m) + 32), ORDERS_16((m) + 48)
static const i32 orders[] = {ORDERS_64(0), ORDERS_64(64), ORDERS_64(128), ORDERS_64(192)};

#ifdef __AVX512F__
SORT_STEP row lesser(key_kind kind, row x, row y)
{
    if (kind == REAL_KEY) return (row)_mm512_min_pd((__m512d)x, (__m512d)y);
    return (row)(kind == WIDE_KEY ? _mm512_min_epi64((__m512i)x, (__m512i)y)
                                  : _mm512_min_epi32((__m512i)x, (__m512i)y));
}

/* In the lanes that `upper` has, and `rest` in the others. */
SORT_STEP row greater_in(key_kind kind, unsigned upper, row x, row y, row rest)
{
    if (kind == REAL_KEY)
        return (row)_mm512_mask_max_pd((__m512d)rest, (__mmask8)upper, (__m512d)x, (__m512d)y);
    return (
        row)(kind == WIDE_KEY
                 ? _mm512_mask_max_epi64((__m512i)rest, (__mmask8)upper, (__m512i)x, (__m512i)y)
                 : _mm512_mask_max_epi32((__m512i)rest, (__mmask16)upper, (__m512i)x, (__m512i)y));
}

SORT_STEP row greater(key_kind kind, row x, row y)
{
    return greater_in(kind, 0xffff, x, y, x);
}

/* The greater in the words whose numbers have the bit, and the lesser in the others. */
SORT_STEP row order_by_bit(key_kind kind, row x, row y, int bit)
{
    const int lane_bit = bit / words_in(kind);
    return greater_in(kind, 0xffffU / ((1U << lane_bit) + 1) << lane_bit, x, y, lesser(kind, x, y));
}

SORT_STEP __mmask16 first_words(int64_t count)
{
    return (__mmask16)(count >= WORDS ? 0xffff : count <= 0 ? 0 : (1U << count) - 1);
}

SORT_STEP row load_words(const i32 *from, int64_t count, row rest)
{
    return (row)_mm512_mask_loadu_epi32((__m512i)rest, first_words(count), from);
}

SORT_STEP void store_words(i32 *to, int64_t count, row x)
{
    _mm512_mask_storeu_epi32(to, first_words(count), (__m512i)x);
}

/* A set of lanes has a bit for each key. */
SORT_STEP int words_in_a_lane(key_kind kind)
{
    return words_in(kind);
}

SORT_STEP unsigned lanes_below(key_kind kind, row x, row y)
{
    if (kind == REAL_KEY) return _mm512_cmp_pd_mask((__m512d)x, (__m512d)y, _CMP_LT_OQ);
    return kind == WIDE_KEY ? _mm512_cmplt_epi64_mask((__m512i)x, (__m512i)y)
                            : _mm512_cmplt_epi32_mask((__m512i)x, (__m512i)y);
}

SORT_STEP row chosen_first(key_kind kind, row x, unsigned chosen)
{
    if (kind != NARROW_KEY) {
        const row from = ((row){0} + orders[chosen]) >> 2 * word_numbers();
        return (row)_mm512_permutexvar_epi64((__m512i)from, (__m512i)x);
    }
    const row others = (row)_mm512_mask_compress_epi32((__m512i)x, (__mmask16)~chosen, (__m512i)x);
    return (row)_mm512_mask_compress_epi32(
        (__m512i)mix(others, others, word_numbers() ^ (WORDS - 1)), (__mmask16)chosen, (__m512i)x);
}
#else
SORT_STEP row is_less(key_kind kind, row x, row y)
{
    if (kind == REAL_KEY) return (row)((real_row)x < (real_row)y);
    return kind == WIDE_KEY ? (row)((wide_row)x < (wide_row)y) : (row)(x < y);
}

SORT_STEP row choose(row mask, row x, row y)
{
    return (row)_mm256_blendv_ps((__m256)y, (__m256)x, (__m256)mask);
}

SORT_STEP row lesser(key_kind kind, row x, row y)
{
    if (kind == REAL_KEY) return (row)_mm256_min_pd((__m256d)x, (__m256d)y);
    return kind == WIDE_KEY ? choose(is_less(kind, x, y), x, y)
                            : (row)_mm256_min_epi32((__m256i)x, (__m256i)y);
}

SORT_STEP row greater(key_kind kind, row x, row y)
{
    if (kind == REAL_KEY) return (row)_mm256_max_pd((__m256d)x, (__m256d)y);
    return kind == WIDE_KEY ? choose(is_less(kind, x, y), y, x)
                            : (row)_mm256_max_epi32((__m256i)x, (__m256i)y);
}

SORT_STEP row order_by_bit(key_kind kind, row x, row y, int bit)
{
    const row upper = (word_numbers() & bit) != 0;
    if (kind == WIDE_KEY) return choose(is_less(kind, x, y) ^ upper, x, y);
    return mix(lesser(kind, x, y), greater(kind, x, y), word_numbers() + (upper & WORDS));
}

SORT_STEP row load_words(const i32 *from, int64_t count, row rest)
{
    const row mask = word_numbers() < (i32)count;
    return choose(mask, (row)_mm256_maskload_epi32(from, (__m256i)mask), rest);
}

SORT_STEP void store_words(i32 *to, int64_t count, row x)
{
    if (count >= WORDS)
        *(row *)to = x;
    else if (count > 0)
        _mm256_maskstore_epi32(to, (__m256i)(word_numbers() < (i32)count), (__m256i)x);
}

/* A set of lanes has a bit for each word. */
SORT_STEP int words_in_a_lane(key_kind kind)
{
    (void)kind;
    return 1;
}

SORT_STEP unsigned lanes_below(key_kind kind, row x, row y)
{
    return (unsigned)_mm256_movemask_ps((__m256)is_less(kind, x, y));
}

SORT_STEP row chosen_first(key_kind kind, row x, unsigned chosen)
{
    (void)kind;
    const row from = ((row){0} + orders[chosen]) >> 4 * word_numbers();
    return (row)_mm256_permutevar8x32_epi32((__m256i)x, (__m256i)from);
}
#endif

/* The network numbers its keys down the rows first, and only then across the lanes, because most of
 * its steps then need no shuffle. This step orders each key with the one whose number differs in
 * the bits of `flip`, of which `top` is the highest. */
SORT_STEP void exchange(key_kind kind, row x[], int rows, int flip, int top)
{
    const int size = words_in(kind);
    const row across = word_numbers() ^ flip / rows * size;
    UNROLLED for (int i = 0; i < rows; i++)
    {
        const int partner = i ^ flip % rows;
        if (partner < i) continue;
        const row a = x[i], b = x[partner];
        if (top < rows) {
            x[i] = lesser(kind, a, b);
            x[partner] = greater(kind, a, b);
        } else {
            x[i] = order_by_bit(kind, a, mix(b, b, across), top / rows * size);
            x[partner] = order_by_bit(kind, b, mix(a, a, across), top / rows * size);
        }
    }
}

/* Takes keys from the two halves in turn. Once for each bit of `rows`, that transposes them. */
SORT_STEP void riffle(key_kind kind, row x[], int rows)
{
    const int size = words_in(kind);
    const row n = word_numbers(), from = n / (2 * size) * size + n % size + n / size % 2 * WORDS;
    row riffled[MOST_ROWS];
    UNROLLED for (int i = 0; i < rows; i++) riffled[i] =
        mix(x[i / 2], x[(i + rows) / 2], from + i % 2 * WORDS / 2);
    UNROLLED for (int i = 0; i < rows; i++) x[i] = riffled[i];
}

SORT_STEP void sort_rows(key_kind kind, int rows, i32 *keys, int64_t words)
{
    row x[MOST_ROWS];
    UNROLLED for (int64_t i = 0; i < rows; i++) x[i] =
        i < rows / 2 ? ((const row *)keys)[i]
                     : load_words(keys + i * WORDS, words - i * WORDS, last_keys(kind));
    const int levels = __builtin_ctz((unsigned)(rows * WORDS / words_in(kind)));
    UNROLLED for (int level = 0; level < levels; level++)
    {
        exchange(kind, x, rows, (2 << level) - 1, 1 << level);
        UNROLLED for (int bit = level - 1; bit >= 0; bit--)
            exchange(kind, x, rows, 1 << bit, 1 << bit);
    }
    UNROLLED for (int bit = 0; bit < __builtin_ctz((unsigned)rows); bit++) riffle(kind, x, rows);
    UNROLLED for (int64_t i = 0; i < rows; i++)
        store_words(keys + i * WORDS, i < rows / 2 ? WORDS : words - i * WORDS, x[i]);
}

SORT_STEP void sort_few(key_kind kind, i32 *keys, int64_t words)
{
    const int64_t rows = shares(words, WORDS);
    if (rows <= 1)
        sort_rows(kind, 1, keys, words);
    else if (rows <= 2)
        sort_rows(kind, 2, keys, words);
    else if (rows <= 4)
        sort_rows(kind, 4, keys, words);
    else if (rows <= 8)
        sort_rows(kind, 8, keys, words);
    else
        sort_rows(kind, MOST_ROWS, keys, words);
}

/* The keys that are below the pivot, or `with_equal` not above it, go to `low`, and the others
 * before `high`. */
typedef struct parting {
    row pivot;
    bool with_equal;
    i32 *low, *high;
} parting;

/* Takes the first `count` words, and writes a whole row at each end. */
SORT_STEP void split(key_kind kind, row x, int count, parting *p)
{
    const int lane = words_in_a_lane(kind);
    const unsigned all = (1U << WORDS / lane) - 1, given = (1U << count / lane) - 1;
    const unsigned below =
        given & (p->with_equal ? ~lanes_below(kind, p->pivot, x) : lanes_below(kind, x, p->pivot));
    const int64_t lows = lane * (int64_t)__builtin_popcountll(below);
    const row lows_first = chosen_first(kind, x, below);
    *(row *)p->low = lows_first;
    *(row *)(p->high - WORDS) =
        count == WORDS ? lows_first : chosen_first(kind, x, below | (all & ~given));
    p->low += lows;
    p->high += lows - count;
}

/* Returns the words that went low. A block from each end is put aside, which makes room; reading on
 * at the end that has less of it then keeps enough for a block at both. Each block is split a turn
 * after it is read, so that no load waits for the counts just before it. */
SORT_STEP int64_t partition(key_kind kind, i32 *keys, int64_t words, row pivot, bool with_equal)
{
    enum { BLOCK_WORDS = BLOCK_ROWS * WORDS };
    parting p = {pivot, with_equal, keys, keys + words};
    const i32 *left = keys + BLOCK_WORDS, *right = p.high - BLOCK_WORDS;
    row held[BLOCK_ROWS], last[BLOCK_ROWS], next[BLOCK_ROWS];
    UNROLLED for (int i = 0; i < BLOCK_ROWS; i++) held[i] = ((const row *)keys)[i],
                                                  last[i] = ((const row *)right)[i];
    split(kind, *(const row *)left, (int)(words % WORDS), &p);
    for (left += words % WORDS; (right - left) % BLOCK_WORDS; left += WORDS)
        split(kind, *(const row *)left, WORDS, &p);
    while (left < right) {
        const int64_t from_left = left - p.low <= p.high - right;
        right -= (1 - from_left) * BLOCK_WORDS;
        const row *block = (const row *)(right + ((left - right) & -from_left));
        left += from_left * BLOCK_WORDS;
        UNROLLED for (int i = 0; i < BLOCK_ROWS; i++) next[i] = block[i];
        UNROLLED for (int i = 0; i < BLOCK_ROWS; i++) split(kind, held[i], WORDS, &p),
            held[i] = next[i];
    }
    UNROLLED for (int i = 0; i < BLOCK_ROWS; i++) split(kind, held[i], WORDS, &p),
        split(kind, last[i], WORDS, &p);
    return p.low - keys;
}

/* The median of keys from scattered places, so that no pattern in the data is slow. */
SORT_STEP row choose_pivot(key_kind kind, const i32 *keys, int64_t words, u64 *state)
{
    enum { SAMPLES = 8 };
    const int64_t size = words_in(kind), step = words / size / SAMPLES;
    i32 sample[2 * SAMPLES];
    UNROLLED for (int64_t i = 0; i < SAMPLES; i++)
    {
        *state = *state * 6364136223846793005U + 1442695040888963407U; /* Knuth's generator */
        const int64_t place = i * step + (int64_t)((unsigned __int128)*state * (u64)step >> 64);
        memcpy(sample + size * i, keys + size * place, (size_t)size * sizeof *keys);
    }
    sort_rows(kind, (int)shares(size * SAMPLES, WORDS), sample, size * SAMPLES);
    return repeat_key(kind, sample + size * SAMPLES / 2);
}

typedef struct key_range {
    i32 *keys;
    int64_t words;
} key_range;

typedef void range_sort(key_range r, u64 state);

SORT_STEP void sort_range(key_kind kind, range_sort *recurse, key_range r, u64 state)
{
    while (r.words > (int64_t)MOST_ROWS * WORDS) {
        if (r.words > WORTH_A_TASK && ts_interrupted()) return;
        const row pivot = choose_pivot(kind, r.keys, r.words, &state);
        const key_range low = {r.keys, partition(kind, r.keys, r.words, pivot, false)};
        const int64_t lows = low.words ? low.words : partition(kind, r.keys, r.words, pivot, true);
        const key_range high = {r.keys + lows, r.words - lows};
        const key_range shorter = low.words < high.words ? low : high;
        r = low.words < high.words ? high : low;
        if (shorter.words > WORTH_A_TASK) {
#pragma omp task
            recurse(shorter, state);
        } else if (shorter.words) {
            recurse(shorter, state);
        }
    }
    sort_few(kind, r.keys, r.words);
}

static void sort_narrow_range(key_range r, u64 state)
{
    sort_range(NARROW_KEY, sort_narrow_range, r, state);
}

static void sort_wide_range(key_range r, u64 state)
{
    sort_range(WIDE_KEY, sort_wide_range, r, state);
}

static void sort_real_range(key_range r, u64 state)
{
    sort_range(REAL_KEY, sort_real_range, r, state);
}

static void sort_keys(range_sort *sort, int64_t count, int size, void *keys)
{
    const key_range all = {keys, size * count};
    if (all.words > WORTH_A_TASK) {
#pragma omp parallel num_threads(count >= TS_SORTED_BY_A_TEAM ? ts_thread_count() : 1)
#pragma omp single
        sort(all, 0);
    } else {
        sort(all, 0);
    }
}

/* As key_of_bits does for 64 bits, with NaN last; done twice, it gives the value back. */
static inline i32 narrow_key(i32 bits, i32 real, i32 flip, bool back)
{
    const i32 upright = back ? bits ^ flip : bits, key = upright ^ (upright >> 31 & real);
    if (back) return ((bits == real) & (real != 0)) ? 0x7fc00000 : key;
    return (bits & real) > 0x7f800000 ? INT32_MAX : key ^ flip;
}

SORT_STEP void recode_narrow(i32 *values, int64_t count, ts_keying k, bool back)
{
    const i32 real = k.is_real ? INT32_MAX : 0, flip = (i32)k.flip;
    if (!real && !flip) return;
#pragma omp simd
    for (int64_t i = 0; i < count; i++) values[i] = narrow_key(values[i], real, flip, back);
}

static void sort_narrow(int64_t count, void *values, const ts_keying *k)
{
    recode_narrow(values, count, *k, false);
    sort_keys(sort_narrow_range, count, 1, values);
    recode_narrow(values, count, *k, true);
}

SORT_STEP void negate_reals(f64 *x, int64_t count)
{
#pragma omp simd
    for (int64_t i = 0; i < count; i++) x[i] = -x[i];
}

/* NaNs go as infinities, and the network may change a zero's sign, so both are counted beforehand
 * and written afresh. */
static void sort_reals(int64_t count, f64 *x, bool descending)
{
    int64_t nans = 0, negative_zeros = 0, odd = 0;
    if (descending) negate_reals(x, count);
#pragma omp simd reduction(| : odd)
    for (int64_t i = 0; i < count; i++)
        odd |= (x[i] != x[i]) | ((x[i] == 0) & (copysign(1, x[i]) < 0));
    for (int64_t i = 0; odd && i < count; i++) {
        nans += x[i] != x[i];
        negative_zeros += (x[i] == 0) & (copysign(1, x[i]) < 0);
        x[i] = x[i] < INFINITY ? x[i] : INFINITY;
    }
    sort_keys(sort_real_range, count, 2, x);
    for (int64_t i = 0, zeros = 0; negative_zeros && i < count && x[i] <= 0; i++)
        if (x[i] == 0) x[i] = zeros++ < negative_zeros ? -0.0 : 0.0;
    if (descending) negate_reals(x, count);
    for (int64_t i = count - nans; i < count; i++) x[i] = NAN;
}

SORT_STEP void invert(i64 *x, int64_t count)
{
#pragma omp simd
    for (int64_t i = 0; i < count; i++) x[i] = ~x[i];
}

static void sort_wide(int64_t count, void *values, const ts_keying *k)
{
    if (k->is_real) {
        sort_reals(count, values, k->flip);
        return;
    }
    if (k->flip) invert(values, count);
    sort_keys(sort_wide_range, count, 2, values);
    if (k->flip) invert(values, count);
}

#define SORTS sort_narrow, sort_wide
