#include "sparse/product.h"

#include <stdlib.h>
#include <string.h>

#include "array/expression.h"
#include "array/split_store.h"
#include "base/memory.h"
#include "sparse/ghosts.h"
#include "sparse/sliced.h"

typedef struct piece {
    ts_sliced matrix;
    int64_t skipped;    /* rows of y before the matrix's */
    ts_array staged[2]; /* for x and y, once they are needed */
} piece;

struct ts_sparse_product {
    ts_dtype dtype;
    ts_split_home home;
    bool pooled; /* each rank has all of y but only some of the rows, so their results are summed */
    ts_ghosts ghosts;
    piece pieces[TS_MOST_DEVICES];
    int64_t cuts[]; /* x's, and then y's */
};

int64_t ts_piece_position(const ts_split *a, int p)
{
    const int64_t planes = a->whole.shape[a->whole.rank - 1], count = ts_array_count(&a->whole);
    if (count == 0 || p == ts_piece_count(&ts_split_form_of(a)->home)) return count;
    return ts_split_planes(a, p).begin * (count / planes);
}

static ts_split_home home_of(const ts_sparse_operands *o)
{
    return o->x ? ts_split_form_of(o->x)->home : (ts_split_home){1, 1, {o->device}};
}

static int64_t cut_of(const ts_sparse *a, const ts_sparse_operands *o, int pieces, int index)
{
    const bool of_y = index > pieces;
    const int p = of_y ? index - pieces - 1 : index;
    if (o->x) return ts_piece_position(of_y ? o->y : o->x, p);
    return p * (of_y ? a->rows : a->columns);
}

static bool suits(const ts_sparse_product *p, const ts_sparse *a, const ts_sparse_operands *o)
{
    const ts_split_home home = home_of(o);
    const int pieces = ts_piece_count(&home);
    bool same = p && p->dtype == o->dtype && ts_same_home(&p->home, &home);
    for (int k = 0; same && k < 2 * pieces + 2; k++) same = p->cuts[k] == cut_of(a, o, pieces, k);
    return same;
}

static int64_t clamp(int64_t x, int64_t low, int64_t high)
{
    return x < low ? low : x > high ? high : x;
}

static ts_status lay_out(ts_sparse_product *p, const ts_sparse *a, ts_error *err)
{
    const int local = p->home.local, first = ts_first_piece(&p->home);
    const int64_t *columns = p->cuts + first, *rows = columns + ts_piece_count(&p->home) + 1;
    ts_list wanted[TS_MOST_DEVICES] = {0};
    ts_csr mine;
    ts_status status = ts_sparse_rows(a, p->pooled ? a->held.begin : rows[0],
                                      p->pooled ? a->held.end : rows[local], &mine, err);
    for (int i = 0; !status && i < local; i++) {
        ts_csr part = ts_csr_part(&mine, clamp(rows[i], mine.begin, mine.end),
                                  clamp(rows[i + 1], mine.begin, mine.end));
        p->pieces[i].skipped = part.begin < part.end ? part.begin - rows[i] : 0;
        status = ts_sliced_new(&part, columns[i], columns[i + 1], p->dtype, p->home.devices[i],
                               &p->pieces[i].matrix, &wanted[i], err);
        ts_csr_release(&part);
    }
    ts_csr_release(&mine);
    status = ts_ghosts_plan(status, &p->home, p->cuts, wanted, p->dtype, &p->ghosts, err);
    for (int i = 0; i < local; i++) free(wanted[i].items);
    return status;
}

static ts_status new_product(const ts_sparse *a, const ts_sparse_operands *o,
                             ts_sparse_product **out, ts_error *err)
{
    const ts_split_home home = home_of(o);
    const int pieces = ts_piece_count(&home), ranks = a->ranks > 1 ? a->ranks : home.ranks;
    ts_sparse_product *p = ts_allocate_zeroed(
        1, sizeof *p + (size_t)(2 * pieces + 2) * sizeof(int64_t), "the sparse matrix", err);
    ts_status status = ts_agree_among(ranks, p ? TS_OK : TS_NO_MEMORY, err);
    if (!status && p) {
        p->dtype = o->dtype, p->home = home, p->pooled = ranks > home.ranks;
        for (int k = 0; k < 2 * pieces + 2; k++) p->cuts[k] = cut_of(a, o, pieces, k);
        status = ts_agree_among(ranks, lay_out(p, a, err), err);
    }
    if (status) ts_sparse_product_release(p);
    *out = status ? NULL : p;
    return status;
}

/* Only products that all ranks use alike are kept in the first list, so that all ranks miss at
 * once. */
ts_status ts_sparse_product_for(ts_sparse *a, const ts_sparse_operands *operands,
                                ts_sparse_product **out, ts_error *err)
{
    ts_sparse_product **kept = a->products[a->ranks == 1 && home_of(operands).ranks == 1];
    int found = 0;
    while (found < TS_KEPT_PRODUCTS && !suits(kept[found], a, operands)) found++;
    if (found == TS_KEPT_PRODUCTS) {
        ts_sparse_product_release(kept[--found]);
        const ts_status status = new_product(a, operands, &kept[found], err);
        if (status) return status;
    }
    *out = kept[found];
    for (; found > 0; found--) kept[found] = kept[found - 1];
    kept[0] = *out;
    return TS_OK;
}

