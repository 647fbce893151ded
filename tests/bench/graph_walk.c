/* Usage: graph_walk N RANKS RANK
 * One rank's cost of a tile Cholesky's graph, with no arithmetic and no other ranks. The linker
 * puts the functions below in front of the real ones: sends vanish, and awaited data comes at once.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/threads.h"
#include "comm/comm.h"
#include "linalg/cholesky.h"
#include "task/courier.h"
#include "tile/walk.h"

#define INSTEAD_OF(type, name, ...)                                                                \
    type name##_instead(__VA_ARGS__) __asm__("__wrap_" #name);                                     \
    type name##_instead(__VA_ARGS__)

void real_submit(ts_graph *graph, ts_task task) __asm__("__real_ts_submit");
void real_poll(ts_courier *courier, bool idle) __asm__("__real_ts_courier_poll");

static int rank, ranks;
static int64_t tasks_seen, tasks_run;
static ts_graph *the_graph;
static uint32_t *delivered;
static double entries[TS_LARGEST_DEFAULT_ORDER * TS_LARGEST_DEFAULT_ORDER];

INSTEAD_OF(int, ts_rank, void)
{
    return rank;
}

INSTEAD_OF(int, ts_rank_count, void)
{
    return ranks;
}

INSTEAD_OF(ts_message, ts_send, int to, ts_channel channel, const void *bytes, int64_t size)
{
    (void)to, (void)channel, (void)bytes, (void)size;
    return (ts_message){0};
}

INSTEAD_OF(bool, ts_probe, ts_channel channel, const int *from, const int64_t *size)
{
    (void)channel, (void)from, (void)size;
    return false;
}

static ts_status count_task(const ts_task *task, ts_worker *worker, ts_error *err)
{
    (void)task, (void)worker, (void)err;
    tasks_run++;
    return TS_OK;
}

INSTEAD_OF(void, ts_submit, ts_graph *graph, ts_task task)
{
    tasks_seen++;
    task.body = count_task;
    real_submit(graph, task);
}

static void deliver(ts_remote *remote, int origin)
{
    enum { USES_OF_A_TILE = 40 };
    ts_reader uses[USES_OF_A_TILE];
    int count = 0;
    for (; count < USES_OF_A_TILE && delivered[origin] != remote->uses_of[origin]; count++)
        uses[count].number = delivered[origin]++;
    ts_replica *replica = calloc(1, sizeof *replica + sizeof(ts_tile));
    if (!replica) exit(1);
    replica->origin = origin;
    ts_remote_deliver(remote, replica, uses, count);
}

INSTEAD_OF(void, ts_courier_poll, ts_courier *courier, bool idle)
{
    real_poll(courier, idle);
    for (int origin = 0; idle && origin < ranks; origin++)
        while (delivered[origin] != the_graph->remote->uses_of[origin])
            deliver(the_graph->remote, origin);
}

INSTEAD_OF(void, ts_courier_retire, ts_courier *courier, ts_replica *replica)
{
    (void)courier;
    free(replica);
}

static void loop(ts_graph *graph, void *matrix)
{
    ts_submit_cholesky(graph, matrix);
}

int main(int count, char **words)
{
    if (count != 4) return 2;
    const int64_t n = strtoll(words[1], NULL, 10);
    ranks = (int)strtol(words[2], NULL, 10);
    rank = (int)strtol(words[3], NULL, 10);
    ts_set_thread_count(1);
    const double start = ts_seconds();
    ts_matrix a;
    ts_error err;
    if (!(delivered = calloc((size_t)ranks, sizeof *delivered)) || ts_graph_new(&the_graph, &err) ||
        ts_matrix_init_on_ranks(&a, n, n, TS_LARGEST_DEFAULT_ORDER, true, NULL, &err))
        return 1;
    for (ts_walk w = ts_tiles(&a); ts_next(&w);) {
        w.tile->block.data = entries;
        w.tile->block.leading = w.tile->block.rows;
    }
    if (ts_graph_run(the_graph, loop, &a, &err)) return 1;
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    const double nt = (double)a.tile_rows;
    printf("all=%.0f seen=%lld run=%lld seconds=%.3f megabytes=%.1f\n",
           nt * (nt + 1) * (nt + 2) / 6, (long long)tasks_seen, (long long)tasks_run,
           ts_seconds() - start, (double)usage.ru_maxrss / 1024);
    return 0;
}
