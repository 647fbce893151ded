/* Sweep s clears column s, or row s. Its step j makes a reflector for the indices from
 * s + 1 + j * width, which leaves a bulge for the next step, and needs step j + 1 of sweep s - 1.
 *
 * The reflectors of step j of a run of successive sweeps are kept together as I - Y V^H. */
#include "linalg/band.h"

#include <omp.h>
#include <stdlib.h>
#include <string.h>

#include "base/interrupt.h"
#include "base/memory.h"
#include "base/spin.h"
#include "base/threads.h"

enum {
    LONGEST_RUN = 12,
    RUNS_IN_CACHE = 6,
    MOST_TOGETHER = 12, /* sweeps that one thread takes down the band side by side */
    SLAB_BYTES = 512,   /* of a column of the vectors that are restored together */
    STEPS_A_THREAD = 3
};

static int64_t steps_of(const ts_band *band, int64_t sweep)
{
    return (band->entries.rows - 1 - sweep + band->width - 1) / band->width;
}

static ts_block run_shape(const ts_band *band)
{
    const int64_t rows = ts_min(band->width + band->run - 1, band->entries.rows);
    return (ts_block){NULL, rows, ts_min(band->run, rows), rows, band->entries.dtype};
}

/* V, or Y. */
static ts_block run_block(const ts_band *band, ts_side side, int64_t run, int64_t step, bool y)
{
    ts_block block = run_shape(band);
    block.data = band->runs[side] +
                 (size_t)(2 * (band->runs_before[run] + step) + y) * ts_block_bytes(&block);
    block.rows =
        ts_min(block.rows, band->entries.rows - (run * band->run + 1 + step * band->width));
    block.columns = ts_min(band->run, block.rows);
    return block;
}

ts_status ts_band_init(ts_band *band, int64_t n, int64_t width, ts_dtype dtype, bool hermitian,
                       bool vectors, ts_error *err)
{
    width = ts_min(width, n);
    *band = (ts_band){ts_padded_block(ts_min(3 * width, n), n, dtype), width,
                      LONGEST_RUN >> ts_is_complex(dtype), .hermitian = hermitian};
    band->entries.rows = n;
    const int64_t count = n * (band->entries.leading + 1);
    if (!(band->entries.data = ts_stage_room(count + 2 * n, dtype, &band->holders[2], err)))
        return TS_NO_MEMORY;
    memset(band->entries.data, 0, (size_t)(count + 2 * n) * ts_dtype_size(dtype));
    if (width == n && !hermitian)
        band->first = (ts_block){ts_block_at(&band->entries, count, 0), n, 1, n, dtype};
    if (!vectors) return TS_OK;
    const int64_t runs = (n - 1 + band->run - 1) / band->run;
    int64_t *before = band->runs_before = ts_stage_room(runs + 1, TS_I64, &band->holders[3], err);
    if (!before) return TS_NO_MEMORY;
    before[0] = 0;
    for (int64_t run = 0; run < runs; run++)
        before[run + 1] = before[run] + steps_of(band, run * band->run);
    const ts_block shape = run_shape(band);
    for (int side = 0; side < 2 - hermitian; side++) {
        band->runs[side] = ts_stage_room(2 * before[runs] * shape.leading * shape.columns, dtype,
                                         &band->holders[side], err);
        if (!band->runs[side]) return TS_NO_MEMORY;
    }
    return TS_OK;
}

void ts_band_release(ts_band *band)
{
    for (int i = 0; i < 4; i++) ts_array_release(&band->holders[i]);
    *band = (ts_band){0};
}

typedef struct on_tiles {
    const ts_band *band;
    const ts_matrix *matrix;
    ts_side side;
    ts_use *uses;
} on_tiles;

/* It writes no handle, so it runs on every rank. No two of these write the same entries. */
static ts_status copy_into_band(const ts_task *task, ts_worker *worker, ts_error *err)
{
    (void)worker, (void)err;
    const ts_block *band = task->context;
    ts_block tile = *ts_task_block(task, 0);
    tile.rows = ts_min(tile.rows, band->rows - task->row);
    const ts_block part = ts_block_part(band, task->row, task->column, tile.rows, tile.columns);
    ts_block_copy(TS_PLAIN, &tile, &part);
    return TS_OK;
}

