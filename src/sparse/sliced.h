/* One piece of a sparse matrix, laid out for its product (see kernels/sparse_layout.h) on one
 * device. Its own columns are those of the piece of x that lies there; the others are its ghosts.
 */
#ifndef TS_SPARSE_SLICED_H
#define TS_SPARSE_SLICED_H
#include "array/on_device.h"
#include "sparse/csr.h"

/* Loose rows, their columns and their values follow each other. The tails are the ends of rows that
 * are longer than their neighbours, and the border has the entries in the ghosts' columns. */
enum {
    TS_SLICES,
    TS_STEPS,
    TS_OFFSETS,
    TS_SETS,
    TS_TAILS,
    TS_BORDER = TS_TAILS + 3,
    TS_CHUNKS = TS_BORDER + 3,
    TS_SECTIONS
};

/* Where a thread's unit of work begins. The list ends with one more. */
typedef struct ts_chunk {
    int64_t row, tail;
    double dot[2]; /* its part of the last product's */
} ts_chunk;

/* A zeroed one may be released. */
typedef struct ts_sliced {
    ts_dtype dtype;
    int64_t rows, work;
    int64_t at[TS_SECTIONS], counts[TS_SECTIONS]; /* bytes into `memory`, and items */
    ts_array memory;
} ts_sliced;

/* `ghosts` gets the other columns that have entries, as rising int32_t; the caller frees it. */
ts_status ts_sliced_new(const ts_csr *rows, int64_t first_column, int64_t end_column,
                        ts_dtype dtype, ts_device *device, ts_sliced *out, ts_list *ghosts,
                        ts_error *err);

/* The arrays below are contiguous, of a's type and on its device, and have been prepared. On the
 * CPU, with^H times what is written is added to `dot`, unless `with` is NULL. */

/* y <- the own columns times x. */
ts_status ts_sliced_multiply(const ts_sliced *a, const ts_array *x, const ts_array *y,
                             const ts_array *with, double dot[2], ts_error *err);

/* y <- y + the other columns times the ghosts. */
ts_status ts_sliced_add_border(const ts_sliced *a, const ts_array *ghosts, const ts_array *y,
                               const ts_array *with, double dot[2], ts_error *err);

/* picked <- the elements of x that `which` lists, as i32 from 0. */
ts_status ts_pick(const ts_array *which, const ts_array *x, const ts_array *picked, ts_error *err);
#endif
