/* The exchange that brings each piece of a matrix the elements of x that other pieces hold. */
#ifndef TS_SPARSE_GHOSTS_H
#define TS_SPARSE_GHOSTS_H
#include "array/split.h"
#include "sparse/list.h"

/* A zeroed one may be released. The arrays of a piece that has nothing to exchange hold nothing. */
typedef struct ts_ghosts {
    ts_split_home home;
    ts_list sent, received;
    ts_array which[TS_MOST_DEVICES], outbox[TS_MOST_DEVICES]; /* what the others want of a piece */
    ts_array values[TS_MOST_DEVICES];
} ts_ghosts;

/* Collective. Piece p has x from cuts[p] on, and local piece i wants the rising int32_t positions
 * of wanted[i]. `status` is how this rank has fared so far. */
ts_status ts_ghosts_plan(ts_status status, const ts_split_home *home, const int64_t *cuts,
                         const ts_list wanted[], ts_dtype dtype, ts_ghosts *out, ts_error *err);
void ts_ghosts_release(ts_ghosts *ghosts);

/* The messages flow after a failure too, so that no rank is left waiting. */
ts_status ts_ghosts_start(ts_status status, ts_ghosts *ghosts, const ts_array x[], ts_error *err);
void ts_ghosts_wait(ts_ghosts *ghosts);
#endif
