/* The timeline of tasks and of other timed work. */
#ifndef TS_TRACE_H
#define TS_TRACE_H

/* Told, on the thread that did it, of work that has just ended. `started` is from ts_seconds. */
typedef void ts_tracer(const char *kind, double started);

/* NULL unless a timeline is wanted. Set it only while no work runs. */
extern ts_tracer *ts_tracing;
#endif
