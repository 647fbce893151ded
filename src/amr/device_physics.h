/* The schemes as a device's kernels, and the values that their terms capture. */
#ifndef TS_AMR_DEVICE_PHYSICS_H
#define TS_AMR_DEVICE_PHYSICS_H
#include "amr/physics.h"
#include "jit/inline.h"
#include "task/device.h"

#define TS_GLOBAL
#include "kernels/mesh_call.h"

/* Bytes that the engine moves between the host and the devices. */
typedef struct ts_cargo {
    ts_handle handle;
    void *data;
    int64_t bytes, room;
} ts_cargo;

extern const ts_handle_kind ts_cargo_kind;

/* Loses the contents. No device may have a copy. */
ts_status ts_cargo_resize(ts_cargo *cargo, int64_t bytes, ts_error *err);

typedef struct ts_device_physics ts_device_physics;

/* Takes the text, which a device compiles when it first needs it. */
ts_status ts_device_physics_new(char *text, const int sweeps[TS_SCHEMES], ts_device_physics **out,
                                ts_error *err);
void ts_device_physics_free(ts_device_physics *physics); /* accepts NULL */

/* These go before and after a series of steps, through which the devices keep their copies of the
 * captured values. Both accept NULL. */
ts_status ts_device_physics_capture(ts_device_physics *physics, const ts_inline *terms,
                                    ts_error *err);
void ts_device_physics_forget(ts_device_physics *physics);

ts_handle *ts_captured_handle(ts_device_physics *physics);

/* Queues a stage of the parcel's patches. No sweep of a patch has more cells than the widest. */
enum { TS_CAPTURED_USE, TS_RECORDS_USE, TS_RESULTS_USE, TS_PARCEL_USES }; /* of the batch's task */
ts_status ts_queue_parcel(ts_device_physics *physics, ts_batch *batch, ts_scheme scheme,
                          const ts_mesh_parcel *parcel, int64_t widest_sweep, ts_error *err);
#endif
