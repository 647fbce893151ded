#include "geo/vecchia_sets.h"

#include <omp.h>
#include <stdlib.h>
#include <string.h>

#include "base/interrupt.h"
#include "base/memory.h"
#include "base/progress.h"
#include "base/threads.h"
#include "comm/comm.h"
#include "tile/kernels.h"

enum { USUAL_CHUNKS = 512, LEAST_CHUNK = 2 * TS_THIN };

static int64_t chunks_in(const ts_sets *sets, int64_t count)
{
    return (count + sets->chunk - 1) / sets->chunk;
}

ts_sets ts_share_sets(int64_t count, int64_t size)
{
    const int64_t ranks = ts_rank_count(), most = ranks > USUAL_CHUNKS ? ranks : USUAL_CHUNKS;
    ts_sets sets = {count, size, .chunk = ts_round_up(count / most + 1, LEAST_CHUNK)};
    const int64_t chunks = chunks_in(&sets, count);
    sets.first = ts_min(chunks * ts_rank() / ranks * sets.chunk, count);
    sets.end = ts_min(chunks * (ts_rank() + 1) / ranks * sets.chunk, count);
    return sets;
}

ts_status ts_find_sets(const ts_sets *sets, int64_t room, ts_set_finder *find, const void *context,
                       ts_error *err)
{
    const int threads = ts_thread_count();
    room = ts_round_up(room, TS_ALIGNMENT);
    ts_neighbour *lists = ts_allocate(threads * room, sizeof *lists, "the neighbours", err);
    if (!lists) return TS_NO_MEMORY;
#pragma omp parallel for schedule(dynamic, 32) num_threads(threads)
    for (int64_t set = sets->first; set < sets->end; set++) {
        if (ts_interrupted()) continue;
        ts_nearest nearest = {lists + omp_get_thread_num() * room, (int)sets->size - 1, 0};
        int32_t *last = sets->members + (set - sets->first + 1) * sets->size - 1;
        *last = find(context, set, &nearest);
        for (int k = 0; k < nearest.wanted; k++)
            last[-1 - k] = k < nearest.found ? nearest.list[k].site : -1;
    }
    free(lists);
    return ts_poll_interrupt(err);
}

ts_conditioning ts_conditioning_for(int64_t size, int64_t columns, int64_t changes)
{
    ts_conditioning c = {size, columns, changes, .entries = size * (size + 1) / 2,
                         .terms = 1 + columns * (columns + 1) / 2};
    c.values = (changes + 1) * c.entries;
    c.share = c.values + columns * size;
    c.weights = c.share + 1;
    c.scratch = c.weights + size;
    c.sums = c.scratch + (changes + 1) * size + 2 * columns;
    c.information = (changes + 1) * c.terms;
    c.precisions = c.information + changes * (changes + 1) / 2;
    c.cells = c.sums + c.precisions + 2;
    return c;
}

/* TS_THIN sets, of which the first `count` are wanted and the rest repeat one. */
typedef struct batch {
    const int32_t *sets[TS_THIN];
    int64_t count;
    const double *shares; /* NULL for ones */
    double *work;
} batch;

static double *cell_at(const batch *b, int64_t cell)
{
    return b->work + cell * TS_THIN;
}

/* A changed matrix has weights of its own. With the sets' weights instead, the columns stay. */
static void reweigh(const ts_pass *pass, const batch *b, int64_t change)
{
    const double *own = pass->fields[0]->sites.points.weights;
    const double *changed = pass->fields[change]->sites.points.weights;
    double *ratios = cell_at(b, pass->layout.weights);
    double *entry = cell_at(b, change * pass->layout.entries);
    for (int64_t i = 0; i < pass->layout.size; i++) {
        for (int lane = 0; lane < TS_THIN; lane++)
            ratios[i * TS_THIN + lane] = own[b->sets[lane][i]] / changed[b->sets[lane][i]];
        for (int64_t j = 0; j <= i; j++, entry += TS_THIN)
            for (int lane = 0; lane < TS_THIN; lane++)
                entry[lane] *= ratios[i * TS_THIN + lane] * ratios[j * TS_THIN + lane];
    }
}

static ts_status factor_batch(const ts_pass *pass, const batch *b, ts_error *err)
{
    const ts_conditioning *c = &pass->layout;
    for (int64_t k = c->changes; k >= 0; k--) {
        const ts_status status =
            ts_field_sets(pass->fields[k], b->sets, (int)c->size, cell_at(b, k * c->entries), err);
        if (status) return status;
        if (k && pass->fields[0]->sites.points.weights) reweigh(pass, b, k);
    }
    for (int lane = 0; lane < TS_THIN; lane++) {
        const int32_t *set = b->sets[lane];
        cell_at(b, c->share)[lane] = lane >= b->count ? 0 : b->shares ? b->shares[lane] : 1;
        for (int64_t i = 0; pass->diagonal && i < c->size; i++)
            if (set[i] >= 0) cell_at(b, i * (i + 3) / 2)[lane] = pass->diagonal[set[i]];
        for (int64_t j = 0; j < c->columns; j++)
            for (int64_t i = 0; i < c->size; i++)
                cell_at(b, c->values + j * c->size + i)[lane] =
                    pass->fields[0]->columns[j * pass->site_count + set[i]];
    }
    ts_kernels()->factor_sets(c->size, b->work);
    return TS_OK;
}

