#include "parallel/split_launch.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/interrupt.h"
#include "base/memory.h"
#include "parallel/split_inputs.h"

enum { REMEMBERED_ROUTES = 2048, WORTH_OVERLAPPING = 1 << 15, TRIAL_ITERATIONS = 64 };

/* The analysis of a launch, which a loop of launches then finds by its hash. */
typedef struct analysis {
    uint64_t key;
    ts_verdict verdict;
    ts_race race;
    ts_route *route;
} analysis;

/* A piece runs its share in parts, which are listed as they lie in the range. */
typedef enum part { REPEATED_BEFORE, BEFORE, INNER, AFTER, REPEATED_AFTER, PARTS } part;

enum { WITHOUT_TOTALS, WITH_TOTALS, FAILED };

typedef struct launch {
    ts_split_inputs inputs;
    ts_kernel *kernel;
    const ts_range *range;
    const ts_route *route;
    uint64_t numbers, digest;
    bool tune, overlaps, begun;
    ts_traffic traffic;
    ts_fault fault;
    int64_t stride; /* of `results`: a slot with one of the above, and then the totals */
    ts_slot *results;
} launch;

static uint64_t hash(const void *bytes, size_t size, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes, size, seed);
}

#define HASH_ROWS(list, seed) hash((list).rows, (size_t)(list).count * sizeof *(list).rows, seed)

/* Of the range, and of the numbers that the indices' formulas have in this launch. */
static uint64_t hash_indices(ts_kernel *kernel, const ts_range *range)
{
    ts_slot kept[TS_SLOTS_PER_DIMENSION * TS_MOST_DIMENSIONS + 1];
    const size_t bytes = (size_t)(TS_SLOTS_PER_DIMENSION * range->rank + 1) * sizeof *kept;
    memcpy(kept, kernel->slots, bytes);
    memset(kernel->slots, 0, bytes); /* they are those of the last part to run */
    kernel->code.describe(kernel->slots, kernel->plan.numbers);
    memcpy(kernel->slots, kept, bytes);
    int64_t facts[4 * TS_MOST_DIMENSIONS], *next = facts;
    for (int d = 0; d < range->rank; d++) {
        *next++ = range->first[d], *next++ = range->step[d];
        *next++ = range->count[d], *next++ = range->group[d];
    }
    return hash(kernel->plan.numbers, (size_t)kernel->plan.number_count * sizeof(int64_t),
                hash(facts, (size_t)(next - facts) * sizeof *facts, range->independent));
}

static const analysis *analyse(launch *l, ts_error *err)
{
    static analysis remembered[REMEMBERED_ROUTES];
    const ts_kernel_plan *plan = &l->kernel->plan;
    ts_bind_whole(&l->inputs);
    l->digest = hash_indices(l->kernel, l->range);
    uint64_t key = ts_hash_inputs(&l->inputs, l->digest);
    key = HASH_ROWS(plan->terms, HASH_ROWS(plan->forms, HASH_ROWS(plan->symbols, key)));
    key = HASH_ROWS(plan->accesses, HASH_ROWS(plan->assumptions, HASH_ROWS(plan->arrays, key)));
    analysis *known = &remembered[key % REMEMBERED_ROUTES];
    if (known->route && known->key == key) return known;
    free(known->route);
    const size_t bytes = sizeof(ts_route) + (size_t)plan->arrays.count * sizeof(ts_need);
    *known = (analysis){key, .route = ts_allocate_zeroed(1, bytes, "a launch", err)};
    if (!known->route) return NULL;
    known->verdict = ts_kernel_prepare(l->kernel, l->range, &known->race);
    if (known->verdict != TS_RUNNABLE) return known;
    if (ts_iterations(l->range) > 0)
        ts_find_route(plan, l->range, &l->inputs.home, l->inputs.members, known->route);
    return known;
}

static bool is_written(const launch *l, int64_t i)
{
    return ts_input_access(&l->kernel->plan.arrays.rows[i]) & TS_WRITE;
}

