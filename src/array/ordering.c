/* A stream has a slot here only while it may have work left. So a bit that outlives its stream is
 * harmless: it stands for finished work, and at worst costs a needless event. */
#include "array/ordering.h"

enum { SLOTS = 64 };
static ts_stream *streams[SLOTS];

static ts_status find_slot(ts_stream *stream, int *out, ts_error *err)
{
    static int next_victim;
    int empty = -1;
    for (*out = 0; *out < SLOTS; ++*out) {
        if (streams[*out] == stream) return TS_OK;
        if (!streams[*out] && empty < 0) empty = *out;
    }
    *out = empty >= 0 ? empty : next_victim++ % SLOTS;
    const ts_status status = empty >= 0 ? TS_OK : ts_stream_wait(streams[*out], err);
    if (!status) streams[*out] = stream;
    return status;
}

static ts_status follow(ts_stream *stream, ts_stream *earlier, ts_error *err)
{
    if (ts_device_facts_of(ts_stream_device(stream))->backend !=
        ts_device_facts_of(ts_stream_device(earlier))->backend)
        return TS_OK; /* it took over the slot, and has never seen this buffer */
    ts_event *event = NULL;
    ts_status status = ts_event_record(earlier, &event, err);
    if (!status) status = ts_stream_follow(stream, event, err);
    ts_event_free(event);
    return status;
}

ts_status ts_order_access(ts_history *history, ts_stream *stream, ts_access access, ts_error *err)
{
    int slot;
    ts_status status = find_slot(stream, &slot, err);
    const uint64_t own = UINT64_C(1) << slot;
    uint64_t conflicts = access & TS_WRITE      ? history->users & ~own
                         : history->users & own ? 0
                                                : history->writer;
    for (; conflicts && !status; conflicts &= conflicts - 1) {
        ts_stream *earlier = streams[__builtin_ctzll(conflicts)];
        if (earlier) status = follow(stream, earlier, err);
    }
    if (status) return status;
    history->users |= own;
    if (access & TS_WRITE) *history = (ts_history){own, own};
    return TS_OK;
}

ts_stream *ts_last_writer(const ts_history *history, ts_stream *otherwise)
{
    ts_stream *writer = history->writer ? streams[__builtin_ctzll(history->writer)] : NULL;
    return writer && ts_stream_device(writer) == ts_stream_device(otherwise) ? writer : otherwise;
}

void ts_array_free_stream(ts_stream *stream)
{
    for (int slot = 0; slot < SLOTS; slot++)
        if (streams[slot] == stream) streams[slot] = NULL;
    ts_stream_free(stream);
}
