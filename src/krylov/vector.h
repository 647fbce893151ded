/* Vectors wherever they live: arrays of any shape, plain or split, of f64, f32, f16, bf16, c128 or
 * c64. Halos are no part of a vector. */
#ifndef TS_KRYLOV_VECTOR_H
#define TS_KRYLOV_VECTOR_H
#include "array/split.h"

/* Holds one reference to one of the two. A zeroed one holds nothing and may be released. */
typedef struct ts_vector {
    ts_array array;
    ts_split split;
} ts_vector;

static inline bool ts_vector_is_split(const ts_vector *v)
{
    return v->split.store != NULL;
}

static inline bool ts_vector_exists(const ts_vector *v)
{
    return v->split.store || v->array.storage;
}

/* For the type and the shape alone. */
static inline const ts_array *ts_vector_whole(const ts_vector *v)
{
    return ts_vector_is_split(v) ? &v->split.whole : &v->array;
}

ts_vector ts_vector_share(const ts_vector *v);
void ts_vector_release(ts_vector *v);

/* This rank's pieces; a plain vector has one. */
int ts_vector_pieces(const ts_vector *v);

/* Makes *out a reference to a piece's own elements. They are contiguous unless an axis before the
 * last has halos. Whoever writes to them calls ts_vector_touch, on every rank. */
ts_status ts_vector_piece(const ts_vector *v, int i, ts_array *out, ts_error *err);
void ts_vector_touch(const ts_vector *v);

/* ts_agree among the ranks that share v. */
ts_status ts_vector_agree(const ts_vector *v, ts_status status, ts_error *err);

/* The column-major position, in the whole vector, of a piece's first element. The piece may be one
 * past this rank's last. */
int64_t ts_vector_piece_start(const ts_vector *v, int i);

/* Copies between any two arrays of one shape, or from one with no axes, converting the type.
 * Collective if either is distributed. `to` is no view of a split array. */
ts_status ts_vector_assign(const ts_vector *to, const ts_vector *from, ts_error *err);
#endif
