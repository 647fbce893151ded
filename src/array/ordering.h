/* Orders the work that several streams do on one buffer. */
#ifndef TS_ORDERING_H
#define TS_ORDERING_H
#include "array/on_device.h"

/* Sets of streams, a bit for each. Every user has followed the writer, which is one of them. */
typedef struct ts_history {
    uint64_t users, writer;
} ts_history;

/* Makes the stream follow those that its access conflicts with, and notes the access. */
ts_status ts_order_access(ts_history *history, ts_stream *stream, ts_access access, ts_error *err);

/* A stream on which a read need wait for nothing else, or `otherwise`. */
ts_stream *ts_last_writer(const ts_history *history, ts_stream *otherwise);
#endif