static ts_status check_order(const launch *l, ts_error *err)
{
    const ts_kernel_plan *plan = &l->kernel->plan;
    if (!plan->by_function || ts_piece_count(&l->inputs.home) == 1) return TS_OK;
    if (ts_reduces_in_sequence(plan))
        return TS_FAIL(err, TS_INVALID,
                       "over split arrays, a function 'op' needs a kernel that writes nothing, and "
                       "an 'init' of the kind that the kernel returns; or gather the arrays");
    for (int d = l->route->dimension + 1; d < l->range->rank; d++)
        if (l->range->count[d] > 1)
            return TS_FAIL(err, TS_INVALID,
                           "a function 'op' takes its values in order, so the range's last index "
                           "must be the one that runs along the split arrays' last axis");
    return TS_OK;
}

/* The depth to which this input's store must now be exchanged, or TS_ALL_STALE for none. */
static int64_t depth_to_fetch(const launch *l, int64_t i)
{
    const ts_need *need = &l->route->needs[i];
    return need->exchanging && l->inputs.members[i]->store->fresh < need->depth ? need->depth
                                                                                : TS_ALL_STALE;
}

/* Planes are sent from where they lie, so none may be written while they are on their way. */
static bool may_overlap(const launch *l)
{
    const ts_split *const *members = l->inputs.members;
    bool exchanges = false;
    for (int64_t i = 0; l->inputs.home.ranks > 1 && i < l->inputs.count; i++) {
        if (!members[i] || l->route->needs[i].depth == 0) continue;
        /* A reduction's parts must not depend on what is stale, or its rounding would. */
        exchanges |= l->stride > 1 || depth_to_fetch(l, i) > 0;
        for (int64_t j = 0; j < l->inputs.count; j++)
            if (members[j] && members[j]->store == members[i]->store && is_written(l, j))
                return false;
    }
    return exchanges &&
           ts_iterations(l->range) / ts_piece_count(&l->inputs.home) >= WORTH_OVERLAPPING;
}

static void spoil(const launch *l, bool only_written)
{
    for (int64_t i = 0; i < l->inputs.count; i++)
        if (l->kernel->plan.arrays.rows[i].split && (!only_written || is_written(l, i)))
            ts_split_touch((const ts_split *)l->inputs.given[i]);
}

static uint64_t digest_operands(const launch *l)
{
    uint64_t digest = l->numbers;
    for (int64_t i = 0; l->inputs.home.ranks > 1 && i < l->inputs.count; i++) {
        const ts_array_input *input = &l->kernel->plan.arrays.rows[i];
        if (l->inputs.members[i])
            digest = ts_split_digest(l->inputs.members[i], digest);
        else if (!input->split && input->modes == 1 << TS_MODE_READ)
            digest = ts_operand_digest(l->inputs.given[i], digest);
    }
    return digest;
}

/* Meets the other ranks, and starts the exchanges. The ranks then agree only if one may have run
 * out of memory, so a loop of launches does without that step. */
static ts_status set_out(launch *l, ts_error *err)
{
    bool allocates = false;
    for (int64_t i = 0; i < l->inputs.count; i++) {
        const int64_t depth = depth_to_fetch(l, i);
        if (depth == TS_ALL_STALE) continue;
        const ts_split_store *store = l->inputs.members[i]->store;
        allocates |= !store->padded || depth > store->depth || l->inputs.home.devices[0];
        l->digest = l->digest * 31 + (uint64_t)(depth * l->inputs.count + i + 1);
    }
    ts_status status = TS_OK;
    const uint64_t digest = l->digest + digest_operands(l) + 2 * (uint64_t)l->stride + allocates;
    if ((status = ts_split_meet(l->inputs.lead, "a launch", digest, err))) return status;
    l->overlaps = may_overlap(l);
    /* Padding moves an array, so all of it comes before any plane is listed. */
    for (int64_t i = 0; allocates && !status && i < l->inputs.count; i++)
        if (l->inputs.members[i])
            status = ts_split_pad(l->inputs.members[i]->store, l->route->needs[i].depth, err);
    for (int64_t i = 0; !status && i < l->inputs.count; i++) {
        const int64_t depth = depth_to_fetch(l, i);
        if (depth == TS_ALL_STALE || !l->inputs.members[i]) continue;
        status = ts_traffic_add_exchange(&l->traffic, l->inputs.members[i]->store, depth, err);
        l->inputs.members[i]->store->fresh = depth;
    }
    if (allocates && l->inputs.home.ranks > 1) status = ts_agree(status, err);
    if (!status) ts_traffic_start(&l->traffic);
    return status;
}

