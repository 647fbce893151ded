#include "sparse/csr.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "array/common.h"
#include "array/on_device.h"
#include "base/each_cpu.h"
#include "base/interrupt.h"
#include "parallel/sort.h"

enum { LANES = 16, MOST_RANKED = 32 * LANES, MOST_CACHED = 1 << 17, AHEAD = 24 };

ts_status ts_csr_new(int64_t begin, int64_t end, int64_t count, bool is_complex, ts_csr *out,
                     ts_error *err)
{
    *out = (ts_csr){begin, end, .is_complex = is_complex};
    const int64_t starts = end - begin + 1, words = starts + (count + LANES + 1) / 2;
    ts_status status = ts_array_new_on(NULL, TS_I64, 1, &words, &out->pattern, err);
    if (!status)
        status =
            ts_array_new_on(NULL, is_complex ? TS_C128 : TS_F64, 1, &count, &out->numbers, err);
    if (status) {
        ts_csr_release(out);
        return status;
    }
    out->values = ts_array_acquire(&out->numbers, TS_WRITE);
    out->starts =
        memset(ts_array_acquire(&out->pattern, TS_WRITE), 0, (size_t)starts * sizeof(int64_t));
    out->columns = (int32_t *)(out->starts + starts);
    return TS_OK;
}

ts_csr ts_csr_part(const ts_csr *a, int64_t begin, int64_t end)
{
    ts_csr part = *a;
    part.begin = begin, part.end = end;
    if (begin < end) part.starts += begin - a->begin;
    part.pattern = ts_array_share(&a->pattern);
    part.numbers = ts_array_share(&a->numbers);
    return part;
}

void ts_csr_release(ts_csr *a)
{
    ts_array_release(&a->pattern);
    ts_array_release(&a->numbers);
    *a = (ts_csr){0};
}

/* Each column's place in a stable order, found by counting, since no branch could be predicted. */
FOR_EACH_CPU static void rank_columns(const uint32_t *columns, int count, int32_t *ranks)
{
    for (int first = 0; first < count; first += LANES) {
        int32_t before[LANES] = {0};
        for (int other = 0; other < count; other++) {
#pragma omp simd
            for (int k = 0; k < LANES; k++)
                before[k] += columns[other] < columns[first + k] + (other < first + k);
        }
        memcpy(ranks + first, before, sizeof before);
    }
}

/* Makes *out the places, from 1, that the columns would have come from if they were in order. */
static ts_status order_of(const int32_t *columns, int64_t count, ts_array *out, ts_error *err)
{
    ts_array keys;
    ts_status status = ts_array_new_on(NULL, TS_I32, 1, &count, &keys, err);
    if (status) return status;
    memcpy(ts_array_acquire(&keys, TS_WRITE), columns, (size_t)count * sizeof *columns);
    status = ts_sort(&keys, (ts_sort_options){.indices = true}, out, err);
    ts_array_release(&keys);
    return status;
}

static ts_status sort_row(const ts_csr *a, int64_t first, int64_t count, ts_list *scratch,
                          ts_error *err)
{
    int32_t ranks[MOST_RANKED];
    ts_array order = {0};
    ts_status status = ts_list_reserve(scratch, count, err);
    const bool is_short = count <= MOST_RANKED;
    if (is_short)
        rank_columns((const uint32_t *)a->columns + first, (int)count, ranks);
    else if (!status)
        status = order_of(a->columns + first, count, &order, err);
    if (status) return status;
    const int64_t *places = is_short ? NULL : ts_array_acquire(&order, TS_READ);
    ts_entry *row = scratch->items;
    for (int64_t k = 0; k < count; k++) {
        const int64_t from = first + (is_short ? k : places[k] - 1);
        ts_entry *e = &row[is_short ? ranks[k] : k];
        e->column = a->columns[from];
        e->re = creal(ts_csr_value(a, from)), e->im = cimag(ts_csr_value(a, from));
    }
    for (int64_t k = 0; k < count; k++)
        ts_csr_set(a, first + k, row[k].column, __builtin_complex(row[k].re, row[k].im));
    ts_array_release(&order);
    return TS_OK;
}

static inline bool is_sorted(const int32_t *columns, int64_t count)
{
    int64_t k = 1;
    while (k < count && columns[k - 1] <= columns[k]) k++;
    return k >= count;
}

