/* Lays a range over a device's grid, and queues the kernel. */
#include "parallel/launch_device.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "array/on_device.h"
#include "array/split.h"
#include "base/clock.h"
#include "base/integers.h"
#include "base/interrupt.h"

enum { USUAL_GROUP = 256, FIXED_ARGUMENTS = 4, MOST_VALUE_ARGUMENTS = 100 };

/* Enough to fill any GPU, and the same on all, so that a sum's order follows the range alone. */
enum { REDUCING_GROUPS = 1024, REDUCING_BYTES = 32 << 10 };

/* Groups stride over the range where few are wanted: to stop soon after a fault, or to share less
 * scratch memory. */
enum { MOST_GROUPS = 1 << 30, MOST_OUTER_GROUPS = 65535, WATCHED_GROUPS_PER_UNIT = 64 };
enum { MOST_SCRATCH_BYTES = 256 << 20, MOST_LOCAL_BYTES = 48 << 10, VOTE_BYTES = 64 };

/* In vector operations: a launch that takes seconds looks out for Ctrl-C. */
static const double LONG_ON_A_CPU = 4e9, LONG_ON_A_GPU = 1e13;

static int64_t parts_of(int64_t count, int64_t size)
{
    return (count - 1) / size + 1;
}

static int64_t bits_for(int64_t count)
{
    return count > 1 ? 64 - __builtin_clzll((uint64_t)count - 1) : 0;
}

static int64_t local_room(const ts_device_facts *facts)
{
    return ts_min(facts->local_bytes, MOST_LOCAL_BYTES) - VOTE_BYTES;
}

static int64_t first_group_size(const ts_kernel *k)
{
    int64_t size = k->range.group[0] ? 1 : USUAL_GROUP;
    for (int d = 0; d < k->range.rank && k->range.group[0]; d++) size *= k->range.group[d];
    while (size * ts_total_slots(&k->plan) * (int64_t)sizeof(ts_slot) > REDUCING_BYTES) size /= 2;
    return size;
}

static int64_t scratch_per_group(const ts_device_run *run, int64_t group)
{
    const ts_device_code *code = run->kernel->on_devices;
    return code->private_bytes * group +
           (code->local_bytes > local_room(run->facts) ? code->local_bytes : 0);
}

/* The places along each of the grid's axes. */
static void count_axes(const ts_range *range, int64_t counts[3])
{
    counts[0] = counts[1] = counts[2] = 1;
    for (int d = 0; d < range->rank; d++) counts[d < 2 ? d : 2] *= range->count[d];
}

static bool grid_will_cover(const ts_device_run *run)
{
    int64_t counts[3];
    count_axes(&run->kernel->range, counts);
    return !run->watched && !run->kernel->plan.totals.count && !scratch_per_group(run, 1) &&
           counts[1] <= MOST_OUTER_GROUPS && counts[2] <= MOST_OUTER_GROUPS &&
           counts[0] * counts[1] * counts[2] <= MOST_GROUPS;
}

static bool offsets_are_narrow(const ts_kernel *k)
{
    for (int64_t i = 0; i < k->plan.arrays.count; i++) {
        const ts_array *a = k->arrays[i];
        const double halo = k->plan.arrays.rows[i].split ? TS_WIDEST_HALO : 0;
        double span = 0;
        for (int axis = 0; a->rank > 1 && axis < a->rank; axis++)
            span += ((double)a->shape[axis] + halo) * fabs((double)a->strides[axis]);
        if (span >= 0x1p31) return false;
    }
    return true;
}

/* The settings of kernels/device_launch.h, as one number. */
enum { GUARDED = 1, COVERED = 2, NARROW = 4, APART = 8, GROUP = 16 };

static int64_t form_of(const ts_device_run *run, int64_t group)
{
    const ts_kernel *k = run->kernel;
    return group * GROUP | (run->guarded ? GUARDED : 0) | (grid_will_cover(run) ? COVERED : 0) |
           (offsets_are_narrow(k) ? NARROW : 0) |
           (k->slots[TS_SLOTS_PER_DIMENSION * k->range.rank].i ? APART : 0);
}