static ts_planes places_of(const launch *l, int piece, part which)
{
    const ts_share *s = &l->route->shares[piece];
    const bool idle = s->counted.begin == s->counted.end;
    const ts_planes counted = idle ? (ts_planes){s->all.end, s->all.end} : s->counted;
    const ts_planes inner = l->overlaps && !idle ? s->inner : counted;
    const int64_t marks[PARTS + 1] = {s->all.begin, counted.begin, inner.begin,
                                      inner.end,    counted.end,   s->all.end};
    return (ts_planes){marks[which], marks[which + 1]};
}

static ts_status begin(launch *l, int piece, ts_slot *totals, ts_pending **pending, ts_error *err)
{
    ts_device *device = l->inputs.home.devices[piece];
    l->begun = true;
    if (!device) return ts_kernel_launch(l->kernel, totals, &l->fault, err);
    const ts_status status = ts_acquire_piece(&l->inputs, piece, err);
    return status ? status
                  : ts_kernel_begin(l->kernel, ts_main_stream(device), l->tune, pending, err);
}

static ts_status begin_places(launch *l, int piece, ts_planes places, bool from_init,
                              ts_slot *totals, ts_pending **pending, ts_error *err)
{
    const int d = l->route->dimension;
    ts_range range = *l->range;
    range.first[d] =
        (int64_t)((uint64_t)range.first[d] + (uint64_t)places.begin * (uint64_t)range.step[d]);
    range.count[d] = places.end - places.begin;
    if (range.group[d]) range.groups_before[d] = places.begin / range.group[d];
    range.independent = true;
    range.without_init = !from_init;
    ts_race unused;
    ts_bind_piece(&l->inputs, l->route, piece);
    ts_kernel_prepare(l->kernel, &range, &unused);
    return begin(l, piece, totals, pending, err);
}

static ts_status finish(launch *l, ts_pending *pending, ts_slot *totals, ts_status status,
                        ts_error *err)
{
    if (!pending) return status;
    ts_fault fault = {0};
    ts_error own;
    const ts_status outcome = ts_pending_finish(pending, totals, &fault, &own);
    if (!l->fault.site) l->fault = fault;
    if (outcome && !status) *err = own;
    return status ? status : outcome;
}

static ts_slot *result_of(const launch *l, int64_t piece, part which)
{
    return l->results + (piece * PARTS + which) * l->stride;
}

/* Begins the part on every piece before it waits for any. The exchange ends meanwhile. */
static ts_status run_part(launch *l, part which, ts_status status, ts_error *err)
{
    ts_pending *pending[TS_MOST_DEVICES] = {0};
    const int local = l->inputs.home.local, first = ts_first_piece(&l->inputs.home);
    for (int i = 0; !status && !l->fault.site && i < local; i++) {
        const ts_planes places = places_of(l, i, which);
        if (places.begin >= places.end) continue;
        ts_slot *result = result_of(l, first + i, which);
        result->i =
            which == REPEATED_BEFORE || which == REPEATED_AFTER ? WITHOUT_TOTALS : WITH_TOTALS;
        status = begin_places(l, i, places, places.begin == 0, result + 1, &pending[i], err);
    }
    status = ts_traffic_end(&l->traffic, status, err);
    for (int i = 0; i < local; i++)
        status = finish(l, pending[i], result_of(l, first + i, which) + 1, status, err);
    return status;
}

