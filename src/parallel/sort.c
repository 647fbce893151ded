/* Values alone go to the CPU's quicksort, where it has one. The rest take a stable radix sort from
 * the leading digit. Each level spreads a range of keys over about as many buckets as it has keys,
 * up to what the cache can serve, so that insertion has little left to do. */
#include "parallel/sort.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "array/pass.h"
#include "array/strips.h"
#include "base/interrupt.h"
#include "base/memory.h"
#include "base/threads.h"
#include "parallel/axis_device.h"
#include "parallel/reduce.h"

enum {
    FEWEST_IN_VECTORS = 8,
    MOST_INSERTED = 24,
    MOST_BITS = 15,
    STREAM_BITS = 11, /* for keys that do not fit in the cache */
    BUCKETS = 4096,
    FINE_BITS = 16, /* of the histogram from which a team balances its buckets */
    FINE_BUCKETS = 1 << FINE_BITS,
    WORTH_A_TEAM = 1 << 18
};

/* Keys, and the positions that travel with them, if any. */
typedef struct items {
    uint64_t *keys;
    int64_t *positions;
} items;

static items skip(items a, int64_t count)
{
    return (items){a.keys + count, a.positions ? a.positions + count : NULL};
}

static void copy(items to, items from, int64_t count)
{
    memcpy(to.keys, from.keys, (size_t)count * sizeof *to.keys);
    if (to.positions) memcpy(to.positions, from.positions, (size_t)count * sizeof *to.positions);
}

/* `to` may be `from`. The last two places are settled without a branch, which is most often all. */
static void insert_keys(uint64_t *to, const uint64_t *from, int64_t count)
{
    uint64_t second = 0, top = from[0];
    for (int64_t i = 1; i < count; i++) {
        const uint64_t key = from[i], lower = key < top ? key : top;
        top = key < top ? top : key;
        to[i - 1] = lower;
        if (lower >= second) {
            second = lower;
            continue;
        }
        int64_t j = i - 1;
        for (; j > 0 && to[j - 1] > key; j--) to[j] = to[j - 1];
        to[j] = key;
    }
    to[count - 1] = top;
}

static void insert(items to, items from, int64_t count)
{
    if (!to.positions) {
        insert_keys(to.keys, from.keys, count);
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        const uint64_t key = from.keys[i];
        const int64_t position = from.positions[i];
        int64_t j = i;
        for (; j > 0 && to.keys[j - 1] > key; j--) {
            to.keys[j] = to.keys[j - 1];
            to.positions[j] = to.positions[j - 1];
        }
        to.keys[j] = key;
        to.positions[j] = position;
    }
}

typedef struct range {
    uint64_t low, high;
} range;

static range range_of(const uint64_t *keys, int64_t count)
{
    range r = {UINT64_MAX, 0};
    for (int64_t i = 0; i < count; i++) {
        r.low = keys[i] < r.low ? keys[i] : r.low;
        r.high = keys[i] > r.high ? keys[i] : r.high;
    }
    return r;
}

static int width_of(uint64_t value)
{
    return 64 - __builtin_clzll(value);
}

/* The shift that leaves a digit of at most `bits` bits in key - low. */
static int shift_for(range r, int bits)
{
    const int width = width_of(r.high - r.low);
    return width > bits ? width - bits : 0;
}

static inline void move_item(items to, int64_t place, items from, int64_t i)
{
    to.keys[place] = from.keys[i];
    if (to.positions) to.positions[place] = from.positions[i];
}

/* A level takes at least five bits off the range, which bounds the depth. */
static void sort_alone(items a, items spare, int64_t count)
{
    if (count <= MOST_INSERTED) {
        insert(a, a, count);
        return;
    }
    const range r = range_of(a.keys, count);
    if (r.low == r.high || ts_interrupted()) return;
    const int wanted = width_of((uint64_t)count) + 1;
    const int shift = shift_for(r, wanted <= MOST_BITS       ? wanted
                                   : wanted <= MOST_BITS + 2 ? MOST_BITS
                                                             : STREAM_BITS);
    const int buckets = (int)((r.high - r.low) >> shift) + 1;
    int64_t *next = __builtin_alloca((size_t)buckets * sizeof *next), largest = 0;
    memset(next, 0, (size_t)buckets * sizeof *next);
    for (int64_t i = 0; i < count; i++) next[(a.keys[i] - r.low) >> shift]++;
    for (int64_t b = 0, start = 0; b < buckets; b++) {
        const int64_t size = next[b];
        largest = size > largest ? size : largest;
        next[b] = start;
        start += size;
    }
    for (int64_t i = 0; i < count; i++)
        move_item(spare, next[(a.keys[i] - r.low) >> shift]++, a, i);
    if (shift == 0) { /* each bucket has one value */
        copy(a, spare, count);
        return;
    }
    for (int64_t b = 0, start = 0; largest > MOST_INSERTED && b < buckets; start = next[b++])
        if (next[b] - start > MOST_INSERTED)
            sort_alone(skip(spare, start), skip(a, start), next[b] - start);
    /* An interrupt leaves long runs unsorted, on which insertion would take hours. */
    if (!ts_interrupted()) insert(a, spare, count);
}

