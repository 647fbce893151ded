/* The timeline of tasks and of other timed work. */
#ifndef TS_TRACE_H
#define TS_TRACE_H

/* Told, on the thread that did it, of work that has just ended. `started` is from ts_seconds. */
typedef void ts_tracer(const char *kind, double started);

/* NULL unless a timeline is wanted. Set it only while no work runs. */
extern ts_tracer *ts_tracing;

/* A line of the timeline that is not a thread's. */
typedef struct ts_track {
    int number; /* from 0, below 64 */
    const char *device, *stream;
} ts_track;

/* While set, this thread's reports belong to that line. */
extern _Thread_local const ts_track *ts_tracing_on;
#endif
