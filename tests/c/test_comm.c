/* Messages and collectives. #ranks */
#include <stdlib.h>
#include <string.h>

#include "check.h"
#include "ranks.h"

static const int64_t HUGE_SIZE = (2LL << 30) + 12345;

static int next_rank(void)
{
    return (ts_rank() + 1) % ts_rank_count();
}

static int previous_rank(void)
{
    return (ts_rank() + ts_rank_count() - 1) % ts_rank_count();
}

static void gathers_in_order(void)
{
    int64_t all[64][2];
    ts_allgather((int64_t[]){ts_rank(), 7}, sizeof *all, all);
    for (int rank = 0; rank < ts_rank_count(); rank++)
        CHECK(all[rank][0] == rank && all[rank][1] == 7);
}

static void agrees_on_the_first_failure(void)
{
    const int first = ts_rank_count() / 2;
    ts_error err = {.index = ts_rank()};
    CHECK(ts_agree(TS_OK, &err) == TS_OK);
    const ts_status mine =
        ts_rank() < first ? TS_OK
                          : TS_FAIL(&err, ts_rank() == first ? TS_IO : TS_INVALID, "%d", ts_rank());
    CHECK(ts_agree(mine, &err) == TS_IO);
    CHECK(err.index == first && strtol(err.message, NULL, 10) == first);
}

static void keeps_the_order_within_each_channel(void)
{
    enum { COUNT = 1000 };
    static int64_t values[COUNT];
    static ts_message sends[COUNT];
    const int64_t before = ts_bytes_sent();
    for (int i = 0; i < COUNT; i++) {
        values[i] = i;
        sends[i] =
            ts_send(next_rank(), i % 2 ? TS_HALOS : TS_TASK_DATA, &values[i], sizeof *values);
    }
    for (int odd = 1; odd >= 0; odd--) {
        for (int64_t i = odd, got; i < COUNT; i += 2) {
            ts_message message =
                ts_receive(previous_rank(), odd ? TS_HALOS : TS_TASK_DATA, &got, sizeof got);
            ts_message_wait(&message);
            CHECK(got == i && ts_message_done(&message));
        }
    }
    for (int i = 0; i < COUNT; i++) ts_message_wait(&sends[i]);
    CHECK(ts_bytes_sent() - before == sizeof values);
}

/* Only these bytes are set, so that the sender's pages take no memory. */
static bool pass_marks(char *bytes, bool sets)
{
    const int64_t places[] = {0, (1LL << 30) - 1, 1LL << 30, INT32_MAX, 1LL << 31, HUGE_SIZE - 1};
    bool found = true;
    for (int i = 0; i < 6; i++) {
        if (sets) bytes[places[i]] = (char)(i + 1);
        found &= bytes[places[i]] == i + 1;
    }
    return found;
}

static void sends_over_two_gibibytes(void)
{
    char *bytes = calloc((size_t)HUGE_SIZE, 1);
    int from = 0;
    int64_t size = HUGE_SIZE;
    CHECK(pass_marks(bytes, ts_rank() == 0) == (ts_rank() == 0));
    if (ts_rank() == 1)
        for (size = 0; !ts_probe(TS_HALOS, &from, &size);) ts_comm_idle();
    ts_message message = ts_rank() == 0 ? ts_send(1, TS_HALOS, bytes, size)
                                        : ts_receive(from, TS_HALOS, bytes, size);
    ts_message_wait(&message);
    CHECK(size == HUGE_SIZE && pass_marks(bytes, false));
    free(bytes);
}

static void broadcasts_over_two_gibibytes(void)
{
    char *bytes = calloc((size_t)HUGE_SIZE, 1);
    pass_marks(bytes, ts_rank() == 1);
    ts_broadcast(bytes, HUGE_SIZE, 1);
    CHECK(pass_marks(bytes, false));
    free(bytes);
}

int main(void)
{
    join_job();
    const char *slow = getenv("SLOW");
    RUN(gathers_in_order);
    RUN(agrees_on_the_first_failure);
    if (ts_rank_count() > 1) RUN(keeps_the_order_within_each_channel);
    if (ts_rank_count() == 2 && slow && strcmp(slow, "1") == 0) {
        RUN(sends_over_two_gibibytes);
        RUN(broadcasts_over_two_gibibytes);
    }
    ts_finish_job();
    return check_summary();
}