/* A team's level. Floating-point keys crowd into a few leading digits, so neighbouring fine digits
 * are joined into buckets of about equal size. */
typedef struct level {
    items from, to;
    int64_t count;
    int shares, shift, buckets;
    uint64_t low;
    int64_t starts[BUCKETS + 1];
    uint16_t bucket_of[FINE_BUCKETS];
    int64_t counts[]
                  [FINE_BUCKETS]; /* for each share: of each digit, then each bucket's next place */
} level;

static int64_t share_start(const level *l, int share)
{
    return l->count * share / l->shares;
}

static void count_digits(level *l, int share)
{
    int64_t *counts = memset(l->counts[share], 0, sizeof *l->counts);
    const uint64_t *keys = l->from.keys, low = l->low;
    const int shift = l->shift;
    for (int64_t i = share_start(l, share), end = share_start(l, share + 1); i < end; i++)
        counts[(keys[i] - low) >> shift]++;
}

/* A bucket's place overwrites the counts of a digit that has already been read. */
static void balance_buckets(level *l)
{
    const int64_t even_size = l->count / (BUCKETS / 2) + 1;
    int64_t sizes[TS_MAX_THREADS] = {0}, size = 0;
    l->buckets = 0;
    l->starts[0] = 0;
    for (int digit = 0; digit < FINE_BUCKETS; digit++) {
        l->bucket_of[digit] = (uint16_t)l->buckets;
        for (int share = 0; share < l->shares; share++) {
            sizes[share] += l->counts[share][digit];
            size += l->counts[share][digit];
        }
        if (size < even_size && digit + 1 < FINE_BUCKETS) continue;
        int64_t place = l->starts[l->buckets];
        for (int share = 0; share < l->shares; share++) {
            l->counts[share][l->buckets] = place;
            place += sizes[share];
            sizes[share] = 0;
        }
        l->starts[++l->buckets] = place;
        size = 0;
    }
}

static void scatter(level *l, int share)
{
    int64_t *next = l->counts[share];
    const items from = l->from, to = l->to;
    const uint64_t low = l->low;
    const int shift = l->shift;
    for (int64_t i = share_start(l, share), end = share_start(l, share + 1); i < end; i++) {
        const int64_t place = next[l->bucket_of[(from.keys[i] - low) >> shift]]++;
        __builtin_prefetch(to.keys + place + 8, 1);
        move_item(to, place, from, i);
    }
}

static range range_together(const level *l)
{
    uint64_t low = UINT64_MAX, high = 0;
#pragma omp parallel for num_threads(l->shares) reduction(min : low) reduction(max : high)
    for (int share = 0; share < l->shares; share++) {
        const int64_t first = share_start(l, share);
        const range r = range_of(l->from.keys + first, share_start(l, share + 1) - first);
        low = r.low < low ? r.low : low;
        high = r.high > high ? r.high : high;
    }
    return (range){low, high};
}

static void spread_together(level *l, range r)
{
    l->low = r.low;
    l->shift = shift_for(r, FINE_BITS);
#pragma omp parallel num_threads(l->shares)
    {
#pragma omp for
        for (int share = 0; share < l->shares; share++) count_digits(l, share);
#pragma omp single
        balance_buckets(l);
#pragma omp for
        for (int share = 0; share < l->shares; share++) scatter(l, share);
#pragma omp for schedule(dynamic)
        for (int b = 0; b < l->buckets; b++) {
            const int64_t start = l->starts[b], size = l->starts[b + 1] - start;
            copy(skip(l->from, start), skip(l->to, start), size);
            if (size > 1) sort_alone(skip(l->from, start), skip(l->to, start), size);
        }
    }
}

static ts_status sort_together(items a, items spare, int64_t count, ts_error *err)
{
    const int64_t useful = count / FINE_BUCKETS;
    const int shares = useful < ts_thread_count() ? (int)useful : ts_thread_count();
    level *l = ts_allocate(1, sizeof *l + (size_t)shares * sizeof *l->counts, "sorting", err);
    if (!l) return TS_NO_MEMORY;
    l->from = a;
    l->to = spare;
    l->count = count;
    l->shares = shares;
    const range r = range_together(l);
    if (r.low != r.high) spread_together(l, r);
    free(l);
    return ts_poll_interrupt(err);
}

typedef struct job {
    items all, spare;
    int64_t length;
    ts_keying keying;
} job;