void ts_sparse_product_release(ts_sparse_product *p)
{
    if (!p) return;
    for (int i = 0; i < p->home.local; i++) {
        ts_array_release(&p->pieces[i].matrix.memory);
        ts_array_release(&p->pieces[i].staged[0]);
        ts_array_release(&p->pieces[i].staged[1]);
    }
    ts_ghosts_release(&p->ghosts);
    free(p);
}

static ts_array flattened(ts_array a)
{
    a.shape[0] = ts_array_count(&a), a.strides[0] = 1, a.rank = 1;
    return a;
}

static bool is_direct(const ts_sparse_product *p, int i, const ts_array *a)
{
    return a->dtype == p->dtype && ts_array_is_contiguous(a) &&
           ts_array_device(a) == p->home.devices[i];
}

/* Makes *out, without a reference, what the kernels use in a's place. */
static ts_status stand_in(ts_sparse_product *p, int i, const ts_array *a, ts_access access,
                          ts_array *out, ts_error *err)
{
    ts_status status = ts_array_prepare(a, access, err);
    *out = *a;
    if (status || is_direct(p, i, a)) return status;
    ts_array *staged = &p->pieces[i].staged[access != TS_READ];
    if (!staged->storage || !ts_array_same_shape(staged, a)) {
        ts_array_release(staged);
        status = ts_array_new_on(p->home.devices[i], p->dtype, a->rank, a->shape, staged, err);
    }
    *out = *staged;
    return status || access != TS_READ ? status : ts_array_initialize(staged, a, err);
}

/* The part of a piece that lies beside the matrix's rows. */
static ts_array own_rows(const piece *part, const ts_array *a)
{
    ts_array rows = flattened(*a);
    ts_array_slice(&rows, 0, part->skipped, part->matrix.rows, 1);
    return rows;
}

static ts_status run_pieces(ts_sparse_product *p, bool border, const ts_array x[],
                            const ts_array y[], double *dot, ts_error *err)
{
    ts_status status = TS_OK;
    for (int i = 0; !status && i < p->home.local; i++) {
        const piece *part = &p->pieces[i];
        if (part->matrix.rows == 0 || (border && !p->ghosts.values[i].storage)) continue;
        const ts_array to = own_rows(part, &y[i]), with = dot ? own_rows(part, &x[i]) : to;
        status = (border ? ts_sliced_add_border
                         : ts_sliced_multiply)(&part->matrix, border ? &p->ghosts.values[i] : &x[i],
                                               &to, dot ? &with : NULL, dot, err);
    }
    return status;
}

static ts_status pool(ts_status status, const ts_sparse_product *p, const ts_array y[], double *dot,
                      ts_error *err)
{
    if ((status = ts_agree(status, err))) return status;
    const bool single = p->dtype == TS_F32 || p->dtype == TS_C64;
    for (int i = 0; i < p->home.local; i++)
        ts_allreduce(ts_array_acquire(&y[i], TS_READ_WRITE),
                     ts_array_count(&y[i]) << ts_is_complex(p->dtype), single ? TS_F32 : TS_F64,
                     TS_BY_SUM);
    if (dot) ts_allreduce(dot, 2, TS_F64, TS_BY_SUM);
    return TS_OK;
}

/* The own columns are multiplied while the ghosts are on their way. */
ts_status ts_sparse_apply(ts_status status, ts_sparse_product *p, const ts_array x[],
                          const ts_array y[], double complex *dot, ts_error *err)
{
    const int local = p->home.local;
    const bool exchanges = p->ghosts.sent.count || p->ghosts.received.count;
    ts_array from[TS_MOST_DEVICES], to[TS_MOST_DEVICES];
    double sums[2] = {0}, *wanted = dot ? sums : NULL;
    for (int i = 0; !status && i < local; i++) {
        status = stand_in(p, i, &x[i], TS_READ, &from[i], err);
        if (!status) status = stand_in(p, i, &y[i], TS_WRITE, &to[i], err);
        if (!status && p->pooled) status = ts_array_clear(&to[i], err);
    }
    if (exchanges) status = ts_ghosts_start(status, &p->ghosts, from, err);
    if (!status) status = run_pieces(p, false, from, to, wanted, err);
    if (exchanges) ts_ghosts_wait(&p->ghosts);
    if (exchanges && !status) status = run_pieces(p, true, from, to, wanted, err);
    if (p->pooled) status = pool(status, p, to, wanted, err);
    for (int i = 0; !status && i < local; i++)
        if (!is_direct(p, i, &y[i])) status = ts_array_initialize(&y[i], &to[i], err);
    if (dot) *dot = __builtin_complex(sums[0], sums[1]);
    return status;
}
