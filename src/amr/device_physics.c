#include "amr/device_physics.h"

#include <stdlib.h>
#include <string.h>

#include "base/integers.h"
#include "base/memory.h"
#include "parallel/launch.h"

/* Small, since a scheme takes many registers. */
enum { GROUP = 128 };

struct ts_device_physics {
    char *text;
    int sweeps[TS_SCHEMES];
    ts_cargo captured;
    ts_device_kernel *kernels[TS_MOST_DEVICES][TS_SCHEMES];
};

static ts_region cargo_region(const ts_handle *handle)
{
    const ts_cargo *cargo = (const ts_cargo *)handle;
    return (ts_region){cargo->data, cargo->bytes, 1, cargo->bytes};
}

const ts_handle_kind ts_cargo_kind = {.description_bytes = sizeof(ts_cargo),
                                      .region = cargo_region};

ts_status ts_cargo_resize(ts_cargo *cargo, int64_t bytes, ts_error *err)
{
    if (bytes > cargo->room) {
        free(cargo->data);
        cargo->data = ts_allocate(bytes, 1, "the mesh's work for a device", err);
        cargo->room = cargo->data ? bytes : 0;
    }
    cargo->bytes = cargo->data ? bytes : 0;
    return cargo->data ? TS_OK : TS_NO_MEMORY;
}

ts_status ts_device_physics_new(char *text, const int sweeps[TS_SCHEMES], ts_device_physics **out,
                                ts_error *err)
{
    ts_device_physics *physics = *out = ts_allocate(1, sizeof **out, "the scheme", err);
    if (!physics) return free(text), TS_NO_MEMORY;
    *physics = (ts_device_physics){text, .captured.handle = {&ts_cargo_kind, .stays = true}};
    memcpy(physics->sweeps, sweeps, sizeof physics->sweeps);
    return TS_OK;
}

void ts_device_physics_free(ts_device_physics *physics)
{
    ts_device_physics_forget(physics);
    if (physics) free(physics->text);
    free(physics);
}

ts_status ts_device_physics_capture(ts_device_physics *physics, const ts_inline *terms,
                                    ts_error *err)
{
    if (!physics) return TS_OK;
    ts_device_physics_forget(physics);
    const int64_t slot_bytes = terms->slot_count * (int64_t)sizeof(ts_slot);
    int64_t used = ts_round_up(slot_bytes, TS_ALIGNMENT), bytes = used;
    for (int64_t i = 0; i < terms->array_count; i++)
        bytes += ts_round_up(terms->arrays[i].bytes, TS_ALIGNMENT);
    const ts_status status = ts_cargo_resize(&physics->captured, bytes, err);
    if (status) return status;
    ts_slot *slots = memcpy(physics->captured.data, terms->slots, (size_t)slot_bytes);
    for (const ts_captured_array *a = terms->arrays; a < terms->arrays + terms->array_count; a++) {
        if (a->bytes)
            memcpy((char *)slots + used, (char *)slots[a->slot].p - a->before, (size_t)a->bytes);
        slots[a->slot].i = used + a->before;
        used += ts_round_up(a->bytes, TS_ALIGNMENT);
    }
    return TS_OK;
}

void ts_device_physics_forget(ts_device_physics *physics)
{
    if (!physics) return;
    ts_handle_forget(&physics->captured.handle);
    free(physics->captured.data);
    physics->captured = (ts_cargo){physics->captured.handle, NULL, 0, 0};
}

ts_handle *ts_captured_handle(ts_device_physics *physics)
{
    return &physics->captured.handle;
}

ts_status ts_queue_parcel(ts_device_physics *physics, ts_batch *batch, ts_scheme scheme,
                          const ts_mesh_parcel *parcel, int64_t widest_sweep, ts_error *err)
{
    static const char *const names[TS_SCHEMES] = {"sweep_volumes", "sweep_differences"};
    ts_device *device = ts_stream_device(batch->stream);
    ts_device_kernel **kernel = &physics->kernels[ts_device_facts_of(device)->index][scheme];
    ts_status status =
        *kernel ? TS_OK : ts_device_compile(device, physics->text, names[scheme], kernel, err);
    if (status) return status;

    int sweep;
    ts_place places[TS_PARCEL_USES + 1];
    ts_argument arguments[2 + 2 * (TS_PARCEL_USES + 1)] = {TS_VALUE_ARGUMENT(*parcel),
                                                           TS_VALUE_ARGUMENT(sweep)};
    const int64_t number_each = parcel->count * (int64_t)sizeof(double);
    for (int use = 0; use <= TS_PARCEL_USES; use++) {
        places[use] = use < TS_PARCEL_USES
                          ? ts_batch_place(batch, 0, use)
                          : ts_batch_room(batch, number_each * parcel->scratch_size);
        arguments[2 + 2 * use] = TS_BUFFER_ARGUMENT(places[use].buffer);
        arguments[3 + 2 * use] = TS_VALUE_ARGUMENT(places[use].offset);
    }
    if (batch->status) return batch->status;

    const int64_t group = ts_min(GROUP, ts_device_kernel_largest_group(*kernel));
    const ts_grid grid = {{(widest_sweep + group - 1) / group, parcel->count}, {group}};
    status = ts_device_zero(batch->stream, places[TS_RESULTS_USE], number_each, err);
    for (sweep = 0; !status && sweep < physics->sweeps[scheme]; sweep++)
        status = ts_device_launch(batch->stream, *kernel, grid,
                                  sizeof arguments / sizeof *arguments, arguments, err);
    return status;
}