static ts_status add_head(const ts_pass *pass, batch *b, ts_error *err)
{
    b->count = 1;
    for (int lane = 0; lane < TS_THIN; lane++) b->sets[lane] = pass->head;
    ts_status status = factor_batch(pass, b, err);
    for (int64_t size = 1; !status && size <= pass->layout.size; size++) {
        ts_kernels()->condition(&pass->layout, b->work, size);
        status = ts_poll_interrupt(err);
    }
    return status;
}

static ts_status add_chunk(const ts_pass *pass, int64_t chunk, batch *b, ts_error *err)
{
    const ts_sets *sets = pass->sets;
    const int64_t size = sets->size;
    const int64_t end = ts_min((chunk + 1) * sets->chunk, sets->end);
    for (int64_t first = chunk * sets->chunk; first < end; first += TS_THIN) {
        const int64_t own = first - sets->first;
        b->count = ts_min(TS_THIN, end - first);
        b->shares = sets->shares ? sets->shares + first : NULL;
        for (int lane = 0; lane < TS_THIN; lane++)
            b->sets[lane] = sets->members + (own + ts_min(lane, b->count - 1)) * size;
        ts_status status;
        if ((status = ts_poll_interrupt(err)) || (status = factor_batch(pass, b, err)))
            return status;
        ts_kernels()->condition(&pass->layout, b->work, size);
        for (int64_t lane = 0; pass->weights && lane < b->count; lane++)
            for (int64_t i = 0; i < size; i++)
                pass->weights[(own + lane) * size + i] = cell_at(b, pass->layout.weights + i)[lane];
    }
    return TS_OK;
}

/* Chunk -1 is the head. */
static ts_status sum_chunk(const ts_pass *pass, int64_t chunk, double *work, double *sums,
                           ts_error *err)
{
    const ts_conditioning *c = &pass->layout;
    batch b = {.work = work};
    memset(cell_at(&b, c->sums), 0, (size_t)(c->cells - c->sums) * TS_THIN * sizeof *work);
    const ts_status status = chunk < 0 ? add_head(pass, &b, err) : add_chunk(pass, chunk, &b, err);
    for (int64_t i = 0; i < c->cells - c->sums; i++)
        for (int lane = 0; lane < TS_THIN; lane++) sums[i] += cell_at(&b, c->sums + i)[lane];
    return status;
}

/* Chunk k's sums go to row k + 1. */
static ts_status sum_chunks(const ts_pass *pass, int64_t first, int64_t end, double *rows,
                            ts_error *err)
{
    const int64_t head = pass->head && ts_rank() == 0, jobs = head + end - first;
    const int64_t width = pass->layout.cells - pass->layout.sums;
    const int threads = (int)ts_min(ts_thread_count(), jobs);
    if (!threads) return TS_OK;
    double *work = ts_allocate(pass->layout.cells, (size_t)threads * TS_THIN * sizeof *work,
                               "conditioning on so many neighbours", err);
    if (!work) return TS_NO_MEMORY;
    ts_progress progress;
    ts_progress_begin(&progress, NULL, (double)jobs);
    ts_status status = TS_OK;
    int64_t failed = end;
#pragma omp parallel for schedule(dynamic) num_threads(threads)
    for (int64_t job = 0; job < jobs; job++) {
        const int64_t chunk = job < head ? -1 : first + job - head, thread = omp_get_thread_num();
        ts_error own;
        const ts_status outcome =
            sum_chunk(pass, chunk, work + thread * pass->layout.cells * TS_THIN,
                      rows + (chunk + 1) * width, &own);
        if (thread == 0) ts_progress_reach(&progress, (double)job);
        if (!outcome) continue;
#pragma omp critical(ts_vecchia_failure)
        if (chunk < failed) failed = chunk, status = outcome, *err = own;
    }
    ts_progress_end(&progress);
    free(work);
    return status;
}

ts_status ts_run_pass(const ts_pass *pass, double *sums, ts_error *err)
{
    const ts_sets *sets = pass->sets;
    const int64_t width = pass->layout.cells - pass->layout.sums;
    const int64_t first = chunks_in(sets, sets->first), end = chunks_in(sets, sets->end);
    const int64_t count = chunks_in(sets, sets->count) + 1;
    double *rows = ts_allocate_zeroed(count * width, sizeof *rows, "the likelihood's sums", err);
    ts_status status = rows ? TS_OK : TS_NO_MEMORY;
    bool done = false;
    if (!status && !pass->on_cpu && first < end)
        status = ts_run_pass_on_devices(pass, rows + (first + 1) * width, &done, err);
    if (!status) status = sum_chunks(pass, first, done ? first : end, rows, err);
    if (!(status = ts_agree(status, err)) && rows) {
        ts_allreduce(rows, count * width, TS_F64, TS_BY_SUM);
        for (int64_t i = 0; i < width; i++) {
            long double sum = 0;
            for (int64_t row = 0; row < count; row++) sum += rows[row * width + i];
            sums[i] = (double)sum;
        }
    }
    free(rows);
    return status;
}

ts_status ts_not_conditionable(ts_error *err)
{
    err->index = -1;
    return TS_FAIL(err, TS_NOT_POSITIVE_DEFINITE,
                   "to f64's precision, a site's neighbours determine the field there; use a "
                   "nugget, a shorter range or a lower smoothness");
}
