#include "array/strips.h"

#include <omp.h>

#include "base/interrupt.h"
#include "base/threads.h"

enum { WORTH_A_TEAM = 64 * TS_STRIP };

ts_elements ts_elements_of(const ts_array *a, ts_access access)
{
    ts_elements e; /* clearing the unused axes would be a tenth of a small operation's time */
    e.data = ts_array_acquire(a, access);
    e.dtype = a->dtype;
    e.rank = 1;
    e.shape[0] = e.strides[0] = 1;
    for (int axis = 0; axis < a->rank; axis++) {
        const int64_t extent = a->shape[axis], stride = a->strides[axis];
        int last = e.rank - 1;
        if (extent == 1) continue;
        if (e.shape[last] != 1 && stride == e.shape[last] * e.strides[last]) {
            e.shape[last] *= extent;
            continue;
        }
        if (e.shape[last] != 1) last = e.rank++;
        e.shape[last] = extent;
        e.strides[last] = stride;
    }
    return e;
}

void *ts_element_at(const ts_elements *e, int64_t position)
{
    int64_t offset = 0;
    for (int axis = 0; axis < e->rank - 1; axis++) {
        offset += position % e->shape[axis] * e->strides[axis];
        position /= e->shape[axis];
    }
    offset += position * e->strides[e->rank - 1];
    return e->data + offset * (int64_t)ts_dtype_size(e->dtype);
}

void *ts_span_room(const ts_elements *e, ts_span span, ts_dtype dtype, void *spare)
{
    const bool in_place =
        e->dtype == dtype && e->strides[0] == 1 && span.count <= ts_left_in_column(e, span.first);
    return in_place ? ts_element_at(e, span.first) : spare;
}

static ts_status transfer(const ts_elements *e, ts_span span, ts_run packed, ts_access access,
                          ts_error *err)
{
    while (span.count > 0) {
        const int64_t left = ts_left_in_column(e, span.first);
        const int64_t count = left < span.count ? left : span.count;
        const ts_run column = {ts_element_at(e, span.first), e->dtype, e->strides[0]};
        const ts_status status = access == TS_READ ? ts_convert(packed, column, count, err)
                                                   : ts_convert(column, packed, count, err);
        if (status) return status;
        packed.data = (char *)packed.data + (size_t)count * ts_dtype_size(packed.dtype);
        span = (ts_span){span.first + count, span.count - count};
    }
    return TS_OK;
}

const void *ts_span_read(const ts_elements *e, ts_span span, ts_dtype dtype, void *spare,
                         ts_error *err)
{
    const void *room = ts_span_room(e, span, dtype, spare);
    if (room != spare) return room;
    return transfer(e, span, (ts_run){spare, dtype, 1}, TS_READ, err) ? NULL : spare;
}

ts_status ts_span_write(const ts_elements *e, ts_span span, ts_dtype dtype, const void *values,
                        ts_error *err)
{
    if (values == ts_span_room(e, span, dtype, NULL)) return TS_OK;
    return transfer(e, span, (ts_run){(void *)values, dtype, 1}, TS_WRITE, err);
}

/* Runs share `part` of `parts` equal shares of the pieces. */
static ts_status run_share(int64_t pieces, int part, int parts, ts_piece_body *body,
                           const void *context, ts_error *err)
{
    const int64_t end = pieces * (part + 1) / parts;
    ts_status status = TS_OK;
    for (int64_t piece = pieces * part / parts; piece < end && !status; piece++) {
        status = ts_poll_interrupt(err);
        if (!status) status = body(context, piece, err);
    }
    return status;
}

ts_status ts_for_pieces(int64_t pieces, int64_t elements, ts_piece_body *body, const void *context,
                        ts_error *err)
{
    if (pieces < 2 || elements < WORTH_A_TEAM) return run_share(pieces, 0, 1, body, context, err);
    ts_status status = TS_OK;
    int earliest = TS_MAX_THREADS;
#pragma omp parallel num_threads(ts_thread_count())
    {
        const int part = omp_get_thread_num();
        ts_error own_err;
        const ts_status own =
            run_share(pieces, part, omp_get_num_threads(), body, context, &own_err);
        if (own) {
#pragma omp critical(ts_strip_failure)
            if (part < earliest) {
                earliest = part; /* NOLINT(clang-analyzer-deadcode.DeadStores): shared */
                status = own;
                *err = own_err;
            }
        }
    }
    return status;
}

typedef struct strip_job {
    int64_t count;
    ts_strip_body *body;
    const void *context;
} strip_job;

static ts_status run_strip(const void *context, int64_t strip, ts_error *err)
{
    const strip_job *job = context;
    const int64_t first = strip * TS_STRIP, left = job->count - first;
    return job->body(job->context, (ts_span){first, left < TS_STRIP ? left : TS_STRIP}, err);
}

ts_status ts_for_strips(int64_t count, ts_strip_body *body, const void *context, ts_error *err)
{
    const strip_job job = {count, body, context};
    return ts_for_pieces(ts_strip_count(count), count, run_strip, &job, err);
}
