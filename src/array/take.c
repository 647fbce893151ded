#include <inttypes.h>
#include <string.h>

#include "array/strips.h"

typedef struct take_job {
    ts_elements source;
    const int64_t *rows;
    int64_t source_rows, taken_rows;
    char *out;
} take_job;

static inline void gather(const take_job *job, ts_span span, size_t size)
{
    const ts_elements *source = &job->source;
    int64_t row = span.first % job->taken_rows, column = span.first / job->taken_rows;
    for (int64_t i = span.first; i < span.first + span.count; i++) {
        const int64_t position = column * job->source_rows + job->rows[row] - 1;
        const void *element = source->rank == 1
                                  ? source->data + position * source->strides[0] * (int64_t)size
                                  : ts_element_at(source, position);
        memcpy(job->out + (size_t)i * size, element, size);
        if (++row == job->taken_rows) {
            row = 0;
            column++;
        }
    }
}

static ts_status take_strip(const void *context, ts_span span, ts_error *err)
{
    (void)err;
    const take_job *job = context;
    const size_t size = ts_dtype_size(job->source.dtype);
    /* A constant size turns each copy into one move. */
    if (size == sizeof(double))
        gather(job, span, sizeof(double));
    else if (size == sizeof(float))
        gather(job, span, sizeof(float));
    else
        gather(job, span, size);
    return TS_OK;
}

static ts_status marked_positions(const ts_array *mask, ts_array *out, ts_error *err)
{
    ts_array packed;
    ts_status status = ts_array_contiguous(mask, TS_BOOL, &packed, err);
    if (status) return status;
    const uint8_t *marks = ts_array_acquire(&packed, TS_READ);
    const int64_t count = ts_array_count(&packed);
    int64_t marked = 0;
    for (int64_t i = 0; i < count; i++) marked += marks[i] != 0;
    status = ts_array_new(TS_I64, 1, &marked, out, err);
    if (!status) {
        int64_t *positions = ts_array_acquire(out, TS_WRITE);
        for (int64_t i = 0, found = 0; found < marked; i++) {
            positions[found] = i + 1;
            found += marks[i] != 0;
        }
    }
    ts_array_release(&packed);
    return status;
}

static ts_status checked_indices(const ts_array *rows, int64_t extent, ts_array *out, ts_error *err)
{
    const ts_status status = ts_array_contiguous(rows, TS_I64, out, err);
    if (status) return status;
    const int64_t *indices = ts_array_acquire(out, TS_READ);
    for (int64_t i = 0; i < out->shape[0]; i++) {
        const int64_t index = indices[i];
        if (index >= 1 && index <= extent) continue;
        ts_array_release(out);
        return TS_FAIL(err, TS_INVALID, "index %" PRId64 " is out of range 1..%" PRId64, index,
                       extent);
    }
    return TS_OK;
}

ts_status ts_array_row_indices(const ts_array *rows, int64_t extent, ts_array *out, ts_error *err)
{
    *out = (ts_array){0};
    if (rows->rank != 1)
        return TS_FAIL(err, TS_INVALID, "cannot choose among %" PRId64 " rows with the shape %s",
                       extent, ts_describe_shape(rows->rank, rows->shape).text);
    if (rows->dtype != TS_BOOL) return checked_indices(rows, extent, out, err);
    if (rows->shape[0] == extent) return marked_positions(rows, out, err);
    return TS_FAIL(err, TS_INVALID, "the mask has %" PRId64 " rows, but the data has %" PRId64,
                   rows->shape[0], extent);
}

ts_status ts_array_take(const ts_array *a, const ts_array *rows, ts_array *out, ts_error *err)
{
    ts_array indices = {0}, result = *a;
    *out = (ts_array){0};
    if (a->rank == 0) return TS_FAIL(err, TS_INVALID, "a complex number has no rows");
    ts_status status = rows->dtype == TS_BOOL && ts_array_same_shape(a, rows)
                           ? marked_positions(rows, &indices, err)
                           : ts_array_row_indices(rows, a->shape[0], &indices, err);
    if (status) goto done;

    result.shape[0] = indices.shape[0];
    if (rows->rank > 1) result.rank = 1;
    if ((status = ts_array_new(a->dtype, result.rank, result.shape, out, err))) goto done;
    const take_job job = {ts_elements_of(a, TS_READ), ts_array_acquire(&indices, TS_READ),
                          a->shape[0], indices.shape[0], ts_array_acquire(out, TS_WRITE)};
    if ((status = ts_for_strips(ts_array_count(out), take_strip, &job, err))) ts_array_release(out);
done:
    ts_array_release(&indices);
    return status;
}
