/* MPI as the rest of this folder sees it. Open MPI and the MPICH family differ in their binary
 * interface, so library.inc is compiled against the header of each, and one build serves both. */
#ifndef TS_COMM_LIBRARY_H
#define TS_COMM_LIBRARY_H
#include "comm/comm.h"

/* Traffic in one lane never matches that in another, whatever the order of the calls. */
typedef enum ts_lane {
    TS_LANE_DATA,
    TS_LANE_MEETINGS,
    TS_LANE_WATCH,
    TS_LANE_ENDING,
    TS_LANE_NODE, /* of the ranks that share this one's memory */
    TS_LANE_COUNT
} ts_lane;

/* A collective's `count` items of `width` bytes are combined as later = earlier op later. */
typedef void ts_combiner(const void *earlier, void *later, int count);

typedef struct ts_mpi {
    ts_status (*start)(const char *file, ts_error *err); /* NULL for the usual names */
    void (*finish)(void);
    void (*abort)(int exit_code);
    void (*place)(ts_lane lane, int *rank, int *count);
    const char *(*version)(void);
    bool (*reads_device_memory)(const char *backend);

    ts_message (*send)(ts_lane lane, int to, int tag, const void *bytes, int64_t size);
    ts_message (*receive)(ts_lane lane, int from, int tag, void *bytes, int64_t size);
    bool (*probe)(ts_lane lane, int tag, int *from, int64_t *size);
    bool (*test)(ts_message *message);

    /* A lane has one allreduce under way at most. `width` is 4 or 8. */
    ts_message (*allreduce)(ts_lane lane, void *values, int count, int width, ts_combiner *how);
    ts_message (*broadcast)(ts_lane lane, void *bytes, int size, int root);
    ts_message (*allgather)(ts_lane lane, const void *mine, int size, void *all);
} ts_mpi;

/* All NULL in a build that did not have the header. */
extern const ts_mpi ts_open_mpi_library, ts_mpich_library;

/* The one in use; NULL in a job of one rank. */
extern const ts_mpi *ts_the_mpi;

/* Waits for a collective or a message that moves about `size` bytes. */
void ts_await(ts_message *message, int64_t size);

/* Yields the core for a moment that grows with the length of the wait. */
void ts_pause(void);

/* Called in every wait. They return unless the job has to end. */
void ts_watch_for_ending(void);
void ts_watch_for_deadlock(double waited, int64_t size); /* `waited` is 0 as a wait begins */

/* Divides the node's cores and memory; collective. */
void ts_share_node(void);
bool ts_node_is_crowded(void); /* this rank has less than a core to itself */
#endif
