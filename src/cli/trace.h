/* --trace: the timeline, in the Trace Event format that Perfetto opens. */
#ifndef TS_CLI_TRACE_H
#define TS_CLI_TRACE_H
#include "base/error.h"

/* Records until the process exits. Borrows path. */
ts_status ts_start_trace(const char *path, ts_error *err);
#endif