static char *text_for(const ts_device_run *run, int64_t form, ts_error *err)
{
    char settings[256];
    snprintf(settings, sizeof settings,
             "#define TS_GROUP %d\n#define TS_GUARDED %d\n#define TS_COVERED %d\n"
             "#define TS_NARROW %d\n#define TS_APART %s\n#define TS_LOCAL_ROOM %d\n",
             (int)(form / GROUP), !!(form & GUARDED), !!(form & COVERED), !!(form & NARROW),
             form & APART ? "TS_RESTRICT" : "", (int)local_room(run->facts));
    return ts_kernel_text(settings, run->kernel->on_devices->text, err);
}

static ts_status compile(ts_device_run *run, int64_t group, ts_error *err)
{
    const int64_t form = form_of(run, group);
    ts_compiled_form *last = &run->kernel->on_devices->compiled[run->facts->index];
    if (last->form != form) {
        char *text = text_for(run, form, err);
        if (!text) return TS_NO_MEMORY;
        const ts_status status =
            ts_device_compile(ts_stream_device(run->stream), text, "run", &run->compiled, err);
        free(text);
        if (status) return status;
        *last = (ts_compiled_form){run->compiled, form};
    }
    run->compiled = last->kernel;
    run->grid.group[0] = group;
    return TS_OK;
}

/* A kernel that needs many registers may not fit a large group. */
static ts_status compile_to_fit(ts_device_run *run, int64_t group, ts_error *err)
{
    for (int64_t largest = run->facts->largest_group;; group /= 2) {
        if (group <= largest) {
            const ts_status status = compile(run, group, err);
            if (status) return status;
            largest = ts_device_kernel_largest_group(run->compiled);
            if (group <= largest) return TS_OK;
        }
        if (run->kernel->range.group[0] || group == 1)
            return TS_FAIL(err, TS_INVALID,
                           "on %s this kernel's groups can have %lld iterations, not %lld; "
                           "make option 'group' smaller",
                           run->facts->name, (long long)largest, (long long)group);
    }
}

/* A group is long in the first dimension, where memory is contiguous, but takes a few rows for a
 * stencil to share; a transpose's is square. Gives the tiles along each axis. */
static void shape_groups(ts_device_run *run, int64_t tiles[3])
{
    const ts_kernel *k = run->kernel;
    const int axes = k->range.rank < 3 ? k->range.rank : 3;
    int64_t counts[3], shifts[3] = {0}, left = bits_for(run->grid.group[0]);
    count_axes(&k->range, counts);
    for (int axis = 0; axis < axes; axis++) {
        shifts[axis] = ts_min(left, bits_for(counts[axis]));
        if (axis == 0) shifts[0] = ts_min(shifts[0], k->plan.crosswise ? 4 : 6);
        left -= shifts[axis];
    }
    shifts[0] += left;
    run->layout.shift[0] = shifts[0], run->layout.shift[1] = shifts[1];
    for (int axis = 0; axis < 3; axis++)
        tiles[axis] = parts_of(counts[axis], (axis == axes - 1 ? k->on_devices->unrolled : 1)
                                                 << shifts[axis]);
}

static int64_t most_groups(const ts_device_run *run)
{
    const int64_t scratch = scratch_per_group(run, run->grid.group[0]);
    const int64_t most = run->kernel->plan.totals.count ? REDUCING_GROUPS
                         : run->watched ? run->facts->units * WATCHED_GROUPS_PER_UNIT
                                        : MOST_GROUPS;
    const int64_t room = ts_min(MOST_SCRATCH_BYTES, (int64_t)(run->facts->memory / 8));
    return scratch ? ts_min(most, parts_of(room, scratch)) : most;
}

static int64_t lay_out_grid(ts_device_run *run)
{
    const ts_kernel *k = run->kernel;
    int64_t tiles[3] = {1, 1, 1}, groups = 1;
    for (int d = 0; d < k->range.rank; d++) {
        run->layout.count[d] = k->range.count[d];
        run->layout.low[d] = k->schedule.interior.of[d].begin;
        run->layout.high[d] = k->schedule.interior.of[d].end;
        if (k->range.group[0]) tiles[0] *= parts_of(k->range.count[d], k->range.group[d]);
    }
    if (k->plan.by_function)
        tiles[0] = parts_of(ts_ordered_stretches(k), run->grid.group[0]);
    else if (!k->range.group[0])
        shape_groups(run, tiles);
    const int64_t most = most_groups(run);
    for (int axis = 0; axis < 3; axis++) {
        const int64_t room =
            ts_min(most / groups, axis ? MOST_OUTER_GROUPS : TS_MOST_ITEMS / run->grid.group[0]);
        groups *= run->grid.groups[axis] = ts_min(tiles[axis], room);
    }
    return groups;
}

