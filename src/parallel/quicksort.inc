/* Quicksort of signed keys in vector registers, for loops.inc. A partition goes from one buffer to
 * the other, and short ranges end in a bitonic network. Each function takes the 32-bit words in a
 * key, 1 or 2, as a constant. */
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
enum { MOST_ROWS = 16, WORTH_A_TASK = 1 << 14 };

typedef i32 row __attribute__((vector_size(4 * WORDS), aligned(4), may_alias));
typedef i64 wide_row __attribute__((vector_size(4 * WORDS)));

SORT_STEP row word_numbers(void)
{
    static const i32 numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return *(const row *)numbers;
}

SORT_STEP row repeat_key(int size, i64 key)
{
    return size == 2 ? (row)((wide_row){0} + key) : (row)((row){0} + (i32)key);
}

SORT_STEP i64 key_at(int size, const i32 *keys, int64_t index)
{
    i64 key = keys[size * index];
    if (size == 2) memcpy(&key, keys + 2 * index, sizeof key);
    return key;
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
SORT_STEP row permute(row x, row from)
{
    return (row)_mm512_permutexvar_epi32((__m512i)from, (__m512i)x);
}

SORT_STEP row lesser(int size, row x, row y)
{
    return (row)(size == 2 ? _mm512_min_epi64((__m512i)x, (__m512i)y)
                           : _mm512_min_epi32((__m512i)x, (__m512i)y));
}

SORT_STEP row greater(int size, row x, row y)
{
    return (row)(size == 2 ? _mm512_max_epi64((__m512i)x, (__m512i)y)
                           : _mm512_max_epi32((__m512i)x, (__m512i)y));
}

/* The greater in the words whose numbers have the bit, and the lesser in the others. */
SORT_STEP row order_by_bit(int size, row x, row y, int bit)
{
    const int lane_bit = bit / size;
    const unsigned upper = 0xffffU / ((1U << lane_bit) + 1) << lane_bit;
    const __m512i low = (__m512i)lesser(size, x, y);
    return (row)(size == 2 ? _mm512_mask_max_epi64(low, (__mmask8)upper, (__m512i)x, (__m512i)y)
                           : _mm512_mask_max_epi32(low, (__mmask16)upper, (__m512i)x, (__m512i)y));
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

SORT_STEP unsigned lanes_below(int size, row x, row pivot)
{
    return size == 2 ? _mm512_cmplt_epi64_mask((__m512i)x, (__m512i)pivot)
                     : _mm512_cmplt_epi32_mask((__m512i)x, (__m512i)pivot);
}

SORT_STEP row chosen_first(int size, row x, unsigned chosen)
{
    if (size == 2) {
        const row from = ((row){0} + orders[chosen]) >> 2 * word_numbers();
        return (row)_mm512_permutexvar_epi64((__m512i)from, (__m512i)x);
    }
    const row others = (row)_mm512_mask_compress_epi32((__m512i)x, (__mmask16)~chosen, (__m512i)x);
    return (row)_mm512_mask_compress_epi32((__m512i)permute(others, word_numbers() ^ (WORDS - 1)),
                                           (__mmask16)chosen, (__m512i)x);
}
#else
SORT_STEP row permute(row x, row from)
{
    return (row)_mm256_permutevar8x32_epi32((__m256i)x, (__m256i)from);
}

SORT_STEP row is_less(int size, row x, row y)
{
    return size == 2 ? (row)((wide_row)x < (wide_row)y) : (row)(x < y);
}

SORT_STEP row choose(row mask, row x, row y)
{
    return (row)_mm256_blendv_ps((__m256)y, (__m256)x, (__m256)mask);
}

SORT_STEP row lesser(int size, row x, row y)
{
    return size == 2 ? choose(is_less(2, x, y), x, y)
                     : (row)_mm256_min_epi32((__m256i)x, (__m256i)y);
}

SORT_STEP row greater(int size, row x, row y)
{
    return size == 2 ? choose(is_less(2, x, y), y, x)
                     : (row)_mm256_max_epi32((__m256i)x, (__m256i)y);
}

SORT_STEP row order_by_bit(int size, row x, row y, int bit)
{
    return choose(is_less(size, x, y) ^ ((word_numbers() & bit) != 0), x, y);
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

SORT_STEP unsigned lanes_below(int size, row x, row pivot)
{
    return (unsigned)_mm256_movemask_ps((__m256)is_less(size, x, pivot));
}

SORT_STEP row chosen_first(int size, row x, unsigned chosen)
{
    (void)size;
    return permute(x, ((row){0} + orders[chosen]) >> 4 * word_numbers());
}
#endif

/* Of the first `count` words, adds the keys below the pivot at *low, and the others before *high.
 * It writes a whole row at each. */
SORT_STEP void split(int size, row x, int count, row pivot, i32 **low, i32 **high)
{
    const int lane = WORDS == 16 ? size : 1; /* the words for each bit of a mask */
    const unsigned all = (1U << WORDS / lane) - 1, given = (1U << count / lane) - 1;
    const unsigned below = given & lanes_below(size, x, pivot);
    const int64_t lows = lane * (int64_t)__builtin_popcountll(below);
    const row lows_first = chosen_first(size, x, below);
    *(row *)*low = lows_first;
    *(row *)(*high - WORDS) =
        count == WORDS ? lows_first : chosen_first(size, x, below | (all & ~given));
    *low += lows;
    *high += lows - count;
}

/* Orders each key with the one whose word's number differs in the bits of `flip`, of which `top`
 * is the highest. A greater row is left as it was permuted, which the later steps allow. */
SORT_STEP void exchange(int size, row x[], int rows, int flip, int top)
{
    UNROLLED for (int i = 0; i < rows; i++)
    {
        if (i & top / WORDS) continue;
        const int partner = i ^ flip / WORDS;
        const row other =
            flip % WORDS ? permute(x[partner], word_numbers() ^ flip % WORDS) : x[partner];
        if (partner != i) x[partner] = greater(size, x[i], other);
        x[i] = partner != i ? lesser(size, x[i], other) : order_by_bit(size, x[i], other, top);
    }
}

SORT_STEP void sort_rows(int size, int rows, const i32 *from, i32 *to, int64_t words)
{
    row x[MOST_ROWS];
    const row last = repeat_key(size, size == 2 ? INT64_MAX : INT32_MAX);
    UNROLLED for (int64_t i = 0; i < rows; i++) x[i] =
        i < rows / 2 ? ((const row *)from)[i]
                     : load_words(from + i * WORDS, words - i * WORDS, last);
    UNROLLED for (int level = size - 1; level < __builtin_ctz((unsigned)(rows * WORDS)); level++)
    {
        exchange(size, x, rows, (2 << level) - size, 1 << level);
        UNROLLED for (int bit = level - 1; bit >= size - 1; bit--)
            exchange(size, x, rows, 1 << bit, 1 << bit);
    }
    UNROLLED for (int64_t i = 0; i < rows; i++)
        store_words(to + i * WORDS, i < rows / 2 ? WORDS : words - i * WORDS, x[i]);
}

SORT_STEP void sort_few(int size, const i32 *from, i32 *to, int64_t words)
{
    const int64_t rows = shares(words, WORDS);
    if (rows <= 1)
        sort_rows(size, 1, from, to, words);
    else if (rows <= 2)
        sort_rows(size, 2, from, to, words);
    else if (rows <= 4)
        sort_rows(size, 4, from, to, words);
    else if (rows <= 8)
        sort_rows(size, 8, from, to, words);
    else
        sort_rows(size, MOST_ROWS, from, to, words);
}

/* Returns the words that are below the pivot. The ragged end goes first, while there is room. */
SORT_STEP int64_t partition(int size, const i32 *from, i32 *to, int64_t words, i64 key)
{
    const row pivot = repeat_key(size, key);
    const int ragged = (int)(words % WORDS);
    i32 *low = to, *high = to + words;
    split(size, *(const row *)from, ragged, pivot, &low, &high);
    for (int64_t i = ragged; i < words; i += WORDS)
        split(size, *(const row *)(from + i), WORDS, pivot, &low, &high);
    return low - to;
}

/* The median of keys from scattered places, so that no pattern in the data is slow. */
SORT_STEP i64 choose_pivot(int size, const i32 *keys, int64_t words, u64 *state)
{
    enum { SAMPLES = 8 };
    const int64_t step = words / size / SAMPLES;
    i32 sample[2 * SAMPLES];
    UNROLLED for (int64_t i = 0; i < SAMPLES; i++)
    {
        *state = *state * 6364136223846793005U + 1442695040888963407U; /* Knuth's generator */
        const int64_t place = i * step + (int64_t)((unsigned __int128)*state * (u64)step >> 64);
        memcpy(sample + size * i, keys + size * place, (size_t)size * sizeof *keys);
    }
    sort_rows(size, (int)shares((int64_t)size * SAMPLES, WORDS), sample, sample,
              (int64_t)size * SAMPLES);
    return key_at(size, sample, SAMPLES / 2);
}

/* The keys are in `from`, and end in `home`, which is either that or `to`. */
typedef struct key_range {
    i32 *from, *to, *home;
    int64_t words;
} key_range;

typedef void range_sort(key_range r, u64 state);

SORT_STEP void sort_range(int size, range_sort *recurse, key_range r, u64 state)
{
    while (r.words > (int64_t)MOST_ROWS * WORDS) {
        if (r.words > WORTH_A_TASK && ts_interrupted()) return;
        const i64 pivot = choose_pivot(size, r.from, r.words, &state);
        int64_t lows = partition(size, r.from, r.to, r.words, pivot);
        const bool pivot_is_least = lows == 0;
        if (pivot_is_least) {
            const bool is_last = pivot == (size == 2 ? INT64_MAX : INT32_MAX);
            lows = is_last ? r.words : partition(size, r.from, r.to, r.words, pivot + 1);
            if (r.home != r.to) memcpy(r.home, r.to, (size_t)lows * sizeof(i32));
        }
        const key_range low = {r.to, r.from, r.home, pivot_is_least ? 0 : lows};
        const key_range high = {r.to + lows, r.from + lows, r.home + lows, r.words - lows};
        const key_range shorter = low.words < high.words ? low : high;
        r = low.words < high.words ? high : low;
        if (shorter.words > WORTH_A_TASK) {
#pragma omp task
            recurse(shorter, state);
        } else if (shorter.words) {
            recurse(shorter, state);
        }
    }
    sort_few(size, r.from, r.home, r.words);
}

static void sort_narrow_range(key_range r, u64 state)
{
    sort_range(1, sort_narrow_range, r, state);
}

static void sort_wide_range(key_range r, u64 state)
{
    sort_range(2, sort_wide_range, r, state);
}

/* As key_of_bits does for 64 bits, with NaN last; done twice, it gives the value back. */
static inline i32 narrow_key(i32 bits, i32 real, i32 flip, bool back)
{
    const i32 upright = back ? bits ^ flip : bits, key = upright ^ (upright >> 31 & real);
    if (back) return (bits == real) & (real != 0) ? 0x7fc00000 : key;
    return (bits & real) > 0x7f800000 ? INT32_MAX : key ^ flip;
}

SORT_STEP void recode(int size, void *values, int64_t count, ts_keying k, bool back)
{
    const i32 real = k.is_real ? INT32_MAX : 0, flip = (i32)k.flip;
    i32 *narrow = values;
    u64 *wide = values;
    if (!real && !flip) return;
    if (size == 1) {
#pragma omp simd
        for (int64_t i = 0; i < count; i++) narrow[i] = narrow_key(narrow[i], real, flip, back);
    } else if (real) {
        const ts_keying reals = {k.flip, 1, 0};
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            wide[i] = back ? bits_of_key(reals, wide[i] ^ TS_SIGN_BIT)
                           : key_of_bits(reals, wide[i]) ^ TS_SIGN_BIT;
    } else {
#pragma omp simd
        for (int64_t i = 0; i < count; i++) wide[i] = ~wide[i];
    }
}

SORT_STEP void sort_values(int size, int64_t count, void *values, void *spare, ts_keying k)
{
    range_sort *const sort = size == 2 ? sort_wide_range : sort_narrow_range;
    const key_range all = {values, spare, values, size * count};
    recode(size, values, count, k, false);
    if (all.words > WORTH_A_TASK) {
#pragma omp parallel num_threads(count >= TS_SORTED_BY_A_TEAM ? ts_thread_count() : 1)
#pragma omp single
        sort(all, 0);
    } else {
        sort(all, 0);
    }
    recode(size, values, count, k, true);
}

static void sort_narrow(int64_t count, void *values, void *spare, const ts_keying *k)
{
    sort_values(1, count, values, spare, *k);
}

static void sort_wide(int64_t count, void *values, void *spare, const ts_keying *k)
{
    sort_values(2, count, values, spare, *k);
}

#define SORTS sort_narrow, sort_wide
