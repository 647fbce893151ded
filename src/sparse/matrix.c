#include "sparse/matrix.h"

#include <stdlib.h>

#include "array/on_device.h"
#include "base/memory.h"
#include "comm/comm.h"
#include "sparse/product.h"

/* These are the cuts of a split vector. */
static int64_t first_row(int64_t rows, int ranks, int rank)
{
    return rows * rank / ranks;
}

static int holder_of(int64_t rows, int ranks, int64_t row)
{
    return (int)(((row + 1) * ranks - 1) / rows);
}

static ts_status sort_by_holder(const ts_entries *entries, int64_t *counts, ts_list *out,
                                ts_error *err)
{
    const int ranks = ts_rank_count();
    const ts_entry *items = entries->list.items;
    const int64_t count = entries->list.count;
    const ts_status status = ts_list_reserve(out, count, err);
    if (status) return status;
    int64_t *next = counts + ranks;
    for (int64_t k = 0; k < count; k++) counts[holder_of(entries->rows, ranks, items[k].row)]++;
    for (int r = 1; r < ranks; r++) next[r] = next[r - 1] + counts[r - 1];
    ts_entry *sorted = ts_list_extend(out, count);
    for (int64_t k = 0; k < count; k++)
        sorted[next[holder_of(entries->rows, ranks, items[k].row)]++] = items[k];
    return TS_OK;
}

static ts_status send_to_holders(ts_entries *entries, ts_error *err)
{
    const int ranks = ts_rank_count();
    ts_list sorted = {.size = sizeof(ts_entry)};
    int64_t *counts = ts_allocate_zeroed(ranks, 2 * sizeof *counts, "the messages", err);
    ts_status status = counts ? sort_by_holder(entries, counts, &sorted, err) : TS_NO_MEMORY;
    free(entries->list.items);
    status = ts_list_trade(status, ranks, &sorted, counts, &entries->list, err);
    free(sorted.items);
    free(counts);
    return status;
}

ts_status ts_sparse_adopt(ts_status status, const ts_sparse *like, ts_csr *rows, ts_sparse **out,
                          ts_error *err)
{
    ts_sparse *a = status ? NULL : ts_allocate(1, sizeof *a, "the sparse matrix", err);
    if (!status && !a) status = TS_NO_MEMORY;
    if ((status = ts_agree_among(like->ranks, status, err))) {
        ts_csr_release(rows);
        free(a);
        return status;
    }
    *a = (ts_sparse){1,           like->rows,  like->columns, ts_csr_count(rows),
                     like->dtype, like->ranks, .held = *rows};
    if (a->ranks > 1) ts_allreduce(&a->count, 1, TS_I64, TS_BY_SUM);
    *rows = (ts_csr){0};
    *out = a;
    return TS_OK;
}

ts_status ts_sparse_new(ts_entries *entries, ts_dtype dtype, ts_sparse_source source,
                        ts_sparse **out, ts_error *err)
{
    const int ranks = source == TS_WHOLE_MATRIX ? 1 : ts_rank_count();
    const int rank = ranks > 1 ? ts_rank() : 0;
    const ts_sparse like = {0, entries->rows, entries->columns, .dtype = dtype, .ranks = ranks};
    ts_csr rows = {0};
    entries->is_complex = ts_is_complex(dtype);
    ts_status status =
        ranks > 1 && source == TS_SUM_OF_RANKS ? send_to_holders(entries, err) : TS_OK;
    if (!status)
        status = ts_csr_from(entries, first_row(like.rows, ranks, rank),
                             first_row(like.rows, ranks, rank + 1), &rows, err);
    ts_entries_release(entries);
    if (!status) status = ts_csr_round(&rows, dtype, err);
    return ts_sparse_adopt(status, &like, &rows, out, err);
}

ts_sparse *ts_sparse_share(ts_sparse *a)
{
    a->references++;
    return a;
}