static ts_status encode(const void *context, ts_span span, ts_error *err)
{
    (void)err;
    const job j = *(const job *)context;
    const items a = skip(j.all, span.first);
    for (int64_t i = 0; i < span.count; i++) a.keys[i] = key_of_bits(j.keying, a.keys[i]);
    for (int64_t i = 0, position = span.first % j.length; a.positions && i < span.count; i++) {
        a.positions[i] = ++position;
        if (position == j.length) position = 0;
    }
    return TS_OK;
}

static ts_status decode(const void *context, ts_span span, ts_error *err)
{
    (void)err;
    const job j = *(const job *)context;
    uint64_t *keys = j.all.keys + span.first;
    for (int64_t i = 0; i < span.count; i++) keys[i] = bits_of_key(j.keying, keys[i]);
    return TS_OK;
}

static ts_status sort_line(const void *context, int64_t line, ts_error *err)
{
    const job *j = context;
    const items a = skip(j->all, line * j->length), spare = skip(j->spare, line * j->length);
    if (j->length >= WORTH_A_TEAM) return sort_together(a, spare, j->length, err);
    sort_alone(a, spare, j->length);
    return ts_poll_interrupt(err);
}

static items items_of(const ts_array *keys, const ts_array *positions)
{
    return (items){ts_array_acquire(keys, TS_READ_WRITE),
                   positions->storage ? ts_array_acquire(positions, TS_READ_WRITE) : NULL};
}

static ts_status sort_on_host(ts_keying keying, ts_array keys[2], ts_array positions[2],
                              ts_error *err)
{
    const int64_t count = ts_array_count(keys);
    const job j = {items_of(keys, positions), items_of(keys + 1, positions + 1), keys->shape[0],
                   keying};
    ts_status status = ts_for_strips(count, encode, &j, err);
    const int64_t shared = j.length >= WORTH_A_TEAM ? 0 : count; /* a long line has its own team */
    if (!status) status = ts_for_pieces(count / j.length, shared, sort_line, &j, err);
    return status || j.all.positions ? status : ts_for_strips(count, decode, &j, err);
}

typedef struct value_job {
    ts_value_sort *sort;
    char *values;
    int64_t length, line_bytes;
    ts_keying keying;
} value_job;

static ts_status sort_line_of_values(const void *context, int64_t line, ts_error *err)
{
    const value_job *j = context;
    j->sort(j->length, j->values + line * j->line_bytes, &j->keying);
    return ts_poll_interrupt(err);
}

static ts_status sort_values(ts_keying keying, const ts_array *values, ts_error *err)
{
    const int64_t count = ts_array_count(values), length = values->shape[0];
    const int64_t size = (int64_t)ts_dtype_size(values->dtype);
    const value_job j = {size == 8 ? ts_loops()->sort_64_bits : ts_loops()->sort_32_bits,
                         ts_array_acquire(values, TS_READ_WRITE), length, length * size, keying};
    const int64_t shared = length >= TS_SORTED_BY_A_TEAM ? 0 : 8 * count;
    return ts_for_pieces(count / length, shared, sort_line_of_values, &j, err);
}

ts_status ts_sort(const ts_array *a, ts_sort_options options, ts_array *out, ts_error *err)
{
    enum { KEYS, SPARE_KEYS, POSITIONS, SPARE_POSITIONS, ARRAYS };
    if (ts_check_ordered(a, err)) return TS_INVALID;
    const ts_dtype wide = ts_wide_dtype(a->dtype);
    const ts_keying keying = {options.descending ? UINT64_MAX : 0, wide == TS_F64, options.indices};
    ts_array work[ARRAYS] = {0};
    const bool quick = !options.indices && !ts_array_device(a) && ts_loops()->sort_64_bits &&
                       a->shape[options.axis] >= FEWEST_IN_VECTORS;
    const ts_dtype narrow = wide == TS_F64 ? TS_F32 : TS_I32;
    const ts_dtype dtype = quick && a->dtype != wide ? narrow : wide;
    ts_status status = ts_axis_gather(a, options.axis, dtype, &work[KEYS], err);
    for (int i = SPARE_KEYS; !status && !quick && i < (options.indices ? ARRAYS : POSITIONS); i++)
        status = ts_array_new_on(ts_array_device(a), i == SPARE_KEYS ? dtype : TS_I64, a->rank,
                                 work[KEYS].shape, &work[i], err);
    if (!status && ts_array_count(a))
        status = quick ? sort_values(keying, &work[KEYS], err)
                       : (ts_array_worker(work) ? ts_sort_on_device : sort_on_host)(
                             keying, &work[KEYS], &work[POSITIONS], err);
    ts_array_release(&work[SPARE_KEYS]);
    if (!status)
        status = ts_axis_restore(&work[options.indices ? POSITIONS : KEYS], options.axis,
                                 options.indices ? TS_I64 : a->dtype, out, err);
    for (int i = 0; i < ARRAYS; i++) ts_array_release(&work[i]);
    return status;
}
