/* Strided views of reference-counted storage. New arrays are column-major. */
#ifndef TS_ARRAY_H
#define TS_ARRAY_H
#include <stdbool.h>
#include <stdint.h>

#include "base/dtype.h"
#include "base/error.h"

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

/* The elements are not initialised. On failure *out holds nothing. */
ts_status ts_array_new(ts_dtype dtype, int rank, const int64_t *shape, ts_array *out,
                       ts_error *err);
void ts_array_release(ts_array *a);

/* The address of the first element: the one way to an array's bytes. */
void *ts_array_acquire(const ts_array *a, ts_access access);

int64_t ts_array_count(const ts_array *a);
bool ts_array_is_contiguous(const ts_array *a);

/* Makes *out a contiguous array of the given type with a's values, sharing a's storage if it can.
 */
ts_status ts_array_contiguous(const ts_array *a, ts_dtype dtype, ts_array *out, ts_error *err);
#endif
