#include "geo/folds.h"

#include <stdlib.h>

#include "base/interrupt.h"
#include "base/memory.h"
#include "base/progress.h"
#include "comm/comm.h"
#include "geo/predict.h"
#include "geo/vecchia.h"
#include "geo/vecchia_inverse.h"
#include "linalg/cholesky.h"
#include "linalg/inverse.h"
#include "tile/blas.h"

static const char WHAT[] = "the cross-validation";

/* Folds are numbered as their first sites are, so that neighbouring folds are solved together. */
static void number_folds(ts_folds *f, const ts_model *model, const double *labels)
{
    int64_t *numbers = f->sites; /* by label, from 1 */
    for (int64_t i = 0; i < model->n; i++) {
        const int64_t label = (int64_t)labels[model->sites.rows[i]];
        if (label >= 0 && !numbers[label]) numbers[label] = ++f->count;
        f->of[i] = label < 0 ? -1 : numbers[label] - 1;
        f->starts[f->of[i] + 2] += label >= 0;
    }
    for (int64_t fold = 0; fold < f->count; fold++) {
        if (f->starts[fold + 2] > f->largest) f->largest = f->starts[fold + 2];
        f->starts[fold + 2] += f->starts[fold + 1];
    }
    for (int64_t i = 0; i < model->n; i++)
        if (f->of[i] >= 0) f->sites[f->starts[f->of[i] + 1]++] = i;
}

ts_status ts_folds_init(ts_folds *folds, const ts_model *model, const double *labels, ts_error *err)
{
    const int64_t n = model->n, entries = n * (model->trend.terms + 1);
    *folds = (ts_folds){0};
    if (!(folds->of = ts_allocate_zeroed(3 * n + 2, sizeof *folds->of, WHAT, err)) ||
        !(folds->solved = ts_allocate_zeroed(2 * entries + n, sizeof(double), WHAT, err)))
        return TS_NO_MEMORY;
    folds->sites = folds->of + n;
    folds->starts = folds->sites + n;
    folds->left = folds->solved + entries;
    folds->variances = folds->left + entries;
    number_folds(folds, model, labels);
    return TS_OK;
}

void ts_folds_release(ts_folds *folds)
{
    free(folds->of);
    free(folds->solved);
}

/* `variances` holds Q's diagonal. */
static void leave_each_out(ts_folds *f, const ts_model *model)
{
    const int64_t n = model->n;
    for (int64_t i = 0; i < n; i++) f->variances[i] = 1 / f->variances[i];
    for (int64_t j = 0; j <= model->trend.terms; j++)
        for (int64_t i = 0; i < n; i++) f->left[i + j * n] = f->solved[i + j * n] * f->variances[i];
}

static ts_status unresolved(ts_error *err)
{
    err->index = -1;
    return TS_FAIL(err, TS_NOT_POSITIVE_DEFINITE,
                   "it is too ill-conditioned to leave out such large folds; use a nugget, or more "
                   "folds");
}

