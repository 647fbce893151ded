/* How far long work has come. The core only counts; a reporter, if there is one, shows the count.
 *
 * Work nests, and only the outermost is reported. All of this belongs to one thread: the one that
 * set the reporter and began the work. */
#ifndef TS_PROGRESS_H
#define TS_PROGRESS_H
#include <stdbool.h>

/* Stays where it is from ts_progress_begin to ts_progress_end. */
typedef struct ts_progress {
    const char *what;   /* "fit"; borrowed. NULL for a part not worth naming in a trace */
    const char *unit;   /* "runs", to show the counts; NULL for a percentage alone */
    double done, total; /* the total may be revised at any time */
    double nested;      /* what the next nested work adds to `done`, bit by bit */
    double started;
    struct ts_progress *outer;
} ts_progress;

void ts_progress_begin(ts_progress *work, const char *what, double total);
void ts_progress_end(ts_progress *work); /* after a failure too */

/* Sets the count, and reports it if that is due. Costs a few nanoseconds otherwise. */
void ts_progress_reach(ts_progress *work, double done);

typedef struct ts_progress_report {
    const ts_progress *work;
    double fraction, seconds;
    double seconds_left; /* NaN while too little is done to tell */
    bool ended;
} ts_progress_report;

/* Is called a few times a second once work has lasted a second, and then at its end. NULL for none.
 * Setting it forgets the work that has begun, as a forked child must. */
typedef void ts_progress_reporter(const ts_progress_report *report);
void ts_set_progress_reporter(ts_progress_reporter *reporter);
#endif