static void gather_loop(ts_graph *graph, void *context)
{
    const on_tiles *o = context;
    const ts_matrix *a = o->matrix;
    for (int64_t half = 0; half < 2 * a->tile_columns - 1; half++) {
        const int64_t i = (half + o->band->hermitian) / 2, j = half - i;
        ts_submit(graph, (ts_task){copy_into_band, 0, &o->band->entries, i * a->order, j * a->order,
                                   TS_USES(ts_read(a, i, j)), .kind = "gather"});
    }
}

ts_status ts_band_gather(const ts_tiling *tiling, const ts_band *band, const ts_matrix *a,
                         ts_error *err)
{
    return ts_dense_run(tiling, gather_loop, &(on_tiles){band, .matrix = a}, err);
}

/* One thread's part in the chase. */
typedef struct chaser {
    const ts_band *band;
    const ts_reflect_kernels *kernels;
    ts_reflector carried[MOST_TOGETHER], right;
    char *work;
} chaser;

static void keep(const chaser *c, ts_side side, int64_t sweep, int64_t step, int64_t length,
                 const ts_reflector *h)
{
    if (!c->band->runs[side]) return;
    ts_block v = run_block(c->band, side, sweep / c->band->run, step, false);
    ts_block y = run_block(c->band, side, sweep / c->band->run, step, true);
    const int64_t column = sweep % c->band->run;
    const size_t size = ts_dtype_size(v.dtype);
    memset(ts_block_at(&v, 0, column), 0, (size_t)v.rows * size);
    memcpy(ts_block_at(&v, column, column), h->v, (size_t)length * size);
    v.columns = y.columns = column + 1;
    c->kernels->extend(&v, &y, h, c->work);
}

/* `left` is the sweep's last reflector from the left, and becomes this step's. */
static void take_step(chaser *c, int64_t sweep, int64_t step, ts_reflector *left)
{
    const ts_block *b = &c->band->entries;
    const int64_t width = c->band->width, first = sweep + 1 + step * width;
    const int64_t length = ts_min(width, b->rows - first), earlier = step ? width : 1;
    const ts_block diagonal = ts_block_part(b, first, first, length, length);
    if (step == 0) left->tau = 0;
    if (c->band->hermitian) {
        const ts_block below = ts_block_part(b, first, first - earlier, length, earlier);
        c->kernels->chase(&below, false, left, left, c->work);
        c->kernels->both_sides(&diagonal, left, c->work);
    } else {
        const ts_block above = ts_block_part(b, first - earlier, first, earlier, length);
        c->kernels->chase(&above, true, left, &c->right, c->work);
        c->kernels->chase(&diagonal, false, &c->right, left, c->work);
        keep(c, TS_RIGHT, sweep, step, length, &c->right);
    }
    keep(c, TS_LEFT, sweep, step, length, left);
}

/* How many steps the last sweep of a party has taken. */
typedef struct progress {
    _Alignas(TS_ALIGNMENT) _Atomic int64_t steps;
} progress;

/* A party's sweeps follow one step behind each other, so they find the band in the cache. */
static void chase_party(chaser *c, int64_t first, int64_t count, const progress *ahead,
                        progress *own)
{
    for (int64_t time = 0; time < steps_of(c->band, first) + count - 1; time++) {
        for (int turns = 0; ahead && ahead->steps < time + 2;) ts_spin(&turns);
        for (int64_t i = 0; i < count && i <= time; i++)
            if (time - i < steps_of(c->band, first + i))
                take_step(c, first + i, time - i, &c->carried[i]);
        atomic_store_explicit(&own->steps, time + 2 - count, memory_order_release);
    }
    atomic_store_explicit(&own->steps, INT64_MAX, memory_order_release);
}

typedef struct chase {
    const ts_band *band;
    int64_t together, parties;
    _Atomic int64_t next;
    progress *done;
    char *room;
    size_t vector_bytes;
} chase;