static int compare_sites(const void *a, const void *b)
{
    const int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

/* Several folds at once, whose Q_FF make one block-diagonal matrix. */
static ts_status leave_batch_out(ts_folds *f, ts_exact *exact, ts_dtype dtype,
                                 const ts_selection *batch, ts_error *err)
{
    const int64_t n = exact->engine.model->n, width = exact->audit.columns;
    ts_matrix part = {0};
    ts_thin x = {0};
    double *diagonal = ts_allocate(batch->count, sizeof *diagonal, WHAT, err);
    ts_status status =
        diagonal ? ts_thin_init(&x, batch->count, width, exact->factor.order, err) : TS_NO_MEMORY;
    if ((status = ts_agree(status, err)) || !diagonal) goto done;
    for (int64_t j = 0; j < width; j++)
        for (int64_t i = 0; i < batch->count; i++)
            *ts_thin_at(&x, i, j) = f->solved[batch->rows[i] + j * n];
    if ((status = ts_factor_inverse_part(exact->graph, &exact->factor, dtype, batch, &part, err)) ||
        (status = ts_solve_thin(exact->graph, &part, false, &x, err)) ||
        (status = ts_solve_thin(exact->graph, &part, true, &x, err)) ||
        (status = ts_inverse_diagonal(exact->graph, &part, TS_F64, diagonal, err)))
        goto done;
    for (int64_t i = 0; i < batch->count; i++) {
        f->variances[batch->rows[i]] = diagonal[i];
        for (int64_t j = 0; j < width; j++) f->left[batch->rows[i] + j * n] = *ts_thin_at(&x, i, j);
    }
done:
    ts_matrix_release(&part);
    ts_thin_release(&x);
    free(diagonal);
    return status == TS_NOT_POSITIVE_DEFINITE ? unresolved(err) : status;
}

/* Replicates are independent, so a fold's sites in each are a piece that is left out by itself. */
typedef struct member {
    double replicate;
    int64_t fold, site;
} member;

static int compare_pieces(const void *first, const void *second)
{
    const member *a = first, *b = second;
    if (a->replicate != b->replicate) return a->replicate < b->replicate ? -1 : 1;
    return (a->fold > b->fold) - (a->fold < b->fold);
}

/* Takes one piece, and then more while they are few rows and need a small part of the factor. */
static int64_t batch_length(const member *members, int64_t count, const ts_matrix *l)
{
    const int64_t most_rows = ts_inverse_batch(l) / 2;
    const int64_t most_span = ts_band_end(l, 0) * l->order + most_rows;
    int64_t length = 0;
    for (int64_t i = 1; i <= count; i++) {
        if (length && (i > most_rows || members[i - 1].site - members[0].site > most_span)) break;
        if (i == count || compare_pieces(members + i - 1, members + i)) length = i;
    }
    return length;
}

static ts_status leave_batches_out(ts_folds *f, ts_exact *exact, ts_dtype dtype, ts_error *err)
{
    const ts_sites *sites = &exact->engine.model->sites;
    const int64_t all = f->starts[f->count];
    member *members = ts_allocate(all, sizeof *members, WHAT, err);
    int64_t *rows = members ? ts_allocate(all, sizeof *rows, WHAT, err) : NULL;
    ts_status status = ts_agree(rows ? TS_OK : TS_NO_MEMORY, err);
    for (int64_t i = 0; rows && i < all; i++)
        members[i] = (member){ts_replicate_at(sites, f->sites[i]), f->of[f->sites[i]], f->sites[i]};
    if (rows) qsort(members, (size_t)all, sizeof *members, compare_pieces);
    ts_progress progress;
    ts_progress_begin(&progress, NULL, (double)all);
    ts_selection batch = {0, rows, f->of};
    for (int64_t first = 0; !status && rows && first < all; first += batch.count) {
        batch.count = batch_length(members + first, all - first, &exact->factor);
        for (int64_t i = 0; i < batch.count; i++) rows[i] = members[first + i].site;
        qsort(rows, (size_t)batch.count, sizeof *rows, compare_sites);
        progress.nested = (double)batch.count;
        status = leave_batch_out(f, exact, dtype, &batch, err);
    }
    ts_progress_end(&progress);
    free(members);
    free(rows);
    return status;
}

static ts_status leave_out_by_tiles(ts_folds *f, ts_exact *exact, ts_error *err)
{
    const ts_model *model = exact->engine.model;
    for (int64_t j = 0; j < exact->audit.columns; j++)
        for (int64_t i = 0; i < model->n; i++)
            f->solved[i + j * model->n] = *ts_thin_at(&exact->audit.solution, i, j);
    const ts_dtype dtype = exact->engine.report.shares.storage[TS_F64] < 0.5 ? TS_F32 : TS_F64;
    if (f->largest > 1) return leave_batches_out(f, exact, dtype, err);
    const ts_status status =
        ts_inverse_diagonal(exact->graph, &exact->factor, dtype, f->variances, err);
    if (!status) leave_each_out(f, model);
    return status;
}

typedef struct sparse_inverse {
    ts_chain chain;
    ts_occurrences occurrences;
    int64_t *positions; /* of each site within its fold */
} sparse_inverse;

static void gather_fold(const ts_folds *f, const sparse_inverse *q, int64_t fold,
                        const ts_block *out)
{
    const ts_tier *tier = ts_inverse_sets(&q->chain);
    for (int64_t j = 0; j < out->columns; j++) {
        const int64_t *starts = q->occurrences.starts + f->sites[f->starts[fold] + j];
        double *column = ts_block_at(out, 0, j);
        for (int64_t at = starts[0]; at < starts[1]; at++) {
            const int64_t entry = q->occurrences.entries[at], set = entry - entry % tier->sets.size;
            for (int64_t i = set; i < set + tier->sets.size; i++) {
                const int32_t site = tier->members[i];
                if (site >= 0 && f->of[site] == fold)
                    column[q->positions[site]] += tier->weights[entry] * tier->weights[i];
            }
        }
    }
}

/* With Q_FF = R R^T, its inverse is V^T V, where V = R^-1. */
static ts_status leave_fold_out(ts_folds *f, const ts_model *model, const sparse_inverse *q,
                                int64_t fold, ts_error *err)
{
    enum { STRIP = 192 };
    const int64_t size = f->starts[fold + 1] - f->starts[fold], width = model->trend.terms + 1;
    const int64_t *sites = f->sites + f->starts[fold], n = model->n, strip = ts_min(STRIP, size);
    double *room = ts_allocate_zeroed(size * (size + width + strip), sizeof *room, WHAT, err);
    if (!room) return TS_NO_MEMORY;
    const ts_block r = {room, size, size, size, TS_F64};
    const ts_block x = {ts_block_at(&r, 0, size), size, width, size, TS_F64};
    gather_fold(f, q, fold, &r);
    if (ts_potrf(&r) >= 0) {
        free(room);
        return unresolved(err);
    }
    for (int64_t j = 0; j < width; j++)
        for (int64_t i = 0; i < size; i++)
            *(double *)ts_block_at(&x, i, j) = f->solved[sites[i] + j * n];
    ts_trsm((ts_triangle){.op = TS_PLAIN}, 1, &r, &x);
    ts_trsm((ts_triangle){.op = TS_TRANSPOSE}, 1, &r, &x);
    for (int64_t j = 0; j < width; j++)
        for (int64_t i = 0; i < size; i++)
            f->left[sites[i] + j * n] = *(const double *)ts_block_at(&x, i, j);
    for (int64_t first = 0; first < size; first += strip) {
        const int64_t rest = size - first;
        const ts_block corner = ts_block_part(&r, first, first, rest, rest);
        const ts_block v = {ts_block_at(&x, 0, width), rest, ts_min(strip, rest), rest, TS_F64};
        ts_block_set(TS_WHOLE, 0, 1, &v);
        ts_trsm((ts_triangle){.op = TS_PLAIN}, 1, &corner, &v);
        for (int64_t j = 0; j < v.columns; j++) {
            const double *column = ts_block_at(&v, 0, j);
            double sum = 0;
#pragma omp simd reduction(+ : sum)
            for (int64_t i = 0; i < rest; i++) sum += column[i] * column[i];
            f->variances[sites[first + j]] = sum;
        }
    }
    free(room);
    return TS_OK;
}

static ts_status leave_own_folds_out(ts_folds *f, const ts_model *model, sparse_inverse *q,
                                     ts_error *err)
{
    ts_status status = ts_find_occurrences(ts_inverse_sets(&q->chain), &q->occurrences, err);
    if (status) return status;
    if (!(q->positions = ts_allocate(model->n, sizeof *q->positions, WHAT, err)))
        return TS_NO_MEMORY;
    for (int64_t i = 0; i < f->starts[f->count]; i++)
        q->positions[f->sites[i]] = i - f->starts[f->of[f->sites[i]]];
    const int rank = ts_rank(), ranks = ts_rank_count();
#pragma omp parallel for schedule(guided)
    for (int64_t fold = rank; fold < f->count; fold += ranks) {
        ts_error own;
        const ts_status outcome =
            ts_interrupted() ? TS_OK : leave_fold_out(f, model, q, fold, &own);
        if (!outcome) continue;
#pragma omp critical(ts_fold_failure)
        status = outcome, *err = own;
    }
    return status ? status : ts_poll_interrupt(err);
}

static ts_status leave_out_by_vecchia(ts_folds *f, const ts_engine *engine, ts_error *err)
{
    const ts_model *model = engine->model;
    sparse_inverse q = {0};
    ts_status status = ts_vecchia_invert(engine, &q.chain, f->solved, err);
    if (!status && f->largest == 1) {
        const ts_tier *tier = ts_inverse_sets(&q.chain);
        for (int64_t i = 0; i < model->n * tier->sets.size; i++)
            if (tier->members[i] >= 0)
                f->variances[tier->members[i]] += tier->weights[i] * tier->weights[i];
        leave_each_out(f, model);
    } else if (!status && !(status = ts_agree(leave_own_folds_out(f, model, &q, err), err))) {
        ts_allreduce(f->left, model->n * (model->trend.terms + 2), TS_F64, TS_BY_SUM);
    }
    ts_chain_release(&q.chain);
    free(q.occurrences.starts);
    free(q.occurrences.entries);
    free(q.positions);
    return status;
}

ts_status ts_folds_leave_out(ts_folds *folds, ts_engine *engine, const ts_shape *shape,
                             ts_error *err)
{
    ts_progress progress;
    ts_progress_begin(&progress, "cross-validation", 3);
    progress.nested = 1;
    ts_status status;
    if (engine->kind == &ts_vecchia_engine) {
        status = ts_agree(ts_field_set(&engine->field, engine->model, shape, NULL, err), err);
        if (!status) status = leave_out_by_vecchia(folds, engine, err);
        engine->report = ts_vecchia_report(0);
    } else {
        status = ts_exact_solve((ts_exact *)engine, shape, true, err);
        progress.nested = 2;
        if (!status) status = leave_out_by_tiles(folds, (ts_exact *)engine, err);
    }
    ts_progress_end(&progress);
    return status;
}