void ts_sparse_release(ts_sparse *a)
{
    if (!a || --a->references > 0) return;
    for (int i = 0; i < 2 * TS_KEPT_PRODUCTS; i++)
        ts_sparse_product_release(a->products[i % 2][i / 2]);
    ts_csr_release(&a->held);
    free(a);
}

/* `wanted` has the two ends of each rank's rows, and room for a count for each after them. */
static ts_status trade_rows(const ts_sparse *a, int64_t *wanted, ts_entries *received,
                            ts_error *err)
{
    int64_t *counts = wanted + 2 * (int64_t)a->ranks;
    ts_entries sent = {0};
    ts_status status = TS_OK;
    for (int r = 0; !status && r < a->ranks; r++, wanted += 2) {
        const int64_t before = sent.list.count;
        status = ts_csr_list(&a->held, wanted[0] > a->held.begin ? wanted[0] : a->held.begin,
                             wanted[1] < a->held.end ? wanted[1] : a->held.end, &sent, err);
        counts[r] = sent.list.count - before;
    }
    status = ts_list_trade(status, a->ranks, &sent.list, counts, &received->list, err);
    ts_entries_release(&sent);
    return status;
}

ts_status ts_sparse_rows(const ts_sparse *a, int64_t begin, int64_t end, ts_csr *out, ts_error *err)
{
    int64_t lacking = begin < end && (begin < a->held.begin || end > a->held.end);
    if (a->ranks > 1) ts_allreduce(&lacking, 1, TS_I64, TS_BY_MAX);
    *out = lacking ? (ts_csr){0} : ts_csr_part(&a->held, begin, end);
    if (!lacking) return TS_OK;
    ts_entries received = {.is_complex = a->held.is_complex};
    int64_t *wanted = ts_allocate(a->ranks, 3 * sizeof *wanted, "the messages", err);
    ts_status status = ts_agree_among(a->ranks, wanted ? TS_OK : TS_NO_MEMORY, err);
    if (!status) {
        ts_allgather((int64_t[]){begin, end}, 2 * sizeof begin, wanted);
        status = trade_rows(a, wanted, &received, err);
    }
    if (!status) status = ts_agree(ts_csr_from(&received, begin, end, out, err), err);
    if (status) ts_csr_release(out);
    ts_entries_release(&received);
    free(wanted);
    return status;
}

ts_status ts_sparse_transpose(const ts_sparse *a, bool conjugate, ts_sparse **out, ts_error *err)
{
    if (a->ranks == 1) {
        const ts_sparse like = {0, a->columns, a->rows, .dtype = a->dtype, .ranks = 1};
        ts_csr rows;
        return ts_sparse_adopt(ts_csr_transpose(&a->held, a->columns, conjugate, &rows, err), &like,
                               &rows, out, err);
    }
    ts_entries entries = {.rows = a->columns, .columns = a->rows};
    ts_status status = ts_csr_list(&a->held, a->held.begin, a->held.end, &entries, err);
    if ((status = ts_agree_among(a->ranks, status, err))) {
        ts_entries_release(&entries);
        return status;
    }
    ts_entry *items = entries.list.items;
    for (ts_entry *e = items; e < items + entries.list.count; e++)
        *e = (ts_entry){e->column, e->row, e->re, conjugate ? 0 - e->im : e->im};
    return ts_sparse_new(&entries, a->dtype, TS_SUM_OF_RANKS, out, err);
}

ts_status ts_sparse_diagonal(const ts_sparse *a, int64_t begin, int64_t end, ts_array *out,
                             ts_error *err)
{
    ts_csr rows;
    const int64_t count = end - begin;
    ts_status status = ts_sparse_rows(a, begin, end, &rows, err);
    if (status) return status;
    status = ts_array_new_on(NULL, rows.is_complex ? TS_C128 : TS_F64, 1, &count, out, err);
    if (!status) ts_csr_diagonal(&rows, ts_array_acquire(out, TS_WRITE));
    ts_csr_release(&rows);
    return ts_agree_among(a->ranks, status, err);
}
