/* A file that all ranks write parts of, and that appears whole or not at all. */
#ifndef TS_JOINT_OUTPUT_H
#define TS_JOINT_OUTPUT_H
#include "io/output.h"

/* A zeroed one is ended. */
typedef struct ts_joint_output {
    bool open;
    int descriptor;
    ts_output output; /* begun on rank 0 alone */
} ts_joint_output;

/* Collective. Borrows path. */
ts_status ts_joint_begin(ts_joint_output *out, const char *path, int64_t size, ts_error *err);

/* Any thread may call it. Parts must not overlap. */
ts_status ts_joint_put(const ts_joint_output *out, int64_t offset, const void *bytes, int64_t size,
                       ts_error *err);

/* Collective. Puts the file in place if status is TS_OK on every rank, and otherwise discards it.
 */
ts_status ts_joint_end(ts_joint_output *out, ts_status status, ts_error *err);

void ts_joint_discard(ts_joint_output *out); /* does not communicate */
#endif
