/* Ranks that part ways: at a meeting, which says so at once, or in waits that can never finish. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "comm/job.h"
#include "comm/library.h"

enum { OPERATION_SIZE = 64, ROUNDS_FOR_THE_SLOW = 10, CALLS_AFTER_THE_END = 100 };

/* A wait is suspect after this many seconds, and the time that a slow network needs. */
static const double PATIENCE = 2, SLOWEST_BYTES_A_SECOND = 4e6;

static const char THE_END[] = "the end of the script";

typedef struct standing {
    char operation[OPERATION_SIZE], place[TS_PLACE_SIZE];
    uint64_t digest;
} standing;

static const char *current_operation; /* during a meeting */
static bool parted;
static uint64_t meetings;

static void keep_largest(const void *earlier, void *later, int count)
{
    const uint64_t *a = earlier;
    uint64_t *b = later;
    for (int i = 0; i < count; i++) b[i] = a[i] > b[i] ? a[i] : b[i];
}

static void largest_of_all(ts_lane lane, uint64_t *values, int count)
{
    ts_message step = ts_the_mpi->allreduce(lane, values, count, sizeof *values, keep_largest);
    ts_await(&step, 0);
}

static standing my_standing(const char *operation, uint64_t digest)
{
    standing mine = {.digest = digest};
    snprintf(mine.operation, sizeof mine.operation, "%s", operation);
    if (operation != THE_END) ts_hooks.find_place(mine.place);
    return mine;
}

static bool alike(const standing *a, const standing *b)
{
    return a->digest == b->digest && strcmp(a->operation, b->operation) == 0 &&
           strcmp(a->place, b->place) == 0;
}

/* A line for each run of ranks that stand alike, for as many as fit. */
static void list_standings(const standing *all, ts_error *err)
{
    const size_t room = sizeof err->message, longest_line = sizeof(standing) + 48;
    for (int first = 0, last = 0; first < ts_rank_count(); first = ++last) {
        while (last + 1 < ts_rank_count() && alike(&all[first], &all[last + 1])) last++;
        size_t used = strlen(err->message);
        char *end = err->message + used, ranks[48];
        if (used + longest_line > room) {
            snprintf(end, room - used, "\n  and so on");
            return;
        }
        snprintf(ranks, sizeof ranks, last > first ? "ranks %d to %d" : "rank %d", first, last);
        snprintf(end, room - used, "\n  %s: %s%s%s", ranks, all[first].operation,
                 *all[first].place ? " at " : "", all[first].place);
    }
}

/* Collective in the lane. It may run inside a wait, so it does not watch for deadlock itself. */
static void add_standings(ts_lane lane, standing mine, ts_error *err)
{
    standing *all = malloc((size_t)ts_rank_count() * sizeof *all);
    if (!all) ts_end_job(err->message);
    ts_message step = ts_the_mpi->allgather(lane, &mine, sizeof mine, all);
    while (!ts_the_mpi->test(&step)) ts_comm_idle();
    list_standings(all, err);
    free(all);
}

ts_status ts_meet(const char *operation, uint64_t digest, ts_error *err)
{
    if (!ts_the_mpi) return TS_OK;
    /* The largest of a value and of its complement match only if all ranks have the same. */
    const uint64_t name = XXH3_64bits(operation, strlen(operation));
    uint64_t seen[] = {name, ~name, digest, ~digest};
    meetings++;
    current_operation = operation;
    largest_of_all(TS_LANE_MEETINGS, seen, 4);
    current_operation = NULL;
    const bool same_operation = seen[0] == ~seen[1];
    parted = !same_operation || seen[2] != ~seen[3];
    if (!parted) return TS_OK;
    ts_error_format(err,
                    same_operation
                        ? "the ranks pass different data to a call that needs the same on all"
                        : "the ranks have parted ways; all must make the same collective calls");
    add_standings(TS_LANE_MEETINGS, my_standing(operation, digest), err);
    return TS_INVALID;
}

uint64_t ts_meeting_count(void)
{
    return meetings;
}

bool ts_ranks_have_parted(void)
{
    return parted;
}

/* A rank that has waited long joins a round, and goes on with its work if the wait ends. A round
 * completes once all have joined, and the next begins no sooner than a rank's patience allows. If
 * none has left its wait between joining two rounds, there was a moment when all were waiting, with
 * nothing on its way. */
enum { MOVED, UNFINISHED, IN_A_MEETING, ELSEWHERE, ROUND_SIZE }; /* whether any rank has or is */
static struct {
    ts_message round;
    uint64_t news[ROUND_SIZE];
    bool open, moved;
    int still_rounds;
    double quiet_from;
} watch;

static void join_round(bool finished)
{
    watch.news[MOVED] = watch.moved;
    watch.news[UNFINISHED] = !finished;
    watch.news[IN_A_MEETING] = current_operation != NULL;
    watch.news[ELSEWHERE] = current_operation == NULL;
    watch.round = ts_the_mpi->allreduce(TS_LANE_WATCH, watch.news, ROUND_SIZE, 8, keep_largest);
    watch.open = true;
    watch.moved = false;
}

/* Ranks that all wait in the same way may only be slow, and get many more rounds. */
static bool round_shows_deadlock(void)
{
    watch.still_rounds = watch.news[MOVED] ? 0 : watch.still_rounds + 1;
    const bool apart = watch.news[IN_A_MEETING] && watch.news[ELSEWHERE];
    return watch.still_rounds >= (apart ? 1 : ROUNDS_FOR_THE_SLOW);
}

void ts_watch_for_deadlock(double waited, int64_t size)
{
    if (waited == 0) watch.moved = true, watch.quiet_from = 0;
    if (!watch.open) {
        if (waited - watch.quiet_from > PATIENCE + (double)size / SLOWEST_BYTES_A_SECOND)
            join_round(false);
        return;
    }
    if (!ts_the_mpi->test(&watch.round)) return;
    watch.open = false;
    watch.quiet_from = waited;
    if (!round_shows_deadlock()) return;
    ts_error err;
    ts_error_format(&err, "the ranks have parted ways, and each waits for another");
    add_standings(TS_LANE_WATCH,
                  my_standing(current_operation ? current_operation : "an exchange", 0), &err);
    ts_end_job(err.message);
}

/* MPI cannot stop while a round is open, so rounds go on until all ranks are here. */
static void finish_watching(void)
{
    do {
        watch.moved = true;
        if (!watch.open) join_round(true);
        while (!ts_the_mpi->test(&watch.round)) ts_comm_idle();
        watch.open = false;
    } while (watch.news[UNFINISHED]);
}

void ts_finish_job(void)
{
    if (!ts_the_mpi) return;
    ts_error err;
    /* No call can succeed any more, so a rank that catches the error and tries again would hang. */
    for (int calls = 1; ts_meet(THE_END, 0, &err); calls++)
        if (calls == CALLS_AFTER_THE_END) ts_end_job(err.message);
    finish_watching();
    ts_the_mpi->finish();
    ts_the_mpi = NULL;
}
