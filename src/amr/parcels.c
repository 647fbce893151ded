/* Each task's row and column are the first and the end of its part of the phase's work. */
#include "amr/parcels.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/integers.h"
#include "base/memory.h"
#include "base/threads.h"

enum { LINE = TS_ALIGNMENT / sizeof(double), NUMBER = sizeof(double) };

/* A parcel is large enough to hide its launches, and small enough that several are under way. */
enum { LEAST_BYTES = 2 << 20, MOST_BYTES = 64 << 20, PARCELS_IN_MEMORY = 16, MOST_PATCHES = 65535 };
enum { LEAST_PARCELS = 4, WIDEST_LAYERS = 2 };

void ts_parcels_release(ts_parcels *parcels)
{
    for (ts_parcel *parcel = parcels->of; parcel < parcels->of + TS_MOST_PARCELS; parcel++) {
        free(parcel->records.data);
        free(parcel->results.data);
    }
}

static int64_t value_count(const ts_mesh *mesh)
{
    return mesh->setup.fields * ts_patch_cells(mesh);
}

/* How many of a step's `values` the stage reads. */
static int values_read(ts_scheme scheme, int stage)
{
    return scheme == TS_FINITE_VOLUMES ? 0 : stage + 1 < TS_RK_STAGES ? 1 : TS_RK_STAGES;
}

static ts_mesh_parcel layout_of(const ts_phase *phase, int64_t first, int64_t end)
{
    const ts_mesh *mesh = phase->mesh;
    const int read = values_read(ts_phase_patch(phase, first)->scheme, phase->stage);
    ts_mesh_parcel layout = {end - first, phase->stage, .label_at = ts_mesh_padded_size(mesh),
                             .time = phase->moment.time};
    layout.values_at = layout.label_at + LINE;
    layout.record_size = layout.values_at + ts_round_up(read * value_count(mesh), LINE);
    layout.scratch_size = ts_round_up((int64_t)mesh->physics->scratch_bytes / NUMBER, LINE);
    memcpy(layout.low, mesh->setup.low, sizeof layout.low);
    memcpy(layout.spacing, mesh->levels[phase->level].spacing, sizeof layout.spacing);
    return layout;
}

static ts_parcel *parcel_of(const ts_task *task, int use_of_records)
{
    return ts_task_data(task, use_of_records);
}

static ts_status write_record(const ts_phase *phase, const ts_patch *patch, ts_mesh_parcel *layout,
                              double *record, ts_error *err)
{
    ts_patch_step step = phase->step_of(phase, patch);
    const ts_status status =
        ts_gather(phase->mesh, phase->level, patch, &phase->moment, record, &step.in, err);
    if (status) return status;
    const int64_t *first = step.in.cells.first, count = value_count(phase->mesh);
    const ts_mesh_label label = {{first[0], first[1], first[2]}, step.sides};
    memcpy(record + layout->label_at, &label, sizeof label);
    for (int v = 0; v < values_read(patch->scheme, phase->stage); v++)
        memcpy(record + layout->values_at + v * count, step.values[v], (size_t)count * NUMBER);
    layout->dt = step.dt;
    return TS_OK;
}

/* As a handle's `device`. Parcels are dealt out in turn. */
static int8_t device_for(const ts_mesh_setup *setup, int64_t turn)
{
    ts_device *devices[TS_MOST_DEVICES];
    const int count = ts_devices_with(setup->device, devices);
    int chosen = (int)(turn % count);
    while (setup->device_alone && devices[chosen] != setup->device) chosen = (chosen + 1) % count;
    return (int8_t)(chosen + 1);
}

/* Gathering works in the room of the records that follow, so there is some past the last. */
static ts_status fill_parcel(const ts_task *task, ts_worker *worker, ts_error *err)
{
    (void)worker;
    const ts_phase *phase = task->context;
    const ts_mesh *mesh = phase->mesh;
    ts_parcel *parcel = parcel_of(task, 0);
    ts_mesh_parcel *layout = &parcel->layout;
    *layout = layout_of(phase, task->row, task->column);
    parcel->results.handle.device = device_for(&mesh->setup, parcel->turn);
    const int64_t bytes = layout->count * layout->record_size * NUMBER;
    ts_status status = ts_cargo_resize(
        &parcel->records, bytes + TS_ROOM_PATCHES * ts_mesh_padded_size(mesh) * NUMBER, err);
    if (!status)
        status = ts_cargo_resize(&parcel->results, layout->count * (1 + value_count(mesh)) * NUMBER,
                                 err);
    if (!status) parcel->records.bytes = bytes;
    for (int64_t i = 0; !status && i < layout->count; i++)
        status = write_record(phase, ts_phase_patch(phase, task->row + i), layout,
                              (double *)parcel->records.data + i * layout->record_size, err);
    return status;
}

static ts_status queue_parcel(ts_batch *batch, ts_error *err)
{
    const ts_task *task = batch->tasks[0];
    const ts_phase *phase = task->context;
    const ts_mesh *mesh = phase->mesh;
    int64_t widest_sweep = 1;
    for (int axis = 0; axis < mesh->setup.dimension; axis++)
        widest_sweep *= mesh->setup.patch[axis] + 2 * (int64_t)WIDEST_LAYERS;
    return ts_queue_parcel(mesh->physics->on_device, batch,
                           ts_phase_patch(phase, task->row)->scheme,
                           &parcel_of(task, TS_RECORDS_USE)->layout, widest_sweep, err);
}

