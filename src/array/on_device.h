/* Arrays on devices. A storage has a home device and two sides that are kept coherent, a block at a
 * time: ts_array_acquire gives the host's side and ts_array_acquire_on the device's. An address
 * holds until the other side is acquired. Only the calling thread may use an array on a device. */
#ifndef TS_ON_DEVICE_H
#define TS_ON_DEVICE_H
#include "array/array.h"
#include "device/device.h"

/* Where work on the array runs: NULL for the CPU, and for an array with no axes. */
ts_device *ts_array_device(const ts_array *a);
const char *ts_array_device_name(const ts_array *a); /* "cpu", "cuda:0" */

/* Whether a's storage has taken its memory on the device yet. */
bool ts_array_has_device_side(const ts_array *a);

/* A new array that takes memory on the device now, and on the host only when it is read there. */
ts_status ts_array_new_on(ts_device *device, ts_dtype dtype, int rank, const int64_t *shape,
                          ts_array *out, ts_error *err);

/* Changes the home of an array that has never been acquired on a device. */
void ts_array_settle(const ts_array *a, ts_device *device);

/* Marks such an array as made from a list for one operation, whose device it then takes. */
void ts_array_let_roam(const ts_array *a);

/* Marks an array whose device was asked for by name, and which therefore never leaves it. */
void ts_array_pin(const ts_array *a);

/* The device that the arrays share, or an error that names two of them. NULL entries and arrays
 * with no axes go with any. If the default device has changed since the first array was made,
 * and none of them is pinned, arrays that differ move to the present one. */
ts_status ts_arrays_device(int count, const ts_array *const arrays[], ts_device **out,
                           ts_error *err);

/* The place of a's first element, for work that the caller then queues on a stream of a's device.
 * It prepares a (see expression.h), uploads what the host has changed, and makes the stream follow
 * the others that have used a. TS_WRITE keeps the elements that are not written. */
ts_status ts_array_acquire_on(const ts_array *a, ts_stream *stream, ts_access access, ts_place *out,
                              ts_error *err);

/* The same for ts_device_copy, whose stream may be of another device of the same back end. */
ts_status ts_array_acquire_for_copy(const ts_array *a, ts_stream *stream, ts_access access,
                                    ts_place *out, ts_error *err);

/* Prepares a and brings it to the host, so that ts_array_acquire has nothing left that can fail. */
ts_status ts_array_fetch(const ts_array *a, ts_error *err);

/* Frees a stream that arrays have been acquired on. Accepts NULL. */
void ts_array_free_stream(ts_stream *stream);

/* `check` is called whenever values have come back from a device, to report the failure of a kernel
 * that nobody waited for. */
void ts_array_after_waits(ts_status (*check)(ts_error *err));

/* Gives, once, the failure that ts_array_acquire had no way to report. */
ts_status ts_array_late_failure(ts_error *err);

/* The bytes that arrays have ever moved between the host and devices. */
uint64_t ts_array_bytes_moved(void);
#endif
