/* The thread that runs a graph's tasks on its devices. */
#ifndef TS_DEVICE_DRIVER_H
#define TS_DEVICE_DRIVER_H
#include "task/job.h"

/* Takes a ready job that has a body for devices, unless another graph has the devices. Needs the
 * graph's lock. */
bool ts_driver_take(ts_graph *graph, ts_job *job);

/* When no job is left: brings back the results, and ends the thread if there was one. */
void ts_driver_end(ts_graph *graph);
#endif
