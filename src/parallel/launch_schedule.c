/* What can be settled before a launch runs. */
#include <math.h>
#include <string.h>
#include <xxhash.h>

#include "base/integers.h"
#include "parallel/launch.h"

/* In vector operations: the least that repays handing work to another thread, and the most that
 * may pass between looks at the interrupt flag. */
static const double LEAST_CHUNK = 6e4, LARGEST_CHUNK = 1e9;

/* An iteration that costs more runs in the checked version, whose inner loops look at the flag. */
static const double LONGEST_ITERATION = 4e9;

enum { USUAL_CHUNKS = 512, MOST_CHUNKS = 1 << 18, PLANE_ITEMS = 131072, WORTH_RECOMPILING = 4096 };
enum { SQUARE_WIDTH = 16, SQUARE_LENGTH = 128 };

/* Iterations in lockstep read runs of memory as long as they are many, but threads need chunks. */
static double lockstep_width(double items, double cost)
{
    enum { VECTOR = 8, WIDE = 256, FEWEST_CHUNKS = 32 };
    const double width = items < 2 * VECTOR ? 1 : fmax(VECTOR, items / FEWEST_CHUNKS);
    return fmin(fmin(width, WIDE), LARGEST_CHUNK / cost);
}

/* A chunk takes whole rows before it takes a second. In three dimensions it takes slabs thin enough
 * that a stencil finds the planes beside them in the cache. */
static void cut(const ts_range *range, const ts_kernel_plan *plan, double cost, ts_schedule *s)
{
    const bool in_order = plan->by_function;
    const bool in_squares = plan->crosswise && !in_order && range->rank > 1 && !range->group[0];
    const double items = (double)ts_iterations(range), work = items * cost;
    const double most = fmin(fmax(USUAL_CHUNKS, work / LARGEST_CHUNK), MOST_CHUNKS);
    double wanted = ceil(items / fmax(1, fmin(floor(work / LEAST_CHUNK), most)));
    if (plan->in_lockstep) wanted = fmax(wanted, lockstep_width(items, cost));
    const bool several = wanted < items;
    s->chunks = 1, s->work = work;
    if (in_squares) wanted = fmax(wanted, (double)range->count[0] * SQUARE_LENGTH);
    for (int d = 0; d < range->rank; d++) {
        const double count = (double)range->count[d];
        double length = fmin(ceil(wanted), count);
        if (d == 1 && several && !in_order && range->rank > 2 && range->count[2] >= 16)
            length = fmin(length, fmax(8, PLANE_ITEMS / (double)s->tile[0]));
        length = ceil(count / ceil(count / length));
        const int64_t lanes = d > 0 ? 1 : count >= 4096 ? 64 : count >= 128 ? 8 : 1;
        s->tile[d] = ts_round_up((int64_t)length, range->group[d] ? range->group[d] : lanes);
        s->tiles[d] = (range->count[d] + s->tile[d] - 1) / s->tile[d];
        s->chunks *= s->tiles[d];
        wanted = in_order && s->tiles[d] > 1 ? 1 : wanted / fmin((double)s->tile[d], count);
    }
    s->strip = in_squares ? SQUARE_WIDTH : s->tile[0];
    /* At the most chunks, strips keep the looks at the interrupt flag frequent. */
    const double strips = floor(work / (double)s->chunks / LARGEST_CHUNK);
    if (strips > 1 && !in_squares && !range->group[0] && (range->rank == 1 || !in_order))
        s->strip = ts_round_up((int64_t)ceil((double)s->tile[0] / strips), 64);
}

static void keep_whole_groups(const ts_range *range, ts_range_box *box)
{
    for (int d = 0; d < range->rank && range->group[d]; d++) {
        box->of[d].begin = ts_round_up(box->of[d].begin, range->group[d]);
        box->of[d].end = box->of[d].end / range->group[d] * range->group[d];
    }
}

static bool covers_most(const ts_range *range, ts_range_box box)
{
    const int64_t items = ts_iterations(range);
    return items < WORTH_RECOMPILING || ts_box_size(&box, range->rank) >= items / 4 * 3;
}

static void set_range(ts_kernel *kernel, const ts_range *range)
{
    kernel->range = *range;
    for (int d = 0; d < range->rank; d++) {
        ts_slot *slots = kernel->slots + TS_SLOTS_PER_DIMENSION * d;
        slots[0].i = range->first[d];
        slots[1].i = range->step[d];
        slots[2].i = (int64_t)((uint64_t)range->first[d] +
                               (uint64_t)(range->count[d] / 2) * (uint64_t)range->step[d]);
        slots[3].i = range->groups_before[d] + 1;
    }
}

static void set_integer(ts_kernel *kernel, int64_t slot, int64_t value)
{
    kernel->stale |= kernel->slots[slot].i != value;
    kernel->slots[slot].i = value;
}

