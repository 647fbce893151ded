#include "parallel/split_inputs.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "parallel/elementwise.h"

/* After a split array's extents and strides, as lua/tessera/kernel/inputs.lua lays them out: each
 * axis's reach for reading and for writing, and then these. */
enum { FIRST_READ, LAST_READ, FIRST_WRITTEN, LAST_WRITTEN, REPEATS };

static const ts_split *split_of(const ts_kernel_plan *plan, const ts_array *const *arrays,
                                int64_t i)
{
    return plan->arrays.rows[i].split ? (const ts_split *)arrays[i] : NULL;
}

static const ts_split_home *home_of(const ts_split *a)
{
    return &a->store->form.home;
}

bool ts_kernel_has_splits(const ts_kernel *kernel)
{
    for (int64_t i = 0; i < kernel->plan.arrays.count; i++)
        if (kernel->plan.arrays.rows[i].split) return true;
    return false;
}

static const ts_split *find_lead(const ts_kernel *kernel)
{
    const ts_split *lead = NULL;
    for (int64_t i = 0; i < kernel->plan.arrays.count; i++) {
        const ts_split *a = split_of(&kernel->plan, kernel->arrays, i);
        if (a && kernel->plan.arrays.rows[i].modes &&
            (!lead || ts_piece_count(home_of(a)) > ts_piece_count(home_of(lead))))
            lead = a;
    }
    return lead;
}

/* Without a lead, the work goes where the first array that it uses is. */
static ts_split_home home_of_work(const ts_kernel *kernel, const ts_split *lead)
{
    if (lead) return *home_of(lead);
    for (int64_t i = 0; i < kernel->plan.arrays.count; i++)
        if (kernel->plan.arrays.rows[i].modes)
            return (ts_split_home){1, 1, {ts_array_device(kernel->arrays[i])}};
    return (ts_split_home){1, 1, {NULL}};
}

ts_device *ts_split_kernel_device(const ts_kernel *kernel)
{
    return home_of_work(kernel, find_lead(kernel)).devices[0];
}

static ts_status check_guest(const ts_split_inputs *in, int64_t i, ts_error *err)
{
    const bool split = in->kernel->plan.arrays.rows[i].split;
    const int64_t modes = in->kernel->plan.arrays.rows[i].modes;
    if (split && ts_piece_count(home_of((const ts_split *)in->given[i])) > 1)
        return TS_FAIL(err, TS_INVALID,
                       "the arrays are split over different ranks or devices; make them with the "
                       "same options, or with 'like'");
    if (modes == 1 << TS_MODE_READ) return TS_OK;
    if (ts_piece_count(&in->home) == 1) {
        if (!split && ts_array_device(in->given[i]) == in->home.devices[0]) return TS_OK;
        return TS_FAIL(err, TS_INVALID,
                       "the kernel writes to an array that is not on the device of its array with "
                       "halos; move one with a:to(device)");
    }
    if (!split && modes == 1 << TS_MODE_SUM) return TS_OK;
    return TS_FAIL(err, TS_INVALID,
                   "the kernel uses a split array, so each piece would change its own copy of the "
                   "array of shape %s; split that one too, or use ts.parallel_reduce, or "
                   "ts.atomic_add without its result",
                   ts_describe_shape(in->given[i]->rank, in->given[i]->shape).text);
}

ts_status ts_split_inputs_begin(ts_split_inputs *in, ts_kernel *kernel, ts_error *err)
{
    const size_t count = (size_t)kernel->plan.arrays.count;
    *in = (ts_split_inputs){kernel, (int64_t)count, find_lead(kernel), .given = NULL};
    in->home = home_of_work(kernel, in->lead);
    const size_t arrays = count * (size_t)(1 + in->home.local);
    if (!(in->bound = calloc(1, arrays * sizeof(ts_array) + 2 * count * sizeof(void *))))
        return TS_FAIL(err, TS_NO_MEMORY, "there is no memory to list the kernel's arrays");
    in->copies = in->bound + count;
    in->given = (const ts_array **)(in->bound + arrays);
    in->members = (const ts_split **)(in->given + count);
    ts_status status = TS_OK;
    for (int64_t i = 0; !status && i < in->count; i++) {
        const ts_split *a = (const ts_split *)kernel->arrays[i];
        in->given[i] = kernel->arrays[i];
        kernel->arrays[i] = &in->bound[i];
        if (!kernel->plan.arrays.rows[i].modes) continue;
        if (kernel->plan.arrays.rows[i].split && ts_same_home(home_of(a), &in->home))
            in->members[i] = a;
        else
            status = check_guest(in, i, err);
    }
    return status;
}