static size_t room_of_thread(const chase *all)
{
    return (size_t)(all->together + 1 + 4) * all->vector_bytes;
}

static void take_part(chase *all, int thread)
{
    char *room = all->room + (size_t)thread * room_of_thread(all);
    chaser c = {all->band, ts_reflect_kernels_for(all->band->entries.dtype), .right = {.v = room}};
    for (int64_t i = 0; i < all->together; i++) c.carried[i].v = room += all->vector_bytes;
    c.work = room + all->vector_bytes;
    for (int64_t party; !ts_interrupted() && (party = all->next++) < all->parties;) {
        const int64_t first = party * all->together;
        chase_party(&c, first, ts_min(all->together, all->band->entries.rows - 1 - first),
                    party ? &all->done[party - 1] : NULL, &all->done[party]);
    }
}

static ts_block first_y(const ts_band *band)
{
    return ts_block_part(&band->first, 0, 1, band->first.rows, 1);
}

static void clear_first_column(const ts_band *band, void *work)
{
    const ts_reflect_kernels *kernels = ts_reflect_kernels_for(band->entries.dtype);
    const ts_block y = first_y(band);
    ts_reflector h = {band->first.data, 0};
    kernels->chase(&band->entries, false, &h, &h, work);
    kernels->extend(&band->first, &y, &h, work);
}

ts_status ts_band_chase(const ts_band *band, ts_error *err)
{
    const int64_t steps = steps_of(band, 0), sweeps = band->entries.rows - 1;
    const int threads = (int)ts_min(ts_thread_count(), 1 + steps / (2 * STEPS_A_THREAD));
    chase all = {band, .together = steps == 1 ? MOST_TOGETHER
                                              : ts_min(MOST_TOGETHER,
                                                       1 + steps / (STEPS_A_THREAD * threads))};
    all.parties = (sweeps + all.together - 1) / all.together;
    all.vector_bytes = (size_t)ts_round_up(
        band->width * (int64_t)ts_dtype_size(band->entries.dtype), TS_ALIGNMENT);
    const size_t bytes =
        (size_t)all.parties * sizeof *all.done + (size_t)threads * room_of_thread(&all);
    ts_array holder;
    if (!(all.done = ts_stage_room((int64_t)bytes, TS_U8, &holder, err))) return TS_NO_MEMORY;
    memset(all.done, 0, bytes);
    all.room = (char *)(all.done + all.parties);
    if (band->first.data) clear_first_column(band, all.room);
    if (threads == 1) {
        take_part(&all, 0);
    } else {
#pragma omp parallel num_threads(ts_thread_count())
        if (omp_get_thread_num() < threads) take_part(&all, omp_get_thread_num());
    }
    ts_array_release(&holder);
    return all.next < all.parties ? TS_FAIL(err, TS_INTERRUPTED, "interrupted") : TS_OK;
}

/* Later sweeps act first, and within a run, earlier steps. A step of a later run never overlaps an
 * earlier step of an earlier one, so several runs go down the vectors side by side. */