/* Sorts each row and sums its entries of one place. The rows' ends in `starts` become starts. */
static inline __attribute__((always_inline)) ts_status settle(const ts_csr *rows, bool is_complex,
                                                              ts_error *err)
{
    ts_csr a = *rows;
    a.is_complex = is_complex;
    ts_list scratch = {.size = sizeof(ts_entry)};
    ts_status status = TS_OK;
    int64_t kept = 0;
    for (int64_t i = 0, k = 0; !status && i < a.end - a.begin; i++) {
        const int64_t end = a.starts[i];
        a.starts[i] = kept;
        if (!is_sorted(a.columns + k, end - k)) status = sort_row(rows, k, end - k, &scratch, err);
        while (k < end) {
            const int32_t column = a.columns[k];
            double complex sum = ts_csr_value(&a, k);
            while (++k < end && a.columns[k] == column) sum += ts_csr_value(&a, k);
            if (is_complex ? sum != 0 : creal(sum) != 0) ts_csr_set(&a, kept++, column, sum);
        }
        if (!status && i % 65536 == 0) status = ts_poll_interrupt(err);
    }
    a.starts[a.end - a.begin] = kept;
    free(scratch.items);
    return status;
}

/* Entries that go to scattered rows would each wait for memory. */
static inline void expect_entry(const ts_csr *a, int64_t row)
{
    const int64_t k = ts_csr_start(a, row);
    __builtin_prefetch(a->values + (k << a->is_complex), 1);
    __builtin_prefetch(a->columns + k, 1);
}

static bool holds(const ts_csr *a, const ts_entry *e)
{
    return e->row >= a->begin && e->row < a->end;
}

/* Leaves each row's end in its start. */
static void spread(const ts_entry *items, int64_t count, ts_csr a)
{
    for (const ts_entry *e = items; e < items + count; e++)
        if (holds(&a, e)) a.starts[e->row - a.begin + 1]++;
    for (int64_t i = 0; i < a.end - a.begin; i++) a.starts[i + 1] += a.starts[i];
    for (const ts_entry *e = items; e < items + count; e++) {
        if (count > MOST_CACHED && items + count - e > AHEAD && holds(&a, e + AHEAD))
            expect_entry(&a, e[AHEAD].row);
        if (holds(&a, e))
            ts_csr_set(&a, a.starts[e->row - a.begin]++, e->column,
                       __builtin_complex(e->re, e->im));
    }
}

ts_status ts_csr_from(const ts_entries *entries, int64_t begin, int64_t end, ts_csr *out,
                      ts_error *err)
{
    const ts_entry *items = entries->list.items;
    const bool takes_all = begin == 0 && end == entries->rows;
    int64_t count = takes_all ? entries->list.count : 0;
    for (int64_t k = 0; !takes_all && k < entries->list.count; k++)
        count += items[k].row >= begin && items[k].row < end;
    ts_status status = ts_csr_new(begin, end, count, entries->is_complex, out, err);
    if (status) return status;
    spread(items, entries->list.count, *out);
    status = out->is_complex ? settle(out, true, err) : settle(out, false, err);
    if (status) ts_csr_release(out);
    return status;
}

FOR_EACH_CPU bool ts_csr_is_clean(const ts_csr *a)
{
    const double *x = a->values;
    const int64_t count = ts_csr_count(a);
    int64_t faults = 0;
    if (a->is_complex) {
#pragma omp simd reduction(| : faults)
        for (int64_t k = 0; k < count; k++)
            faults |= !is_finite(x[2 * k]) | !is_finite(x[2 * k + 1]) |
                      ((x[2 * k] == 0) & (x[2 * k + 1] == 0));
    } else {
#pragma omp simd reduction(| : faults)
        for (int64_t k = 0; k < count; k++) faults |= !is_finite(x[k]) | (x[k] == 0);
    }
    return !faults;
}

ts_status ts_csr_round(const ts_csr *a, ts_dtype dtype, ts_error *err)
{
    const int64_t count = ts_csr_count(a) << a->is_complex;
    const bool single = dtype == TS_F32 || dtype == TS_C64;
    int64_t k = 0, row = a->begin;
    for (int64_t i = 0; single && i < count; i++) a->values[i] = (float)a->values[i];
    if (ts_csr_is_clean(a)) return TS_OK;
    while (k < count && isfinite(a->values[k])) k++;
    if (k == count) return TS_OK;
    while (ts_csr_start(a, row + 1) <= k >> a->is_complex) row++;
    return TS_FAIL(err, TS_INVALID, "entry (%lld, %d) is %s", (long long)row + 1,
                   a->columns[k >> a->is_complex] + 1, isnan(a->values[k]) ? "NaN" : "infinite");
}

