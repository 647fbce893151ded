/* The layout of storage, for this folder alone. */
#ifndef TS_STORAGE_H
#define TS_STORAGE_H
#include <stdatomic.h>

#include "array/expression.h"
#include "array/on_device.h"
#include "array/promise.h"

/* Owns the arrays that its formula reads, which are broadcast to its shape. */
typedef struct ts_expression {
    ts_formula formula;
    ts_array operands[TS_MAX_OPERANDS];
    ts_array result; /* holds no reference */
    bool computed;   /* a pass has worked out its values without keeping them */
    struct ts_expression *older, *newer;
} ts_expression;

typedef struct ts_sides ts_sides;

/* Has bytes or a pending expression; with neither, its values were lost for lack of memory. */
struct ts_storage {
    _Atomic int64_t references;
    int64_t readers; /* the references that belong to pending expressions */
    char *bytes;
    ts_expression *pending;
    uint64_t size;
    ts_device *device;
    ts_sides *sides; /* NULL until the device has a copy */
    bool reserved;   /* the bytes are only address space until they are touched */
    bool roams, pinned;
    ts_access promised; /* see promise.h */
};

static inline bool ts_storage_must_wait(const ts_storage *storage, ts_access access)
{
    return storage->promised && (storage->promised | access) & TS_WRITE;
}

/* Both give one reference, or NULL for lack of memory. */
ts_storage *ts_storage_new(uint64_t size, ts_error *err);
ts_storage *ts_storage_without_bytes(uint64_t size, ts_error *err);

ts_status ts_storage_new_on(ts_device *device, uint64_t size, ts_storage **out, ts_error *err);

/* Counts the device's side of a storage, towards ts_array_bytes_allocated or _freed. */
void ts_storage_count(const ts_storage *storage, bool freed);

ts_status ts_sides_new(ts_storage *storage, bool host_has_values, ts_error *err);
void ts_sides_free(ts_storage *storage);

/* Both take an array that has been prepared, and the first one that has sides. */
void ts_sides_acquire_host(const ts_array *a, ts_access access);
ts_status ts_sides_acquire_device(const ts_array *a, ts_stream *stream, ts_access access,
                                  ts_place *out, ts_error *err);

/* Move a contiguous array's values straight from or to other host memory, and wait. The first takes
 * a prepared array, and the second one that has been prepared for a write. */
ts_status ts_sides_read(const ts_array *a, void *to, ts_error *err);
ts_status ts_sides_write(const ts_array *a, const void *from, ts_error *err);

/* Frees the device's side, after bringing all its values to the host. */
ts_status ts_sides_withdraw(ts_storage *storage, ts_error *err);

/* ts_array_worker for a formula's operands. */
ts_device *ts_formula_worker(const ts_formula *f);

/* Writes into a target that has been prepared for it. The source may be anywhere, and broadcasts to
 * the target; if it is pending, it has as many elements. */
ts_status ts_store_array(const ts_array *target, const ts_array *source, ts_error *err);

/* Whether reading it on the host would neither evaluate nor download anything. */
bool ts_array_is_on_host(const ts_array *a);

/* Gives `empty` the bytes of `full`, whose only reference it takes. */
void ts_storage_adopt(ts_storage *empty, ts_storage *full);
void ts_storage_release(ts_storage *storage);

/* Sets out a contiguous array of the shape, with no storage. */
ts_status ts_array_lay_out(ts_dtype dtype, int rank, const int64_t *shape, ts_array *out,
                           ts_error *err);

/* Frees a pending expression, and lets go of its operands. */
void ts_expression_discard(ts_storage *storage);

/* ts_array_prepare for a caller that cannot fail. */
void ts_array_insist(const ts_array *a, ts_access access);
#endif
