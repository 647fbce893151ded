#include "sparse/csr.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "array/on_device.h"
#include "base/interrupt.h"

ts_status ts_csr_new(int64_t begin, int64_t end, int64_t count, bool is_complex, ts_csr *out,
                     ts_error *err)
{
    *out = (ts_csr){begin, end, .is_complex = is_complex};
    const int64_t reals = count << is_complex, starts = end - begin + 1;
    const int64_t words = reals + starts + (count + 1) / 2;
    const ts_status status = ts_array_new_on(NULL, TS_I64, 1, &words, &out->memory, err);
    if (status) return status;
    out->values = ts_array_acquire(&out->memory, TS_WRITE);
    out->starts = memset(out->values + reals, 0, (size_t)starts * sizeof(int64_t));
    out->columns = (int32_t *)(out->starts + starts);
    return TS_OK;
}

ts_csr ts_csr_part(const ts_csr *a, int64_t begin, int64_t end)
{
    ts_csr part = *a;
    part.begin = begin, part.end = end;
    if (begin < end) part.starts += begin - a->begin;
    part.memory = ts_array_share(&a->memory);
    return part;
}

void ts_csr_release(ts_csr *a)
{
    ts_array_release(&a->memory);
    *a = (ts_csr){0};
}

/* While a row is sorted, an entry's `row` is its place in the list. */
static int by_column(const void *left, const void *right)
{
    const ts_entry *a = left, *b = right;
    return a->column != b->column ? a->column - b->column : a->row - b->row;
}

static void sort_row(ts_entry *row, int64_t count)
{
    if (count > 32) {
        qsort(row, (size_t)count, sizeof *row, by_column);
        return;
    }
    for (int64_t i = 1; i < count; i++) {
        const ts_entry moved = row[i];
        int64_t j = i;
        for (; j > 0 && row[j - 1].column > moved.column; j--) row[j] = row[j - 1];
        row[j] = moved;
    }
}

static bool is_settled(const ts_csr *a, int64_t first, int64_t end)
{
    bool settled = true;
    for (int64_t k = first; k < end; k++)
        settled &= (k == first || a->columns[k - 1] < a->columns[k]) && ts_csr_value(a, k) != 0;
    return settled;
}

/* Moves the entries from `first` to before `end` down to *kept, sorted and summed. */
static ts_status settle_row(const ts_csr *a, int64_t first, int64_t end, int64_t *kept,
                            ts_list *scratch, ts_error *err)
{
    if (*kept == first && is_settled(a, first, end)) {
        *kept = end;
        return TS_OK;
    }
    const int64_t count = end - first;
    const ts_status status = ts_list_reserve(scratch, count, err);
    if (status) return status;
    ts_entry *row = scratch->items;
    for (int64_t k = 0; k < count; k++) {
        const double complex value = ts_csr_value(a, first + k);
        row[k] = (ts_entry){(int32_t)k, a->columns[first + k], creal(value), cimag(value)};
    }
    sort_row(row, count);
    for (int64_t k = 0; k < count;) {
        ts_entry sum = row[k];
        while (++k < count && row[k].column == sum.column) sum.re += row[k].re, sum.im += row[k].im;
        if (sum.re != 0 || sum.im != 0)
            ts_csr_set(a, (*kept)++, sum.column, __builtin_complex(sum.re, sum.im));
    }
    return TS_OK;
}

/* Leaves each row's end in its start. */
static void spread(const ts_entry *items, int64_t count, const ts_csr *a)
{
    for (const ts_entry *e = items; e < items + count; e++)
        if (e->row >= a->begin && e->row < a->end) a->starts[e->row - a->begin + 1]++;
    for (int64_t i = 0; i < a->end - a->begin; i++) a->starts[i + 1] += a->starts[i];
    for (const ts_entry *e = items; e < items + count; e++)
        if (e->row >= a->begin && e->row < a->end)
            ts_csr_set(a, a->starts[e->row - a->begin]++, e->column,
                       __builtin_complex(e->re, e->im));
}

ts_status ts_csr_from(const ts_entries *entries, int64_t begin, int64_t end, ts_csr *out,
                      ts_error *err)
{
    const ts_entry *items = entries->list.items;
    const bool takes_all = begin == 0 && end == entries->rows;
    int64_t count = takes_all ? entries->list.count : 0, kept = 0;
    for (int64_t k = 0; !takes_all && k < entries->list.count; k++)
        count += items[k].row >= begin && items[k].row < end;
    ts_status status = ts_csr_new(begin, end, count, entries->is_complex, out, err);
    if (status) return status;
    spread(items, entries->list.count, out);
    ts_list scratch = {.size = sizeof(ts_entry)};
    for (int64_t i = 0, first = 0; !status && i < end - begin; i++) {
        const int64_t last = out->starts[i];
        out->starts[i] = kept;
        status = settle_row(out, first, last, &kept, &scratch, err);
        if (!status && i % 65536 == 0) status = ts_poll_interrupt(err);
        first = last;
    }
    out->starts[end - begin] = kept;
    free(scratch.items);
    if (status) ts_csr_release(out);
    return status;
}

ts_status ts_csr_round(const ts_csr *a, ts_dtype dtype, ts_error *err)
{
    const int64_t count = ts_csr_count(a) << a->is_complex;
    const bool single = dtype == TS_F32 || dtype == TS_C64;
    int64_t k = 0, row = a->begin;
    for (int64_t i = 0; single && i < count; i++) a->values[i] = (float)a->values[i];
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
        for (int64_t k = from.starts[i]; k < from.starts[i + 1]; k++) {
            const double complex z = ts_csr_value(&from, k);
            ts_csr_set(&to, --to.starts[from.columns[k]], i,
                       conjugate ? __builtin_complex(creal(z), 0 - cimag(z)) : z);
        }
    }
    return TS_OK;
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
    int64_t low = ts_csr_start(a, row), high = ts_csr_start(a, row + 1);
    if (low == high || a->columns[low] >= column) return low;
    if (a->columns[high - 1] < column) return high;
    while (low < high) {
        const int64_t middle = (low + high) / 2;
        if (a->columns[middle] < column)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

double complex ts_csr_at(const ts_csr *a, int64_t row, int64_t column)
{
    const int64_t k = ts_csr_find(a, row, column);
    return k < ts_csr_start(a, row + 1) && a->columns[k] == column ? ts_csr_value(a, k) : 0;
}