void ts_kernel_describe_array(ts_kernel *kernel, int64_t input)
{
    const ts_array_input *row = &kernel->plan.arrays.rows[input];
    const ts_array *a = kernel->arrays[input];
    for (int axis = 0; axis < a->rank; axis++) {
        set_integer(kernel, row->slot + 2 + 2 * axis, a->shape[axis]);
        set_integer(kernel, row->slot + 3 + 2 * axis, a->strides[axis]);
    }
}

void ts_kernel_bind_array(ts_kernel *kernel, int64_t input)
{
    const ts_array_input *row = &kernel->plan.arrays.rows[input];
    if (!kernel->on_devices)
        kernel->slots[row->slot].p = ts_array_acquire(kernel->arrays[input], ts_input_access(row));
    ts_kernel_describe_array(kernel, input);
}

static bool same_range(const ts_range *a, const ts_range *b)
{
    bool same = a->independent == b->independent && a->without_init == b->without_init;
    for (int d = 0; d < a->rank; d++)
        same &= a->first[d] == b->first[d] && a->step[d] == b->step[d] &&
                a->count[d] == b->count[d] && a->groups_before[d] == b->groups_before[d];
    return same;
}

/* Of all that a proof rests on, where no written array shares its storage. */
static uint64_t digest_of(const ts_kernel *kernel, const ts_range *range)
{
    const ts_kernel_plan *plan = &kernel->plan;
    const size_t size = sizeof(int64_t);
    uint64_t digest = XXH64(plan->numbers, (size_t)plan->number_count * size, 0);
    const int64_t *const lists[] = {range->first, range->step, range->count};
    for (int k = 0; k < 3; k++) digest = XXH64(lists[k], (size_t)range->rank * size, digest);
    for (int64_t i = 0; i < plan->arrays.count; i++) {
        const ts_array *a = kernel->arrays[i];
        digest = XXH64(a->shape, (size_t)a->rank * size, digest);
        digest = XXH64(a->strides, (size_t)a->rank * size, digest);
    }
    return digest;
}

static bool has_race(ts_kernel *kernel, const ts_footprint *footprint, const ts_range *range,
                     bool shares, ts_race *race)
{
    const uint64_t digest = digest_of(kernel, range);
    for (uint64_t k = 0; !shares && k < kernel->proof_count && k < TS_KEPT_PROOFS; k++)
        if (kernel->proofs[k] == digest) return false;
    if (ts_find_race(footprint, range, kernel->arrays, race)) return true;
    if (!shares) kernel->proofs[kernel->proof_count++ % TS_KEPT_PROOFS] = digest;
    return false;
}

ts_verdict ts_kernel_prepare(ts_kernel *kernel, const ts_range *range, ts_race *race)
{
    const ts_kernel_plan *plan = &kernel->plan;
    const bool checks_races = !range->independent && !range->group[0];
    const bool unshared = !ts_inputs_share_storage(plan, kernel->arrays);
    const bool shares = checks_races && !unshared;
    kernel->slots[TS_SLOTS_PER_DIMENSION * range->rank].i = unshared;
    if (!same_range(range, &kernel->range)) kernel->stale = true;
    if (kernel->stale) set_range(kernel, range);
    /* Integers can be computed from floats, so those numbers are compared anew at each launch. */
    int64_t *previous = plan->numbers + plan->number_count;
    kernel->code.describe(kernel->slots, plan->numbers);
    const size_t bytes = (size_t)plan->number_count * sizeof *previous;
    if (!kernel->stale && !shares && memcmp(previous, plan->numbers, bytes) == 0)
        return kernel->guesses_badly ? TS_BADLY_GUESSED : TS_RUNNABLE;

    kernel->stale = true;
    kernel->guesses_badly = false;
    kernel->schedule = (ts_schedule){0};
    const ts_range_box whole = ts_whole_range(range);
    if (ts_iterations(range) > 0) {
        ts_footprint footprint;
        ts_footprint_init(&footprint, plan, range, &whole);
        if (checks_races && has_race(kernel, &footprint, range, shares, race)) return TS_RACY;
        ts_schedule *s = &kernel->schedule;
        s->interior = ts_find_interior(plan, range, false);
        kernel->guesses_badly = !covers_most(range, s->interior) &&
                                !covers_most(range, ts_find_interior(plan, range, true));
        if (!kernel->on_devices) keep_whole_groups(range, &s->interior);
        const double cost = ts_iteration_cost(&footprint);
        if (cost > LONGEST_ITERATION) s->interior = (ts_range_box){0};
        cut(range, plan, cost, s);
        s->at_once = s->chunks == 1 && s->strip >= range->count[0] &&
                     ts_box_size(&s->interior, range->rank) == ts_iterations(range);
    }
    memcpy(previous, plan->numbers, bytes);
    kernel->stale = false;
    return kernel->guesses_badly ? TS_BADLY_GUESSED : TS_RUNNABLE;
}
