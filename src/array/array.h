/* Strided views of reference-counted storage. New arrays are column-major. */
#ifndef TS_ARRAY_H
#define TS_ARRAY_H
#include <stdbool.h>
#include <stdint.h>

#include "array/convert.h"

enum { TS_MAX_RANK = 8 };

typedef struct ts_storage ts_storage;

/* Holds one reference to its storage. A zeroed ts_array holds nothing and may be released. */
typedef struct ts_array {
    ts_storage *storage;
    ts_dtype dtype;
    int rank;
    int64_t offset; /* offset and strides count elements */
    int64_t shape[TS_MAX_RANK];
    int64_t strides[TS_MAX_RANK];
} ts_array;

typedef enum ts_access { TS_READ = 1, TS_WRITE = 2, TS_READ_WRITE = 3 } ts_access;

/* An array for the host to fill, which belongs to the default device (see on_device.h). The
 * elements are not initialised. On failure *out holds nothing. */
ts_status ts_array_new(ts_dtype dtype, int rank, const int64_t *shape, ts_array *out,
                       ts_error *err);
void ts_array_release(ts_array *a);

/* Refuses a shape that no array can have. */
ts_status ts_check_extents(int rank, const int64_t *shape, ts_error *err);

/* A second reference to a's elements, which the caller releases. */
ts_array ts_array_share(const ts_array *a);

/* The bytes of all storage ever made and ever freed, by which a garbage collector can pace itself.
 */
uint64_t ts_array_bytes_allocated(void);
uint64_t ts_array_bytes_freed(void);

/* The host's address of the first element, with the values brought from a's device. A write first
 * evaluates the pending expressions that read them; one for which there is no memory fails when it
 * is next used. An array that is itself pending (see expression.h) needs ts_array_prepare first. */
void *ts_array_acquire(const ts_array *a, ts_access access);

int64_t ts_array_count(const ts_array *a);
bool ts_array_is_contiguous(const ts_array *a);
bool ts_array_same_shape(const ts_array *a, const ts_array *b);
bool ts_array_same_view(const ts_array *a, const ts_array *b);

/* Makes *out a contiguous array of the given type with a's values, sharing a's storage if it can.
 */
ts_status ts_array_contiguous(const ts_array *a, ts_dtype dtype, ts_array *out, ts_error *err);

/* Writes source, broadcast and converted, into target. They may overlap, or be pending. A value
 * that does not fit is an error that leaves target as it was. */
ts_status ts_array_assign(const ts_array *target, const ts_array *source, ts_error *err);

/* The same for a target that was just made: on failure its elements are undefined. */
ts_status ts_array_initialize(const ts_array *target, const ts_array *source, ts_error *err);
ts_status ts_array_fill(const ts_array *target, ts_scalar value, ts_error *err);

/* Makes *out the rows of a that `rows` lists, counting from 1, or marks, if it is a mask. A mask of
 * a's whole shape picks elements, in column-major order. */
ts_status ts_array_take(const ts_array *a, const ts_array *rows, ts_array *out, ts_error *err);

/* Makes *out the i64 indices that a list or a mask chooses among `extent` rows, checking each. */
ts_status ts_array_row_indices(const ts_array *rows, int64_t extent, ts_array *out, ts_error *err);

/* Whether its elements lie closer together along its last axis than along its first. */
bool ts_array_is_transposed(const ts_array *a);

/* A reference to a's values, for reading them in column-major order. A large transposed view on the
 * host is first copied, if there is memory, since that order would fetch each cache line many
 * times. */
ts_array ts_array_in_order(const ts_array *a);

/* The functions below change a view in place, and leave its reference alone. */

/* Keeps `count` indices of an axis, from `first` (counting from 0), `step` apart. */
void ts_array_slice(ts_array *a, int axis, int64_t first, int64_t count, int64_t step);

/* Fixes one index of an axis, counting from 0, and drops that axis. */
void ts_array_select(ts_array *a, int axis, int64_t index);

/* Reverses the order of the axes. */
void ts_array_transpose(ts_array *a);
void ts_array_swap_axes(ts_array *a, int first, int second);

/* Gives a contiguous array another shape with as many elements. */
ts_status ts_array_reshape(ts_array *a, int rank, const int64_t *shape, ts_error *err);

/* Repeats axes of extent 1, and missing last axes, to reach the shape. The result is for reading.
 */
ts_status ts_array_broadcast(ts_array *a, int rank, const int64_t *shape, ts_error *err);

/* Widens a shape, which starts with no axes, to the one to which it and a's both broadcast. */
ts_status ts_array_join_shapes(ts_array *layout, const ts_array *a, ts_error *err);

/* Gives views of one shape as few axes, at least one, as keep their elements in order. */
void ts_arrays_merge_axes(int count, ts_array *const views[]);

typedef struct ts_shape_text {
    char text[TS_MAX_RANK * 22 + 4];
} ts_shape_text;

ts_shape_text ts_describe_shape(int rank, const int64_t *shape); /* "{2, 3}" */
#endif
