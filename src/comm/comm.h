/* The ranks of a job. Without a launcher there is one, MPI is never loaded, and the collectives
 * do what is left of their job. Only the thread that started the process may call these. */
#ifndef TS_COMM_H
#define TS_COMM_H
#include <stdbool.h>
#include <stdint.h>

#include "base/dtype.h"
#include "base/error.h"

int ts_rank(void); /* from 0; any thread may ask */
int ts_rank_count(void);
int ts_node_rank(void); /* the same among the ranks of this node */
int ts_node_rank_count(void);

const char *ts_mpi_version(void); /* NULL without other ranks */

/* Whether messages may lie in the memory of a device of this back end: "cuda" or "hip". */
bool ts_mpi_reads_device_memory(const char *backend);

/* Collectives take any size. A failure of MPI itself ends the job. */
typedef enum ts_combination { TS_BY_SUM, TS_BY_PRODUCT, TS_BY_MIN, TS_BY_MAX } ts_combination;

/* In place, on f64, f32, i64 or i32. Every rank gets the same bits. */
void ts_allreduce(void *values, int64_t count, ts_dtype dtype, ts_combination how);
void ts_broadcast(void *bytes, int64_t size, int root);
void ts_allgather(const void *mine, int64_t size, void *all); /* `size` bytes from each, in order */

/* Opens a collective operation. Ranks that arrive with another name, another digest of their
 * replicated arguments or not at all, get an error that names each one's place in its script. */
ts_status ts_meet(const char *operation, uint64_t digest, ts_error *err);

/* How many there have been, which is the same on every rank. */
uint64_t ts_meeting_count(void);

/* Gives every rank the status and the error of the first rank that has failed, if any has. */
ts_status ts_agree(ts_status status, ts_error *err);

/* Messages of any size. Between two ranks, those of one channel arrive in the order sent. */
typedef enum ts_channel { TS_TASK_HEADERS, TS_TASK_DATA, TS_HALOS, TS_SWEEP_RUNS } ts_channel;
typedef struct ts_message {
    union {
        void *pointer;
        int64_t number;
    } request;
    int64_t size;
    bool pending;
} ts_message; /* {0} is one that is done */

/* The bytes must stay where they are until the message is done. Only in a job of several ranks. */
ts_message ts_send(int to, ts_channel channel, const void *bytes, int64_t size);
ts_message ts_receive(int from, ts_channel channel, void *bytes, int64_t size);
bool ts_message_done(ts_message *message); /* stays true, and moves every message along */
void ts_message_wait(ts_message *message);

/* Whether a message from any rank waits to be received. */
bool ts_probe(ts_channel channel, int *from, int64_t *size);

/* For a loop that waits for other ranks: yields the core, and notices a job that has ended. */
void ts_comm_idle(void);

/* For a failure that other ranks cannot be told of in good order: ends all, with the message. */
_Noreturn void ts_end_job(const char *message);

int64_t ts_bytes_sent(void); /* by this rank's messages so far */
#endif
