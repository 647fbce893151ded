#include "base/progress.h"

#include <math.h>

#include "base/clock.h"
#include "base/trace.h"

static const double SECONDS_UNREPORTED = 1, SECONDS_BETWEEN_REPORTS = 0.1;

/* The first moments are mostly setting up, and say little about the pace. */
static const double TELLING_FRACTION = 0.02, TELLING_SECONDS = 20;

static _Thread_local struct {
    ts_progress_reporter *reporter;
    ts_progress *innermost;
    double due;
    bool reported;
} state;

void ts_set_progress_reporter(ts_progress_reporter *reporter)
{
    state.reporter = reporter;
    state.innermost = NULL;
}

/* Lags by a few milliseconds, and is several times cheaper than ts_seconds. */
static double rough_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void report(bool ended)
{
    ts_progress_report r = {.ended = ended};
    for (const ts_progress *work = state.innermost; work; work = work->outer) {
        const double done = work->done + work->nested * r.fraction;
        r.fraction = work->total > 0 ? fmin(done / work->total, 1) : 0;
        r.work = work;
    }
    if (!r.work) return;
    const double now = ts_seconds();
    r.seconds = now - r.work->started;
    const bool pace_is_known =
        r.fraction >= TELLING_FRACTION || (r.fraction > 0 && r.seconds >= TELLING_SECONDS);
    r.seconds_left = pace_is_known ? r.seconds * (1 - r.fraction) / r.fraction : NAN;
    state.due = now + SECONDS_BETWEEN_REPORTS;
    state.reported = true;
    state.reporter(&r);
}

void ts_progress_begin(ts_progress *work, const char *what, double total)
{
    *work = (ts_progress){what, .total = total, .started = ts_seconds(), .outer = state.innermost};
    state.innermost = work;
    if (work->outer) return;
    state.due = work->started + SECONDS_UNREPORTED;
    state.reported = false;
}

void ts_progress_reach(ts_progress *work, double done)
{
    work->done = done;
    if (state.reporter && rough_seconds() >= state.due) report(false);
}

void ts_progress_end(ts_progress *work)
{
    ts_progress *outer = work->outer;
    if (ts_tracing && work->what) ts_tracing(work->what, work->started);
    if (!outer && state.reporter && state.reported) report(true);
    state.innermost = outer;
    if (!outer) return;
    outer->done += outer->nested;
    outer->nested = 0;
}
