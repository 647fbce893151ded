/* Walks any view in column-major order, a strip of elements at a time, so that an operation is
 * written once, for contiguous values of a wide type. */
#ifndef TS_STRIPS_H
#define TS_STRIPS_H
#include "array/array.h"
#include "array/convert.h"

/* An acquired array, with neighbouring axes merged where its strides allow. */
typedef struct ts_elements {
    char *data;
    ts_dtype dtype;
    int rank;
    int64_t shape[TS_MAX_RANK], strides[TS_MAX_RANK];
} ts_elements;

typedef struct ts_span {
    int64_t first, count;
} ts_span;

ts_elements ts_elements_of(const ts_array *a, ts_access access);

/* The address of the element at a column-major position, counting from 0. */
void *ts_element_at(const ts_elements *e, int64_t position);

/* The elements from a position on that are strides[0] apart. */
static inline int64_t ts_left_in_column(const ts_elements *e, int64_t position)
{
    return e->shape[0] - (e->rank == 1 ? position : position % e->shape[0]);
}

/* Where the span lies, if it is contiguous and of this type; else `spare`. */
void *ts_span_room(const ts_elements *e, ts_span span, ts_dtype dtype, void *spare);

/* The span's values, at ts_span_room; NULL if one does not fit in the type. */
const void *ts_span_read(const ts_elements *e, ts_span span, ts_dtype dtype, void *spare,
                         ts_error *err);

/* Stores the values, unless they already lie at ts_span_room. */
ts_status ts_span_write(const ts_elements *e, ts_span span, ts_dtype dtype, const void *values,
                        ts_error *err);

typedef ts_status ts_strip_body(const void *context, ts_span span, ts_error *err);

/* Runs body on each strip of 0 .. count - 1, on all threads when there are many. The strips depend
 * on count alone. Reports an interrupt, or the failure of the earliest strip that failed. */
ts_status ts_for_strips(int64_t count, ts_strip_body *body, const void *context, ts_error *err);

typedef ts_status ts_piece_body(const void *context, int64_t piece, ts_error *err);

/* The same for `pieces` pieces of work, on `elements` elements in all. */
ts_status ts_for_pieces(int64_t pieces, int64_t elements, ts_piece_body *body, const void *context,
                        ts_error *err);

static inline int64_t ts_strip_count(int64_t count)
{
    return (count + TS_STRIP - 1) / TS_STRIP;
}
#endif
