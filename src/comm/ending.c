/* The choice of one rank to say why the job has failed, without the help of ranks that are busy.
 * If all fail at about the same time, they agree on it. Otherwise a rank that has failed sends a
 * claim to all, unless it has had one, and the lowest of those that have claimed speaks. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "comm/job.h"
#include "comm/library.h"

enum { CLAIM_TAG };
enum { FEWEST_LOOKS = 8 }; /* MPI may need several calls to notice a message that has arrived */

/* In seconds. */
static const double FOR_THE_OTHERS = 0.5, FOR_RIVAL_CLAIMS = 0.5, FOR_THE_SPEAKER = 20,
                    BETWEEN_LOOKS = 0.01, FOR_AN_INTERRUPT = 3;

static int lowest_claimant = INT32_MAX;

static bool has_claim(void)
{
    int from;
    int64_t size;
    while (ts_the_mpi->probe(TS_LANE_ENDING, CLAIM_TAG, &from, &size)) {
        ts_message claim = ts_the_mpi->receive(TS_LANE_ENDING, from, CLAIM_TAG, NULL, 0);
        while (!ts_the_mpi->test(&claim)) ts_pause();
        if (from < lowest_claimant) lowest_claimant = from;
    }
    return lowest_claimant != INT32_MAX;
}

static void listen_for(double seconds)
{
    const double until = ts_seconds() + seconds;
    for (int looks = 0; looks < FEWEST_LOOKS || ts_seconds() < until; looks++, ts_pause())
        has_claim();
}

/* An interrupted operation has a moment to end in good order, on all ranks together. */
void ts_watch_for_ending(void)
{
    static double next_look, interrupted_since;
    const double now = ts_seconds();
    if (now < next_look) return;
    next_look = now + BETWEEN_LOOKS;
    if (!ts_interrupted()) interrupted_since = now;
    if (interrupted_since == 0) interrupted_since = now;
    if (has_claim() || ts_terminated() || now - interrupted_since > FOR_AN_INTERRUPT)
        ts_hooks.give_up(NULL);
}

static void keep_least(const void *earlier, void *later, int count)
{
    const int64_t *a = earlier;
    int64_t *b = later;
    for (int i = 0; i < count; i++) b[i] = a[i] < b[i] ? a[i] : b[i];
}

/* Higher ranks wait longer, so that few claim when many fail. */
static bool vote(ts_failure how, int64_t *best)
{
    const double share = (double)ts_rank() / ts_rank_count();
    const double until =
        ts_seconds() + FOR_THE_OTHERS * (1 + share + 2 * (how == TS_FAILED_IN_CONSEQUENCE));
    *best = (int64_t)how << 32 | ts_rank();
    ts_message ballot = ts_the_mpi->allreduce(TS_LANE_ENDING, best, 1, sizeof *best, keep_least);
    for (; !has_claim() && ts_seconds() < until; ts_pause())
        if (ts_the_mpi->test(&ballot)) return true;
    return false;
}

static ts_verdict keep_silent(void)
{
    for (const double until = ts_seconds() + FOR_THE_SPEAKER; ts_seconds() < until; ts_pause()) {
        has_claim(); /* keeps MPI moving */
        if (ts_terminated()) return (ts_verdict){0};
    }
    return (ts_verdict){.speaks = true, .alone = true};
}

/* The launcher kills all ranks within a second, or when the first has left. Rank 0 may be dead or
 * inside a long call, so rank 1 stands in for it. */
static ts_verdict answer_termination(void)
{
    const int rank = ts_rank();
    listen_for(rank == 0 ? BETWEEN_LOOKS : FOR_THE_OTHERS / 2);
    const bool speaks = rank <= 1 && !has_claim();
    if (speaks && ts_rank_count() > 1)
        ts_the_mpi->send(TS_LANE_ENDING, 1 - rank, CLAIM_TAG, NULL, 0);
    if (!speaks) listen_for(FOR_THE_OTHERS / 2);
    return (ts_verdict){.speaks = speaks};
}

ts_verdict ts_fail_job(ts_failure how)
{
    static int64_t best; /* MPI may write it after this returns */
    if (!ts_the_mpi) return (ts_verdict){.speaks = true};
    if (how == TS_FAILED_BY_TERMINATION) return answer_termination();
    if (has_claim()) return keep_silent();
    const bool all_failed = vote(how, &best);
    if (has_claim() || (all_failed && (int32_t)best != ts_rank())) return keep_silent();
    for (int to = 0; to < ts_rank_count(); to++)
        if (to != ts_rank()) ts_the_mpi->send(TS_LANE_ENDING, to, CLAIM_TAG, NULL, 0);
    listen_for(all_failed ? 2 * BETWEEN_LOOKS : FOR_RIVAL_CLAIMS);
    if (lowest_claimant < ts_rank()) return keep_silent();
    return (ts_verdict){.speaks = true, .alone = !all_failed};
}

void ts_abort_job(int exit_code)
{
    if (ts_the_mpi) ts_the_mpi->abort(exit_code);
}

void ts_end_job(const char *message)
{
    if (ts_hooks.give_up) ts_hooks.give_up(message);
    abort();
}
