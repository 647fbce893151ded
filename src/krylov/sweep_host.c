/* Sweeps on the CPU. A piece is cut into parts that depend on its shape alone; each has sums of its
 * own, which are added in order. */
#include <omp.h>
#include <string.h>

#include "array/expression.h"
#include "array/split_store.h"
#include "base/threads.h"
#include "krylov/space_private.h"
#include "tile/kernels.h"

/* In elements. The steps of a sweep take turns on a block, which stays in the first-level cache.
 * A backward sweep takes stretches forwards, for the prefetcher. */
enum { BLOCK = 2048, LEAST_PART = 1024, STRETCH = 32768, LEAST_PER_THREAD = 4096 };
enum { MOST_PARTS = 512 };

typedef struct bound_step {
    ts_pass_kernel *kernel;
    ts_pass_operands operands;
    int sums;
} bound_step;

typedef struct host_sweep {
    const ts_runs *runs;
    int64_t part, block, parts;
    int count, sums;
    bool backwards;
    ts_pair *partials;
    bound_step steps[TS_MOST_STEPS];
} host_sweep;

static ts_pass_kernels *chosen_passes(void)
{
    static ts_pass_kernels *chosen;
    if (chosen) return chosen;
    chosen = &ts_passes_baseline;
#ifdef __x86_64__
    if (ts_kernels() != &ts_kernels_baseline)
        chosen = ts_kernels() == &ts_kernels_avx2 ? &ts_passes_avx2 : &ts_passes_avx512;
#endif
    return chosen;
}

/* At least `size` elements: whole runs if they are short, else whole cache lines. */
static int64_t round_up(const ts_runs *runs, int64_t size)
{
    const int64_t unit = runs->extents[0] > 0 && runs->extents[0] <= size ? runs->extents[0] : 64;
    return (size + unit - 1) / unit * unit;
}

static int64_t part_size(const ts_runs *runs)
{
    const int64_t even = (runs->count + MOST_PARTS - 1) / MOST_PARTS;
    return round_up(runs, even > LEAST_PART ? even : LEAST_PART);
}

int64_t ts_host_partials(const ts_runs *runs)
{
    return (runs->count / part_size(runs) + 1) * TS_SCALARS;
}

/* The largest rectangle that starts at a position and holds at most `room` elements. */
static ts_rectangle rectangle_at(const ts_runs *runs, int64_t position, int64_t room)
{
    if (runs->axes == 1) return (ts_rectangle){position, room, 1, 0};
    const int64_t length = runs->extents[0], along = position % length;
    const int64_t first = ts_run_offset(runs, position);
    if (along || room < length) return (ts_rectangle){first, ts_min(length - along, room), 1, 0};
    const int64_t rows_left = runs->extents[1] - position / length % runs->extents[1];
    return (ts_rectangle){first, length, ts_min(rows_left, room / length), runs->strides[1]};
}

static void run_part(const host_sweep *sweep, int64_t part)
{
    ts_pair sums[TS_SCALARS];
    memset(sums, 0, (size_t)sweep->sums * sizeof *sums);
    const int64_t end = ts_min((part + 1) * sweep->part, sweep->runs->count);
    for (int64_t at = part * sweep->part; at < end;) {
        const ts_rectangle r = rectangle_at(sweep->runs, at, ts_min(sweep->block, end - at));
        ts_pair *next = sums;
        for (const bound_step *s = sweep->steps; s < sweep->steps + sweep->count; s++) {
            s->kernel(&s->operands, &r, s->sums ? next : NULL);
            next += s->sums;
        }
        at += r.length * r.rows;
    }
    memcpy(sweep->partials + part * sweep->sums, sums, (size_t)sweep->sums * sizeof *sums);
}

static void run_share(const host_sweep *sweep, int thread, int threads)
{
    const int64_t begin = sweep->parts * thread / threads;
    const int64_t stretch = sweep->backwards ? STRETCH / sweep->part + 1 : sweep->parts;
    for (int64_t end = sweep->parts * (thread + 1) / threads; end > begin; end -= stretch)
        for (int64_t part = end - ts_min(stretch, end - begin); part < end; part++)
            run_part(sweep, part);
}

static ts_status address_of(const ts_vector *v, ts_access access, char **out, ts_error *err)
{
    const ts_split_store *store = v->split.store;
    const ts_array *memory = store ? store->pieces : &v->array;
    const ts_status status = ts_array_prepare(memory, access, err);
    if (status) return status;
    *out = ts_array_acquire(memory, access);
    for (int axis = 0; store && axis < memory->rank; axis++) {
        const int64_t padding = axis == memory->rank - 1 ? store->depth : store->form.halo[axis];
        *out += padding * memory->strides[axis] * (int64_t)ts_dtype_size(memory->dtype);
    }
    return TS_OK;
}

static ts_status bind_step(const ts_space *space, const ts_step *step, bound_step *out,
                           ts_error *err)
{
    out->kernel = (*chosen_passes())[step->pass][ts_vector_whole(step->vectors[0])->dtype];
    out->sums = ts_step_sums(step);
    for (int k = 0; k < ts_facts_of_passes[step->pass].vectors; k++) {
        const ts_status status =
            address_of(step->vectors[k], ts_step_access(step, k), &out->operands.vectors[k], err);
        if (status) return status;
        out->operands.factors[k] = ts_factor_value(step->factors[k], space->scalars);
    }
    return TS_OK;
}

ts_status ts_sweep_on_host(ts_space *space, const ts_sweep_work *work, ts_error *err)
{
    host_sweep sweep; /* too large to clear for every small sweep */
    sweep.runs = &space->pieces[0].runs;
    sweep.part = part_size(sweep.runs);
    sweep.block = work->count > 1 ? round_up(sweep.runs, BLOCK) : sweep.part;
    sweep.parts = (sweep.runs->count + sweep.part - 1) / sweep.part;
    sweep.count = work->count;
    sweep.sums = work->sums;
    sweep.partials = space->partials;
    sweep.backwards = space->backwards;
    space->backwards = !space->backwards;
    for (int s = 0; s < work->count; s++) {
        const ts_status status = bind_step(space, &work->steps[s], &sweep.steps[s], err);
        if (status) return status;
    }
    if (sweep.runs->count < 2 * (int64_t)LEAST_PER_THREAD || ts_thread_count() == 1) {
        run_share(&sweep, 0, 1);
    } else {
#pragma omp parallel num_threads(ts_thread_count())
        run_share(&sweep, omp_get_thread_num(), omp_get_num_threads());
    }
    for (int k = 0; k < work->sums; k++) {
        ts_pair sum = {0, 0};
        for (int64_t part = 0; part < sweep.parts; part++) {
            sum.re += sweep.partials[part * work->sums + k].re;
            sum.im += sweep.partials[part * work->sums + k].im;
        }
        space->scalars[work->first + k] = sum;
    }
    return work->sums ? ts_sum_over_ranks(space, work->first, work->sums, err) : TS_OK;
}