/* Runs a few iterations from `init`, and again from nothing with `init` combined afterwards. */
static ts_status try_function(launch *l, int piece, ts_error *err)
{
    ts_planes places = l->route->shares[piece].counted;
    if (places.begin == places.end) return TS_OK;
    const int64_t across = ts_iterations(l->range) / l->range->count[l->route->dimension];
    if (places.end - places.begin > TRIAL_ITERATIONS / across + 1)
        places.end = places.begin + TRIAL_ITERATIONS / across + 1;
    ts_slot totals[3][TS_TOTAL_SLOTS];
    ts_status status = TS_OK;
    for (int from_init = 0; !status && from_init < 2; from_init++) {
        ts_pending *pending = NULL;
        status = begin_places(l, piece, places, from_init, totals[from_init], &pending, err);
        status = finish(l, pending, totals[from_init], status, err);
    }
    if (status || l->fault.site) return status;
    const ts_kernel *k = l->kernel;
    ts_fault fault;
    k->code.start(k->slots, totals[2], true);
    if (!k->code.combine(k->slots, totals[2], totals[0], &fault, ts_interrupt_flag()) &&
        ts_totals_agree(&k->plan, totals[1], totals[2], totals[0]))
        return TS_OK;
    return TS_FAIL(err, TS_INVALID,
                   "'op' is not associative, so the results of a split array's pieces cannot be "
                   "combined; gather the arrays first");
}

/* Brings every rank all the results. A fault travels as a failure without a message. */
static ts_status agree_on_outcome(launch *l, ts_status status, ts_error *err)
{
    const ts_split_home *home = &l->inputs.home;
    if (home->ranks == 1) return status;
    if (l->stride > 1) {
        const size_t bytes = (size_t)(l->stride * PARTS * home->local) * sizeof(ts_slot);
        ts_slot *mine = memcpy(result_of(l, ts_piece_count(home), 0),
                               result_of(l, ts_first_piece(home), 0), bytes);
        if (status || l->fault.site) mine->i = FAILED;
        ts_allgather(mine, (int64_t)bytes, l->results);
        bool failed = false;
        for (int p = 0; p < ts_piece_count(home); p++) failed |= result_of(l, p, 0)->i == FAILED;
        if (!failed) return TS_OK;
    }
    if (!status) err->message[0] = '\0';
    status = ts_agree(status || !l->fault.site ? status : TS_INVALID, err);
    if (!status || err->message[0]) return status;
    int64_t first = l->fault.site ? ts_rank() : ts_rank_count();
    ts_allreduce(&first, 1, TS_I64, TS_BY_MIN);
    ts_broadcast(&l->fault, sizeof l->fault, (int)first);
    return TS_OK;
}

/* Every rank combines all the parts, in the range's order. */
static void combine_results(launch *l, ts_slot *totals)
{
    const ts_kernel *k = l->kernel;
    const int count = ts_piece_count(&l->inputs.home);
    bool started = false;
    for (int step = 0; step < count * PARTS; step++) {
        const int piece = l->route->descending ? count - 1 - step / PARTS : step / PARTS;
        const ts_slot *result = result_of(l, piece, (part)(step % PARTS));
        if (result->i != WITH_TOTALS) continue;
        if (!started)
            memcpy(totals, result + 1, (size_t)(l->stride - 1) * sizeof *totals);
        else if (k->code.combine(k->slots, totals, result + 1, &l->fault, ts_interrupt_flag()))
            return;
        started = true;
    }
}

