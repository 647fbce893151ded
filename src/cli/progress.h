/* Progress on stderr: a bar on a terminal, and otherwise a few lines for a batch log. */
#ifndef TS_CLI_PROGRESS_H
#define TS_CLI_PROGRESS_H
#include <stdbool.h>

/* Turns the display of this thread's work on or off. */
void ts_show_progress(bool shown);
#endif