/* CUDA and HIP give pinned memory one address on both sides. A look crosses the bus, so is rare. */
static ts_status show_interrupts(ts_device_run *run, ts_error *err)
{
    static void *flags[TS_MOST_DEVICES];
    void **flag = &flags[run->facts->index];
    if (run->facts->is_cpu) {
        run->layout.interrupt = (long)ts_interrupt_flag();
    } else if (run->facts->backend != TS_OPENCL) {
        if (!*flag) {
            const ts_status status = ts_pinned_new(ts_stream_device(run->stream), 1, flag, err);
            if (status) return status;
            ts_mirror_interrupts(*flag);
        }
        run->layout.interrupt = (long)*flag, run->layout.interrupt_mask = 0xffff;
    }
    return TS_OK;
}

static ts_status furnish(ts_device_run *run, int64_t groups, int64_t record_words, ts_error *err)
{
    const ts_device_code *code = run->kernel->on_devices;
    ts_device *device = ts_stream_device(run->stream);
    ts_pending *p = run->pending = ts_pending_new(run->kernel, device, err);
    if (!p) return TS_NO_MEMORY;
    const uint64_t bytes = (uint64_t)record_words * sizeof(ts_slot);
    const uint64_t scratch = (uint64_t)(groups * scratch_per_group(run, run->grid.group[0]));
    const uint64_t values =
        code->values_in_buffer ? (uint64_t)code->value_count * sizeof(ts_slot) : 0;
    ts_status status;
    void *mirror;
    if ((status = ts_pinned_new(device, bytes + values, &mirror, err))) return status;
    p->mirror = memset(mirror, 0, TS_FAULT_WORDS * sizeof(ts_slot));
    p->far_values = p->mirror + record_words;
    if ((status = ts_buffer_new(device, bytes, &p->record, err))) return status;
    if (scratch && (status = ts_buffer_new(device, scratch, &p->scratch, err))) return status;
    if (values && (status = ts_buffer_new(device, values, &p->values, err))) return status;
    return run->watched ? show_interrupts(run, err) : TS_OK;
}

static ts_status pass_arrays(const ts_device_run *run, ts_argument *arguments, ts_error *err)
{
    const ts_kernel *k = run->kernel;
    for (int64_t i = 0; i < k->plan.arrays.count; i++) {
        const ts_array_input *input = &k->plan.arrays.rows[i];
        ts_place place;
        const ts_status status =
            ts_array_acquire_on(k->arrays[i], run->stream, ts_input_access(input), &place, err);
        if (status) return status;
        k->slots[input->slot].i = place.offset;
        arguments[i] = TS_BUFFER_ARGUMENT(place.buffer);
    }
    return TS_OK;
}

static ts_status pass_values(const ts_device_run *run, ts_slot *near, ts_argument *out,
                             ts_error *err)
{
    const ts_kernel *k = run->kernel;
    const int64_t bytes = k->on_devices->value_count * (int64_t)sizeof *near;
    const ts_pending *p = k->on_devices->values_in_buffer ? run->pending : NULL;
    k->code.pack(k->slots, p ? p->far_values : near);
    *out = p ? TS_BUFFER_ARGUMENT(p->values) : (ts_argument){.value = near, .bytes = (size_t)bytes};
    if (!p) return TS_OK;
    return ts_upload(run->stream, (ts_place){p->values, 0}, p->far_values, ts_bytes_extent(bytes),
                     err);
}

ts_status ts_queue_run(const ts_device_run *run, int64_t record_words, ts_error *err)
{
    const ts_pending *p = run->pending;
    const ts_place record = {p ? p->record : NULL, 0};
    const int count = FIXED_ARGUMENTS + (int)run->kernel->plan.arrays.count;
    ts_slot values[MOST_VALUE_ARGUMENTS];
    ts_argument arguments[TS_MOST_KERNEL_ARGUMENTS];
    arguments[1] = TS_VALUE_ARGUMENT(run->layout);
    arguments[2] = TS_BUFFER_ARGUMENT(record.buffer);
    arguments[3] = TS_BUFFER_ARGUMENT(p ? p->scratch : NULL);
    ts_status status;
    if ((status = pass_arrays(run, arguments + FIXED_ARGUMENTS, err)) ||
        (status = pass_values(run, values, arguments, err)))
        return status;
    if (run->watched &&
        (status = ts_device_zero(run->stream, record, TS_FAULT_WORDS * sizeof(ts_slot), err)))
        return status;
    status = ts_device_launch(run->stream, run->compiled, run->grid, count, arguments, err);
    const int64_t skipped = run->watched ? 0 : TS_FAULT_WORDS, word = sizeof(ts_slot);
    if (status || !p || record_words == skipped) return status;
    return ts_download(run->stream, p->mirror + skipped, (ts_place){p->record, skipped * word},
                       ts_bytes_extent((record_words - skipped) * word), err);
}