static ts_status run(launch *l, ts_slot *totals, ts_error *err)
{
    ts_status status = set_out(l, err);
    if (status) return spoil(l, false), ts_traffic_end(&l->traffic, status, err);
    l->begun = l->inputs.home.ranks > 1;
    status = ts_split_inputs_supply(&l->inputs, err);
    if (!l->overlaps) status = ts_traffic_end(&l->traffic, status, err);
    status = run_part(l, INNER, status, err);
    for (part which = 0; (l->overlaps || l->route->repeats) && which < PARTS; which++)
        if (which != INNER) status = run_part(l, which, status, err);
    const bool on_trial = l->kernel->plan.by_function && ts_piece_count(&l->inputs.home) > 1;
    for (int i = 0; on_trial && !status && !l->fault.site && i < l->inputs.home.local; i++)
        status = try_function(l, i, err);
    status = agree_on_outcome(l, status, err);
    spoil(l, !status);
    if (status || l->fault.site) return status;
    if (l->stride > 1) combine_results(l, totals);
    return ts_return_sums(&l->inputs, err);
}

static ts_status run_with_results(launch *l, ts_slot *totals, ts_error *err)
{
    ts_slot few[256];
    l->stride = 1 + ts_total_slots(&l->kernel->plan);
    const int64_t count =
        (ts_piece_count(&l->inputs.home) + l->inputs.home.local) * (PARTS * l->stride);
    const bool small = (size_t)count * sizeof *few <= sizeof few;
    l->results = small ? memset(few, 0, (size_t)count * sizeof *few)
                       : ts_allocate_zeroed(count, sizeof *few, "a launch", err);
    if (!l->results) return TS_NO_MEMORY;
    const ts_status status = run(l, totals, err);
    if (!small) free(l->results);
    l->results = NULL;
    return status;
}

static ts_status run_routed(launch *l, ts_split_outcome *outcome, ts_error *err)
{
    const analysis *known = analyse(l, err);
    if (!known) return TS_NO_MEMORY;
    outcome->verdict = known->verdict, outcome->race = known->race;
    if (known->verdict != TS_RUNNABLE) return TS_OK;
    l->route = known->route;
    if (ts_iterations(l->range) == 0) {
        if (l->kernel->plan.totals.count)
            l->kernel->code.start(l->kernel->slots, outcome->totals, true);
        return TS_OK;
    }
    const ts_status status = check_order(l, err);
    return status ? status : run_with_results(l, outcome->totals, err);
}

/* With one piece and no periodic halo, nothing is shared out and nothing can be stale. */
static bool needs_route(const ts_split_inputs *inputs)
{
    bool needs = ts_piece_count(&inputs->home) > 1;
    for (int64_t i = 0; i < inputs->count; i++)
        for (int axis = 0; inputs->members[i] && axis < TS_MAX_RANK; axis++)
            needs |= inputs->members[i]->store->form.periodic[axis];
    return needs;
}

static ts_status run_whole(launch *l, ts_split_outcome *outcome, ts_error *err)
{
    ts_status status = ts_split_inputs_supply(&l->inputs, err);
    if (status) return status;
    ts_bind_piece(&l->inputs, NULL, 0);
    outcome->verdict = ts_kernel_prepare(l->kernel, l->range, &outcome->race);
    if (outcome->verdict != TS_RUNNABLE) return TS_OK;
    ts_pending *pending = NULL;
    status = begin(l, 0, outcome->totals, &pending, err);
    return finish(l, pending, outcome->totals, status, err);
}

ts_status ts_split_launch(ts_kernel *kernel, const ts_range *range, uint64_t numbers, bool tune,
                          ts_split_outcome *outcome, ts_error *err)
{
    launch l = {.kernel = kernel, .range = range, .numbers = numbers, .tune = tune};
    ts_status status = ts_split_inputs_begin(&l.inputs, kernel, err);
    if (!status) status = (needs_route(&l.inputs) ? run_routed : run_whole)(&l, outcome, err);
    outcome->fault = l.fault, outcome->begun = l.begun;
    ts_split_inputs_end(&l.inputs);
    return status;
}
