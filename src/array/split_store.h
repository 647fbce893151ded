/* The layout of a split array's store, and the steps of an exchange, for those who overlap one. */
#ifndef TS_SPLIT_STORE_H
#define TS_SPLIT_STORE_H
#include "array/split.h"
#include "comm/comm.h"

enum { TS_ALL_STALE = -1 };

/* A padded piece has the halos of the other axes, and `depth` planes on each side of its own. */
struct ts_split_store {
    int64_t references;
    uint64_t birth; /* the ranks' count of meetings, by which they tell arrays apart */
    ts_split_form form;
    bool padded;
    int64_t depth; /* at least the halo; more where a launch spans arrays with other cuts */
    int64_t fresh; /* the planes beside each piece that are up to date. From 0 on, so are the
                      periodic halos of the other axes. */
    ts_array pieces[TS_MOST_DEVICES];
    int64_t cuts[]; /* piece p begins at plane cuts[p] */
};

/* Piece p's planes, with those of the halo at an edge that is not periodic, unless a is a view. */
ts_planes ts_split_owned(const ts_split *a, int p);

/* The same with `depth` planes on each side, as far as the halo goes. */
ts_planes ts_split_window(const ts_split *a, int p, int64_t depth);

/* The whole store, without a reference. */
ts_split ts_split_root(ts_split_store *store);

/* Pads the pieces, to at least this depth. */
ts_status ts_split_pad(ts_split_store *store, int64_t depth, ts_error *err);

/* Pads the pieces if the view reaches into a halo. Ranks must stay alike in that, so it is for
 * those that hold none of the view too. */
ts_status ts_split_pad_for(const ts_split *a, ts_error *err);

/* A local piece with all its padding, which has been evaluated, cut to these planes. */
ts_array ts_split_slab(const ts_split_store *store, int i, ts_planes planes);

/* A local piece under a's own indices, without a reference. Only its window may be touched. */
ts_array ts_split_frame(const ts_split *a, int i);

ts_status ts_array_clear(const ts_array *a, ts_error *err);

typedef struct ts_transfer {
    int peer;
    bool sends;
    ts_array place, staged; /* a message uses `place` itself if that is contiguous, on the host */
    ts_message message;
} ts_transfer;

/* Copies between ranks, which are listed first so that a failure sends nothing. Starts zeroed. */
typedef struct ts_traffic {
    ts_transfer *transfers;
    int64_t count, room;
    bool started;
} ts_traffic;

/* Lists what brings `depth` planes up to date, and does the part that needs no other rank. */
ts_status ts_traffic_add_exchange(ts_traffic *traffic, ts_split_store *store, int64_t depth,
                                  ts_error *err);
void ts_traffic_start(ts_traffic *traffic);

/* Waits, if the traffic has started, and frees it. Returns `status`, or else its own failure. */
ts_status ts_traffic_end(ts_traffic *traffic, ts_status status, ts_error *err);
#endif