/* A tuned launch is the script's own, timed: nothing runs twice. */
static ts_status queue_and_time(const ts_device_run *run, int64_t words, ts_tuning *tuning,
                                ts_error *err)
{
    ts_status status = ts_stream_wait(run->stream, err);
    const double start = ts_seconds();
    if (status || (status = ts_queue_run(run, words, err)) ||
        (status = ts_stream_wait(run->stream, err)))
        return status;
    if (!run->pending || !ts_pending_fault(run->pending).site)
        ts_tuning_note(tuning, ts_seconds() - start);
    return TS_OK;
}

static ts_status start(ts_device_run *run, bool tune, ts_error *err)
{
    const ts_kernel *k = run->kernel;
    const int64_t stride = ts_total_slots(&k->plan);
    ts_tuning *tuning = tune && !stride && !k->range.group[0] ? ts_tuning_for(k, run->facts) : NULL;
    ts_status status =
        compile_to_fit(run, tuning ? ts_tuning_group(tuning) : first_group_size(k), err);
    if (status) return status;
    const int64_t groups = lay_out_grid(run);
    const int64_t partials =
        k->plan.by_function ? ts_min(ts_ordered_stretches(k), groups * run->grid.group[0]) : groups;
    const int64_t words = TS_FAULT_WORDS + partials * stride;
    if (!run->watched && !stride && !scratch_per_group(run, run->grid.group[0]) &&
        !k->on_devices->values_in_buffer)
        run->pending = NULL;
    else if ((status = furnish(run, groups, words, err)))
        return status;
    if (k->plan.by_function) return ts_reduce_in_order(run, partials, err);
    status = tuning && !ts_tuning_is_done(tuning) ? queue_and_time(run, words, tuning, err)
                                                  : ts_queue_run(run, words, err);
    if (status || !run->pending) return status;
    run->pending->partials = stride ? partials : 0;
    return ts_event_record(run->stream, &run->pending->event, err);
}

static ts_device_run run_of(ts_kernel *kernel, ts_stream *stream)
{
    const int rank = kernel->range.rank;
    ts_device_run run = {kernel, stream, .facts = ts_device_facts_of(ts_stream_device(stream))};
    run.guarded = ts_box_size(&kernel->schedule.interior, rank) < ts_iterations(&kernel->range) ||
                  kernel->schedule.work > (run.facts->is_cpu ? LONG_ON_A_CPU : LONG_ON_A_GPU);
    run.watched = run.guarded || kernel->on_devices->fast_can_fault;
    return run;
}

ts_status ts_kernel_begin(ts_kernel *kernel, ts_stream *stream, bool tune, ts_pending **out,
                          ts_error *err)
{
    *out = NULL;
    if (kernel->plan.arrays.count > TS_MOST_KERNEL_ARGUMENTS - FIXED_ARGUMENTS)
        return TS_FAIL(err, TS_INVALID, "a kernel on a device can use at most %d arrays",
                       TS_MOST_KERNEL_ARGUMENTS - FIXED_ARGUMENTS);
    if (kernel->schedule.chunks == 0) {
        if (!kernel->plan.totals.count) return TS_OK;
        *out = ts_pending_new(kernel, ts_stream_device(stream), err);
        return *out ? TS_OK : TS_NO_MEMORY;
    }
    ts_device_run run = run_of(kernel, stream);
    const ts_status status = start(&run, tune, err);
    if (!status) {
        *out = run.pending;
    } else if (run.pending) {
        ts_error later;
        ts_stream_wait(stream, &later);
        ts_pending_free(run.pending);
    }
    return status;
}

char *ts_kernel_device_text(ts_kernel *kernel, ts_stream *stream, ts_error *err)
{
    const ts_device_run run = run_of(kernel, stream);
    return text_for(&run, form_of(&run, first_group_size(kernel)), err);
}