void ts_split_inputs_end(ts_split_inputs *in)
{
    for (int64_t k = 0; in->bound && k < in->count * in->home.local; k++)
        ts_array_release(&in->copies[k]);
    free(in->bound);
}

static void set_bounds(const ts_split_inputs *in, int64_t i, ts_planes read, ts_planes written,
                       bool repeats)
{
    const ts_split *a = (const ts_split *)in->given[i];
    ts_slot *slot = in->kernel->slots + in->kernel->plan.arrays.rows[i].slot + 2;
    slot += 2 * (ptrdiff_t)a->whole.rank;
    const ts_split_form *form = &a->store->form;
    for (int axis = 0; axis < a->whole.rank; axis++) {
        (slot++)->i = a->is_view ? 0 : form->halo[axis];
        (slot++)->i = a->is_view || form->periodic[axis] ? 0 : form->halo[axis];
    }
    slot[FIRST_READ].i = read.begin + 1, slot[LAST_READ].i = read.end;
    slot[FIRST_WRITTEN].i = written.begin + 1, slot[LAST_WRITTEN].i = written.end;
    slot[REPEATS].i = repeats;
}

static void set_whole_bounds(const ts_split_inputs *in, int64_t i)
{
    const ts_split *a = (const ts_split *)in->given[i];
    const int last = a->whole.rank - 1;
    const int64_t halo = a->is_view ? 0 : ts_split_reach(a, last, TS_READ);
    const ts_planes all = {-halo, a->whole.shape[last] + halo};
    set_bounds(in, i, all, all, false);
}

static void show_whole(const ts_split_inputs *in, int64_t i)
{
    const ts_split *a = split_of(&in->kernel->plan, in->given, i);
    in->bound[i] = *in->given[i];
    if (a) in->bound[i].storage = a->store->pieces[0].storage, set_whole_bounds(in, i);
}

void ts_bind_whole(const ts_split_inputs *in)
{
    for (int64_t i = 0; i < in->count; i++)
        show_whole(in, i), ts_kernel_describe_array(in->kernel, i);
}

uint64_t ts_hash_inputs(const ts_split_inputs *in, uint64_t seed)
{
    for (int64_t i = 0; i < in->count; i++) {
        const ts_array *array = &in->bound[i];
        int64_t facts[2 + 6 * TS_MAX_RANK] = {array->offset}, *next = facts + 2;
        while (in->bound[facts[1]].storage != array->storage) facts[1]++;
        const ts_split *a = in->members[i];
        for (int axis = 0; axis < array->rank; axis++) {
            *next++ = array->shape[axis], *next++ = array->strides[axis];
            if (a) *next++ = a->store->form.halo[axis] * 2 + a->store->form.periodic[axis];
        }
        if (a) {
            const ts_selection *last = &a->axes[a->store->form.rank - 1];
            *next++ = last->first, *next++ = last->step * 2 + a->is_view, *next++ = in->home.local;
            const size_t cuts = (size_t)ts_piece_count(&in->home) + 1;
            seed = XXH3_64bits_withSeed(a->store->cuts, cuts * sizeof(int64_t), seed);
        }
        seed = XXH3_64bits_withSeed(facts, (size_t)(next - facts) * sizeof *facts, seed);
    }
    return seed;
}

static bool collects_sums(const ts_split_inputs *in, int64_t i)
{
    const ts_array_input *input = &in->kernel->plan.arrays.rows[i];
    return !input->split && input->modes == 1 << TS_MODE_SUM && ts_piece_count(&in->home) > 1;
}

static ts_status copy_for(const ts_split_inputs *in, int64_t i, int piece, const ts_array *a,
                          ts_error *err)
{
    ts_array *copy = &in->copies[piece * in->count + i];
    const ts_status status =
        ts_array_new_on(in->home.devices[piece], a->dtype, a->rank, a->shape, copy, err);
    if (status) return status;
    return collects_sums(in, i) ? ts_array_clear(copy, err) : ts_array_initialize(copy, a, err);
}

/* A plain array, or one with halos that is in one piece, is whole on every piece's device. */
static ts_status supply_guest(const ts_split_inputs *in, int64_t i, ts_error *err)
{
    const int64_t modes = in->kernel->plan.arrays.rows[i].modes;
    const ts_array *whole = in->given[i];
    ts_status status = TS_OK;
    if (modes && in->kernel->plan.arrays.rows[i].split) {
        const ts_split *a = (const ts_split *)whole;
        if (!(status = ts_split_pad(a->store, 0, err))) status = ts_split_exchange(a, err);
        whole = &a->store->pieces[0];
    }
    for (int piece = 0; !status && modes && piece < in->home.local; piece++) {
        const bool elsewhere = ts_array_device(whole) != in->home.devices[piece];
        if (collects_sums(in, i) || (elsewhere && modes == 1 << TS_MODE_READ))
            status = copy_for(in, i, piece, whole, err);
    }
    return status;
}