/* Each new row's start moves down from its end as it is filled. */
ts_status ts_csr_transpose(const ts_csr *a, int64_t columns, bool conjugate, ts_csr *out,
                           ts_error *err)
{
    const int64_t count = ts_csr_count(a);
    const ts_status status = ts_csr_new(0, columns, count, a->is_complex, out, err);
    if (status) return status;
    const ts_csr from = *a, to = *out;
    for (int64_t k = 0; k < count; k++) to.starts[from.columns[k]]++;
    for (int64_t j = 0; j < columns; j++) to.starts[j + 1] += to.starts[j];
    for (int64_t i = from.end; i-- > 0;) {
        for (int64_t k = from.starts[i + 1]; k-- > from.starts[i];) {
            if (count > MOST_CACHED && k >= AHEAD) expect_entry(&to, from.columns[k - AHEAD]);
            const double complex z = ts_csr_value(&from, k);
            ts_csr_set(&to, --to.starts[from.columns[k]], i,
                       conjugate ? __builtin_complex(creal(z), 0 - cimag(z)) : z);
        }
    }
    return TS_OK;
}

/* A short row writes whole vectors, and the rows after it write over the surplus. */
FOR_EACH_CPU void ts_csr_places(const ts_csr *a, int64_t count, int64_t *rows, int64_t *columns)
{
    const int64_t *start = a->starts;
    for (int64_t row = a->begin + 1; *start < count; row++, start++) {
        int64_t k = *start;
        const int64_t end = least(start[1], count);
        for (; k < end && k + LANES <= count; k += LANES) {
#pragma omp simd
            for (int l = 0; l < LANES; l++) rows[k + l] = row;
        }
        for (; k < end; k++) rows[k] = row;
    }
#pragma omp simd
    for (int64_t k = 0; k < count; k++) columns[k] = a->columns[k] + 1;
}

ts_status ts_csr_list(const ts_csr *a, int64_t begin, int64_t end, ts_entries *out, ts_error *err)
{
    const ts_status status = ts_entries_reserve(
        out, begin < end ? ts_csr_start(a, end) - ts_csr_start(a, begin) : 0, err);
    for (int64_t i = begin; !status && i < end; i++) {
        for (int64_t k = ts_csr_start(a, i); k < ts_csr_start(a, i + 1); k++) {
            const double complex value = ts_csr_value(a, k);
            *(ts_entry *)ts_list_extend(&out->list, 1) =
                (ts_entry){(int32_t)i, a->columns[k], creal(value), cimag(value)};
        }
    }
    return status;
}

int64_t ts_csr_find(const ts_csr *a, int64_t row, int64_t column)
{
    int64_t low = ts_csr_start(a, row), count = ts_csr_start(a, row + 1) - low;
    for (; count > LANES; count -= count / 2)
        low += a->columns[low + count / 2] < column ? count / 2 : 0;
    const int32_t *columns = a->columns + low;
    int32_t before = 0;
#pragma omp simd reduction(+ : before)
    for (int32_t k = 0; k < LANES; k++)
        before += (k < (int32_t)count) & (columns[k] < (int32_t)column);
    return low + before;
}

static inline double complex value_at(const ts_csr *a, int64_t row, int64_t column)
{
    const int64_t end = ts_csr_start(a, row + 1);
    int64_t k = ts_csr_start(a, row);
    if (end - k > 1) k = ts_csr_find(a, row, column);
    return k < end && a->columns[k] == column ? ts_csr_value(a, k) : 0;
}

FOR_EACH_CPU __attribute__((flatten)) void ts_csr_diagonal(const ts_csr *rows, double *out)
{
    const ts_csr a = *rows;
    for (int64_t i = a.begin; i < a.end; i++) {
        const double complex value = value_at(&a, i, i);
        *out++ = creal(value);
        if (a.is_complex) *out++ = cimag(value);
    }
}

double complex ts_csr_at(const ts_csr *a, int64_t row, int64_t column)
{
    return value_at(a, row, column);
}
