/* The distinct views that recorded tasks use, and the order among those that overlap. Each has its
 * own handle, and empty tasks on two handles carry the order from one to the other. */
#ifndef TS_PIECES_H
#define TS_PIECES_H
#include "tile/matrix.h"

typedef struct ts_piece {
    ts_tile tile;
    ts_array view;
    ts_home home;
    ts_access access; /* of all its tasks together */
    bool travels;     /* the tile's block is the whole view */
    struct ts_piece *next, *next_in_bucket;

    /* The rest belongs to the functions below. Times are tasks' numbers, from 1. */
    struct ts_neighbour *neighbours;
    int64_t last_read, last_write;
    int64_t read_ordered, write_ordered; /* when such a use last followed all its neighbours' */
    ts_access settled;                   /* the uses that still do */

    struct ts_crowd *crowd; /* instead, where there are too many neighbours to list */
    const void *family;     /* the same for pieces that never conflict */
    struct ts_piece *next_in_phase;
    bool in_phase;
} ts_piece;

static inline ts_piece *ts_piece_of(const ts_use *use)
{
    return (ts_piece *)use->handle;
}

static inline bool ts_piece_overlaps(const ts_piece *piece)
{
    return piece->neighbours || piece->crowd;
}

/* Orders views by storage, then by type, shape and strides. */
int ts_compare_layouts(const ts_array *a, const ts_array *b);

/* Finds the overlaps in a list of pieces. It takes room from the recording. */
ts_status ts_relate_pieces(ts_piece *first, int64_t count, ts_error *err);

/* Before each task is submitted: makes it follow the earlier ones whose views conflict with its. */
void ts_submit_order(ts_graph *graph, const ts_task *task, int64_t time);
#endif