static void restore_slab(const ts_band *band, ts_side side, const ts_block *z)
{
    const ts_reflect_kernels *kernels = ts_reflect_kernels_for(z->dtype);
    _Alignas(TS_ALIGNMENT) char room[SLAB_BYTES * LONGEST_RUN];
    ts_block w = {room, z->rows, band->run, SLAB_BYTES / (int64_t)ts_dtype_size(z->dtype),
                  z->dtype};
    for (int64_t end = (z->columns - 1 + band->run - 1) / band->run; end > 0;
         end -= RUNS_IN_CACHE) {
        const int64_t first = end > RUNS_IN_CACHE ? end - RUNS_IN_CACHE : 0;
        for (int64_t step = 0; step < steps_of(band, first * band->run); step++)
            for (int64_t run = end - 1; run >= first; run--) {
                if (step >= steps_of(band, run * band->run)) continue;
                const ts_block v = run_block(band, side, run, step, false);
                const ts_block y = run_block(band, side, run, step, true);
                const ts_block part =
                    ts_block_part(z, 0, run * band->run + 1 + step * band->width, z->rows, v.rows);
                const int64_t next_run = run > first ? run - 1 : end - 1;
                const int64_t next_step =
                    ts_min(step + (run == first), steps_of(band, next_run * band->run) - 1);
                const ts_block next_v = run_block(band, side, next_run, next_step, false);
                w.columns = v.columns;
                kernels->product(&w, TS_GETS, &part, &v, false, (ts_upcoming){{&y, NULL}});
                kernels->product(&part, TS_LOSES, &w, &y, true, (ts_upcoming){{&next_v, NULL}});
            }
    }
    if (side == TS_RIGHT || !band->first.data) return;
    const ts_block y = first_y(band);
    w.columns = 1;
    kernels->product(&w, TS_GETS, z, &band->first, false, (ts_upcoming){0});
    kernels->product(z, TS_LOSES, &w, &y, true, (ts_upcoming){0});
}

void ts_band_restore(const ts_band *band, ts_side side, const ts_block *z)
{
    const int64_t height = SLAB_BYTES / (int64_t)ts_dtype_size(z->dtype);
    for (int64_t row = 0; row < z->rows; row += height) {
        const ts_block slab = ts_block_part(z, row, 0, ts_min(height, z->rows - row), z->columns);
        restore_slab(band, side, &slab);
    }
}

static void exchange_line(const ts_task *task, const ts_block *line, bool into_line)
{
    const on_tiles *o = task->context;
    for (int i = 0; i < task->use_count; i++) {
        const int64_t first = i * o->matrix->order,
                      count = ts_min(o->matrix->order, line->columns - first);
        const ts_block part = ts_block_part(line, 0, first, line->rows, count);
        ts_block tile = *ts_task_block(task, i);
        *(o->side == TS_LEFT ? &tile.rows : &tile.columns) = count;
        ts_block_copy(o->side == TS_LEFT ? TS_ADJOINT : TS_PLAIN, into_line ? &tile : &part,
                      into_line ? &part : &tile);
    }
}

static ts_status restore_line(const ts_task *task, ts_worker *worker, ts_error *err)
{
    const on_tiles *o = task->context;
    const ts_block *tile = ts_task_block(task, 0);
    ts_block line = ts_padded_block(o->side == TS_LEFT ? tile->columns : tile->rows,
                                    o->band->entries.rows, tile->dtype);
    if (!(line.data = ts_scratch(worker, ts_block_bytes(&line), err))) return TS_NO_MEMORY;
    exchange_line(task, &line, true);
    ts_band_restore(o->band, o->side, &line);
    exchange_line(task, &line, false);
    return TS_OK;
}

/* The owners of a line's tiles take turns to run its task. */
static void restore_loop(ts_graph *graph, void *context)
{
    const on_tiles *o = context;
    const ts_matrix *z = o->matrix;
    const int64_t tiles = (o->band->entries.rows + z->order - 1) / z->order;
    const bool left = o->side == TS_LEFT;
    for (int64_t line = 0; line < tiles; line++) {
        for (int64_t i = 0; i < tiles; i++)
            o->uses[i] = left ? ts_modify(z, i, line) : ts_modify(z, line, i);
        const int64_t turn = line / (left ? z->grid.columns : z->grid.rows);
        ts_submit(graph, (ts_task){restore_line, .context = o, .use_count = (int)tiles, o->uses,
                                   .kind = "restore", .home = o->uses[turn].home});
    }
}

ts_status ts_band_restore_tiles(const ts_tiling *tiling, const ts_band *band, ts_side side,
                                const ts_matrix *z, ts_error *err)
{
    ts_use *uses = ts_allocate(z->tile_rows, sizeof *uses, "the vectors", err);
    ts_status status = ts_dense_agree(tiling, uses ? TS_OK : TS_NO_MEMORY, err);
    if (!status) status = ts_dense_run(tiling, restore_loop, &(on_tiles){band, z, side, uses}, err);
    free(uses);
    return status;
}
