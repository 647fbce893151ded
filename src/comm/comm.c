/* Collectives and messages. None blocks inside MPI, where a rank would neither yield its core nor
 * notice that the job has ended. */
#include "comm/comm.h"

#include <math.h>
#include <sched.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "comm/library.h"

enum {
    PIECE = 16 << 20, /* of a collective, which bounds the buffers that MPI makes for it */
    LARGEST_GATHER = 1 << 30
};

/* A wait spins, then yields, then sleeps for a small part of the time that it has taken.
 * A yield can cost a whole time slice, so a rank with a core of its own spins for longer. */
static const double SHORT_SPIN = 5e-6, LONG_SPIN = 3e-4;
static const double YIELD = 2e-3, LONGEST_SLEEP = 1e-3, SLEEP_SHARE = 1.0 / 32;
static const double WORK = 1e-4; /* a longer gap between two pauses was spent on something */

static double waiting_since, last_pause;
static int64_t bytes_sent;

/* The wait is over. */
static void note_activity(void)
{
    last_pause = 0;
}

void ts_pause(void)
{
    const double now = ts_seconds();
    if (now - last_pause > WORK) waiting_since = now;
    const double waited = now - waiting_since, spin = ts_node_is_crowded() ? SHORT_SPIN : LONG_SPIN;
    if (waited > YIELD)
        nanosleep(&(struct timespec){0, (long)(1e9 * fmin(waited * SLEEP_SHARE, LONGEST_SLEEP))},
                  NULL);
    else if (waited > spin)
        sched_yield();
    last_pause = waited > spin ? ts_seconds() : now;
}

void ts_comm_idle(void)
{
    if (ts_the_mpi) ts_watch_for_ending();
    ts_pause();
}

bool ts_message_done(ts_message *message)
{
    if (!message->pending) return true;
    if (!ts_the_mpi->test(message)) return false;
    message->pending = false;
    note_activity();
    return true;
}

void ts_await(ts_message *message, int64_t size)
{
    if (ts_the_mpi->test(message)) return;
    const double start = ts_seconds();
    double waited = 0;
    while (!ts_the_mpi->test(message)) {
        ts_watch_for_deadlock(waited, size);
        ts_comm_idle();
        waited = last_pause - start;
    }
    note_activity();
}

void ts_message_wait(ts_message *message)
{
    if (message->pending) ts_await(message, message->size);
    message->pending = false;
}

static ts_message posted(ts_message message, int64_t size)
{
    message.pending = true;
    message.size = size;
    note_activity();
    return message;
}

ts_message ts_send(int to, ts_channel channel, const void *bytes, int64_t size)
{
    bytes_sent += size;
    return posted(ts_the_mpi->send(TS_LANE_DATA, to, (int)channel, bytes, size), size);
}

ts_message ts_receive(int from, ts_channel channel, void *bytes, int64_t size)
{
    return posted(ts_the_mpi->receive(TS_LANE_DATA, from, (int)channel, bytes, size), size);
}

bool ts_probe(ts_channel channel, int *from, int64_t *size)
{
    return ts_the_mpi && ts_the_mpi->probe(TS_LANE_DATA, (int)channel, from, size);
}

int64_t ts_bytes_sent(void)
{
    return bytes_sent;
}

/* MPI's own minimum and maximum may drop a NaN. Integers wrap, as Lua's do. */
#define COMBINER(name, type, formula)                                                              \
    static void name(const void *earlier, void *later, int count)                                  \
    {                                                                                              \
        for (int i = 0; i < count; i++) {                                                          \
            const type a = ((const type *)earlier)[i], b = ((type *)later)[i];                     \
            ((type *)later)[i] = (formula);                                                        \
        }                                                                                          \
    }
#define COMBINERS(name, type, wrapping)                                                            \
    COMBINER(name##_sum, wrapping, a + b)                                                          \
    COMBINER(name##_product, wrapping, (a) * (b))                                                  \
    COMBINER(name##_min, type, a <= b || isnan((double)a) ? a : b)                                 \
    COMBINER(name##_max, type, a >= b || isnan((double)a) ? a : b)                                 \
    static ts_combiner *const name[] = {name##_sum, name##_product, name##_min, name##_max};
COMBINERS(of_f64, double, double)
COMBINERS(of_f32, float, float)
COMBINERS(of_i64, int64_t, uint64_t)
COMBINERS(of_i32, int32_t, uint32_t)

static int piece_of(int64_t left)
{
    return left < PIECE ? (int)left : PIECE;
}

void ts_allreduce(void *values, int64_t count, ts_dtype dtype, ts_combination how)
{
    if (!ts_the_mpi) return;
    const int width = dtype == TS_F64 || dtype == TS_I64 ? 8 : 4;
    ts_combiner *const *combiners = dtype == TS_F64   ? of_f64
                                    : dtype == TS_F32 ? of_f32
                                    : dtype == TS_I64 ? of_i64
                                                      : of_i32;
    for (int64_t done = 0, size = count * width; done < size; done += PIECE) {
        const int piece = piece_of(size - done);
        ts_message step = ts_the_mpi->allreduce(TS_LANE_DATA, (char *)values + done, piece / width,
                                                width, combiners[how]);
        ts_await(&step, piece);
    }
}

void ts_broadcast(void *bytes, int64_t size, int root)
{
    for (int64_t done = 0; ts_the_mpi && done < size; done += PIECE) {
        const int piece = piece_of(size - done);
        ts_message step = ts_the_mpi->broadcast(TS_LANE_DATA, (char *)bytes + done, piece, root);
        ts_await(&step, piece);
    }
}

void ts_allgather(const void *mine, int64_t size, void *all)
{
    const int64_t total = size * ts_rank_count();
    if (size == 0) return;
    if (ts_the_mpi && total <= LARGEST_GATHER) {
        ts_message step = ts_the_mpi->allgather(TS_LANE_DATA, mine, (int)size, all);
        ts_await(&step, total);
        return;
    }
    memmove((char *)all + ts_rank() * size, mine, (size_t)size);
    for (int root = 0; root < ts_rank_count(); root++)
        ts_broadcast((char *)all + root * size, size, root);
}

ts_status ts_agree(ts_status status, ts_error *err)
{
    int32_t first = status ? ts_rank() : ts_rank_count();
    ts_allreduce(&first, 1, TS_I32, TS_BY_MIN);
    if (!ts_the_mpi || first == ts_rank_count()) return status;
    ts_broadcast(&status, sizeof status, first);
    ts_broadcast(err, sizeof *err, first);
    return status;
}
