#include "array/strips.h"

#include <math.h>
#include <omp.h>

#include "array/box.h"
#include "array/common.h"
#include "base/clock.h"
#include "base/interrupt.h"
#include "base/threads.h"

enum { WORTH_A_TEAM = 64 * TS_STRIP };
static const double LEAST_SECONDS_AN_ELEMENT = 5e-11; /* reading 8 bytes from the cache */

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

/* Fills in the largest box that starts at the index and has at most `count` elements, which it
 * returns, and moves the index past it. `packed` holds the same elements in order. */
static int64_t next_box(const ts_elements *e, int64_t index[], int64_t count, char *packed,
                        ts_access access, ts_box *box)
{
    const int64_t size = box->size;
    char *own = e->data;
    for (int k = 0; k < e->rank; k++) own += index[k] * e->strides[k] * size;
    box->to = access == TS_READ ? packed : own;
    box->from = access == TS_READ ? own : packed;
    int64_t taken = 1;
    for (int k = 0;; k++) {
        const int64_t left = e->shape[k] - index[k], stride = e->strides[k] * size;
        const int64_t extent = left * taken <= count ? left : count / taken;
        box->axes[k] = access == TS_READ ? (ts_box_axis){extent, taken * size, stride}
                                         : (ts_box_axis){extent, stride, taken * size};
        taken *= extent;
        if (extent == e->shape[k] && k + 1 < e->rank) continue;
        box->rank = k + 1;
        for (index[k] += extent; k + 1 < e->rank && index[k] == e->shape[k]; index[++k]++)
            index[k] = 0;
        return taken;
    }
}

static void move_span(const ts_elements *e, ts_span span, char *packed, ts_access access)
{
    int64_t index[TS_MAX_RANK];
    for (int k = 0; k < e->rank - 1; span.first /= e->shape[k++])
        index[k] = span.first % e->shape[k];
    index[e->rank - 1] = span.first;
    ts_box box;
    box.size = (int64_t)ts_dtype_size(e->dtype);
    while (span.count > 0) {
        const int64_t taken = next_box(e, index, span.count, packed, access, &box);
        ts_move_box(&box);
        packed += taken * box.size;
        span.count -= taken;
    }
}

/* Converts the start of a span, and returns how many elements that took, or 0 on failure. Those
 * that are scattered cross by way of a strip, so that the conversion runs on vectors. */
static int64_t convert_some(const ts_elements *e, ts_span span, ts_run packed, ts_access access,
                            ts_error *err)
{
    enum { LONG_COLUMN = 256 };
    ts_strip spare;
    const int64_t left = ts_left_in_column(e, span.first);
    const bool direct = (e->strides[0] == 1 || e->strides[0] == 0) &&
                        (left >= span.count || e->shape[0] >= LONG_COLUMN);
    span.count = least(span.count, direct ? left : TS_STRIP);
    const ts_run own = direct ? (ts_run){ts_element_at(e, span.first), e->dtype, e->strides[0]}
                              : (ts_run){&spare, e->dtype, 1};
    if (!direct && access == TS_READ) move_span(e, span, own.data, access);
    if (access == TS_READ ? ts_convert(packed, own, span.count, err)
                          : ts_convert(own, packed, span.count, err))
        return 0;
    if (!direct && access == TS_WRITE) move_span(e, span, own.data, access);
    return span.count;
}

static ts_status transfer(const ts_elements *e, ts_span span, ts_run packed, ts_access access,
                          ts_error *err)
{
    if (e->dtype == packed.dtype) {
        if (span.count > 0) move_span(e, span, packed.data, access);
        return TS_OK;
    }
    while (span.count > 0) {
        const int64_t done = convert_some(e, span, packed, access, err);
        if (done == 0) return TS_INVALID;
        packed.data = (char *)packed.data + done * (int64_t)ts_dtype_size(packed.dtype);
        span = (ts_span){span.first + done, span.count - done};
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

static ts_status run_share(int64_t first, int64_t end, ts_piece_body *body, const void *context,
                           ts_error *err)
{
    ts_status status = TS_OK;
    for (int64_t piece = first; piece < end && !status; piece++) {
        status = ts_poll_interrupt(err);
        if (!status) status = body(context, piece, err);
    }
    return status;
}

/* What the latest two teams took beyond their longest share: microseconds on an idle machine, and
 * over a hundred where other processes hold the cores. */
static _Thread_local double team_delays[2];

static ts_status run_team(int64_t first, int64_t end, ts_piece_body *body, const void *context,
                          ts_error *err)
{
    ts_status status = TS_OK;
    int earliest = TS_MAX_THREADS;
    const double begun = ts_seconds();
    double longest = 0;
#pragma omp parallel num_threads(ts_thread_count()) reduction(max : longest)
    {
        const int part = omp_get_thread_num(), parts = omp_get_num_threads();
        const int64_t count = end - first;
        const double start = ts_seconds();
        ts_error own_err;
        const ts_status own =
            run_share(first + count * part / parts, first + count * (part + 1) / parts, body,
                      context, &own_err);
        longest = ts_seconds() - start;
        if (own) {
#pragma omp critical(ts_strip_failure)
            if (part < earliest) {
                earliest = part; /* NOLINT(clang-analyzer-deadcode.DeadStores): shared */
                status = own;
                *err = own_err;
            }
        }
    }
    team_delays[1] = team_delays[0];
    team_delays[0] = ts_seconds() - begun - longest;
    return status;
}

static bool repays_a_team(double seconds)
{
    return seconds > 2 * fmin(team_delays[0], team_delays[1]);
}

/* Unless even the lightest work of this size would repay a team, the first piece is timed. The
 * delays fade while no team starts, so that one is tried again now and then. */
ts_status ts_for_pieces(int64_t pieces, int64_t elements, ts_piece_body *body, const void *context,
                        ts_error *err)
{
    if (pieces < 2 || elements < WORTH_A_TEAM || ts_thread_count() == 1)
        return run_share(0, pieces, body, context, err);
    if (repays_a_team((double)elements * LEAST_SECONDS_AN_ELEMENT))
        return run_team(0, pieces, body, context, err);
    const double start = ts_seconds();
    const ts_status status = run_share(0, 1, body, context, err);
    if (status) return status;
    if (repays_a_team((ts_seconds() - start) * (double)(pieces - 1)))
        return run_team(1, pieces, body, context, err);
    for (int i = 0; i < 2; i++) team_delays[i] *= 0.97;
    return run_share(1, pieces, body, context, err);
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