static int64_t workspace_of(const ts_task *task, int64_t variant, int count)
{
    (void)variant;
    const ts_mesh_parcel *layout = &parcel_of(task, TS_RECORDS_USE)->layout;
    return count * layout->count * layout->scratch_size * NUMBER;
}

static const ts_device_body ON_DEVICE = {queue_parcel, .workspace = workspace_of, .unit = "patch"};

/* For when the engine cannot have the devices. */
static ts_status fail_every_patch(const ts_task *task, ts_worker *worker, ts_error *err)
{
    (void)worker, (void)err;
    const ts_parcel *parcel = parcel_of(task, TS_RECORDS_USE);
    for (int64_t i = 0; i < parcel->layout.count; i++)
        ((double *)parcel->results.data)[i] = INFINITY;
    return TS_OK;
}

static void take_result(const ts_phase *phase, ts_patch *patch, const double *values, double rate)
{
    const bool last = phase->stage + 1 == ts_stages(patch->scheme);
    memcpy(phase->step_of(phase, patch).values[last ? TS_RK_STAGES : phase->stage + 1], values,
           (size_t)value_count(phase->mesh) * NUMBER);
    if (last) patch->rate = rate;
    phase->after_update(phase, patch);
    phase->mesh->device_updates++;
}

/* The CPU does a patch that failed again, from the same input, and can say what is wrong. */
static ts_status empty_parcel(const ts_task *task, ts_worker *worker, ts_error *err)
{
    const ts_phase *phase = task->context;
    const double *rates = parcel_of(task, 0)->results.data;
    const int64_t count = task->column - task->row;
    ts_status status = TS_OK;
    for (int64_t i = 0; !status && i < count; i++) {
        const int64_t item = task->row + i;
        if (rates[i] < INFINITY)
            take_result(phase, ts_phase_patch(phase, item),
                        rates + count + i * value_count(phase->mesh), rates[i]);
        else
            status = ts_run_batch(&(ts_task){.context = phase, item, item + 1}, worker, err);
    }
    return status;
}

static int parcels_in_turn(void)
{
    const int threads = ts_thread_count();
    return (int)ts_min(2 * threads < LEAST_PARCELS ? LEAST_PARCELS : 2 * threads, TS_MOST_PARCELS);
}

static int64_t patches_in_parcel(const ts_phase *phase, int64_t first, int64_t end)
{
    const ts_mesh *mesh = phase->mesh;
    if (mesh->setup.unfused) return 1;
    const ts_mesh_parcel layout = layout_of(phase, first, end);
    const int64_t each = (layout.record_size + layout.scratch_size + value_count(mesh)) * NUMBER;
    const int64_t memory = (int64_t)ts_device_facts_of(mesh->setup.device)->memory;
    const int64_t even = layout.count * each / parcels_in_turn();
    const int64_t bytes = ts_min(even < LEAST_BYTES ? LEAST_BYTES : even,
                                 ts_min(MOST_BYTES, memory / PARCELS_IN_MEMORY));
    return ts_min((bytes + each - 1) / each, MOST_PATCHES);
}

static void submit_parcel(ts_graph *graph, ts_parcels *parcels, const ts_phase *phase,
                          int64_t first, int64_t end, ts_handle *token)
{
    const int64_t turn = parcels->turn++ % parcels_in_turn();
    ts_parcel *parcel = &parcels->of[turn];
    ts_handle *records = &parcel->records.handle, *results = &parcel->results.handle;
    if (!records->kind) {
        records->kind = results->kind = &ts_cargo_kind;
        results->placed = true;
        parcel->turn = turn;
    }
    ts_submit(graph, (ts_task){fill_parcel, TS_FOR_DEVICES, phase, first, end,
                               TS_USES({records, .access = TS_WRITE}, {results, .access = TS_WRITE},
                                       {token, .access = TS_READ}),
                               .kind = "fill parcel"});
    ts_submit(graph, (ts_task){fail_every_patch, TS_FOR_DEVICES, phase, first, end,
                               TS_USES({ts_captured_handle(phase->mesh->physics->on_device),
                                        .access = TS_READ},
                                       {records, .access = TS_READ}, {results, .access = TS_WRITE}),
                               .kind = phase->kind, .on_device = &ON_DEVICE});
    ts_submit(graph, (ts_task){empty_parcel, TS_ENCLAVES, phase, first, end,
                               TS_USES({records, .access = TS_READ}, {results, .access = TS_READ},
                                       {token, .access = TS_READ}),
                               .kind = "empty parcel"});
}

void ts_submit_parcels(ts_graph *graph, ts_parcels *parcels, const ts_phase *phase, int64_t first,
                       ts_handle *token)
{
    for (int64_t end; first < phase->work.count; first = end) {
        const ts_scheme scheme = ts_phase_patch(phase, first)->scheme;
        for (end = first; end < phase->work.count && ts_phase_patch(phase, end)->scheme == scheme;)
            end++;
        if (phase->stage >= ts_stages(scheme)) continue;
        const int64_t size = patches_in_parcel(phase, first, end);
        for (; first < end; first += size)
            submit_parcel(graph, parcels, phase, first, ts_min(first + size, end), token);
    }
}