ts_status ts_split_inputs_supply(const ts_split_inputs *in, ts_error *err)
{
    ts_status status = TS_OK;
    for (int64_t i = 0; !status && i < in->count; i++) {
        const ts_split *a = in->members[i];
        status = a ? ts_split_pad(a->store, 0, err) : supply_guest(in, i, err);
        const bool written = a && in->kernel->plan.arrays.rows[i].modes > 1 << TS_MODE_READ;
        for (int piece = 0; !status && written && piece < in->home.local; piece++)
            status = ts_array_prepare(&a->store->pieces[piece], TS_WRITE, err);
    }
    return status;
}

static void bind_used(const ts_split_inputs *in, const ts_route *route, int piece, int64_t i)
{
    const ts_split *a = split_of(&in->kernel->plan, in->given, i);
    const ts_array *copy = &in->copies[piece * in->count + i];
    if (in->members[i]) {
        const int p = ts_first_piece(&in->home) + piece;
        const ts_planes owned = ts_split_owned(a, p);
        const ts_planes window = route ? ts_split_window(a, p, route->needs[i].depth) : owned;
        const bool repeats = route && route->repeats;
        in->bound[i] = ts_split_frame(a, piece);
        set_bounds(in, i, window, repeats ? window : owned, repeats);
    } else if (a) {
        in->bound[i] = ts_split_frame(a, 0);
        if (copy->storage) in->bound[i].storage = copy->storage;
    } else if (copy->storage) {
        in->bound[i] = *copy;
    }
}

void ts_bind_piece(const ts_split_inputs *in, const ts_route *route, int piece)
{
    const ts_array_input *inputs = in->kernel->plan.arrays.rows;
    ts_storage *present = NULL;
    for (int64_t i = 0; i < in->count; i++) {
        if (!in->members[i]) show_whole(in, i);
        if (inputs[i].modes) bind_used(in, route, piece, i), present = in->bound[i].storage;
    }
    for (int64_t i = 0; i < in->count; i++) {
        /* Only the shape of an unused array matters, so it may be anywhere. */
        if (!inputs[i].modes && present) in->bound[i].storage = present, in->bound[i].offset = 0;
        ts_kernel_bind_array(in->kernel, i);
    }
}

ts_status ts_acquire_piece(const ts_split_inputs *in, int piece, ts_error *err)
{
    ts_stream *stream = ts_main_stream(in->home.devices[piece]);
    ts_status status = TS_OK;
    for (int64_t i = 0; !status && i < in->count; i++) {
        const ts_array_input *input = &in->kernel->plan.arrays.rows[i];
        if (!input->split || !input->modes || in->copies[piece * in->count + i].storage) continue;
        const ts_split *a = (const ts_split *)in->given[i];
        ts_place unused;
        status = ts_array_acquire_on(&a->store->pieces[in->members[i] ? piece : 0], stream,
                                     ts_input_access(input), &unused, err);
    }
    return status;
}

/* target += term, by way of target's device. */
static ts_status add_to(const ts_array *target, const ts_array *term, ts_error *err)
{
    ts_array near, sum = {0};
    ts_status status =
        ts_array_new_on(ts_array_device(target), term->dtype, term->rank, term->shape, &near, err);
    if (!status) status = ts_array_initialize(&near, term, err);
    const ts_operand operands[TS_MAX_OPERANDS] = {{.array = target}, {.array = &near}};
    if (!status) status = ts_elementwise(ts_operation_of(TS_ADD), operands, NULL, &sum, err);
    if (!status) status = ts_array_assign(target, &sum, err);
    ts_array_release(&near);
    ts_array_release(&sum);
    return status;
}

ts_status ts_return_sums(const ts_split_inputs *in, ts_error *err)
{
    ts_status status = TS_OK;
    for (int64_t i = 0; !status && i < in->count; i++) {
        if (!collects_sums(in, i)) continue;
        const ts_array *sum = &in->copies[i];
        for (int piece = 1; !status && piece < in->home.local; piece++)
            status = add_to(sum, &in->copies[piece * in->count + i], err);
        if (!status) status = ts_array_fetch(sum, err);
        if ((status = ts_split_agree(in->lead, status, err))) break;
        if (in->home.ranks > 1)
            ts_allreduce(ts_array_acquire(sum, TS_READ_WRITE), ts_array_count(sum), sum->dtype,
                         TS_BY_SUM);
        status = ts_split_agree(in->lead, add_to(in->given[i], sum, err), err);
    }
    return status;
}
