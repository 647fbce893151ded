/* Progress on stderr: a bar on a terminal, and otherwise a few lines for a batch log. */
#ifndef TS_CLI_PROGRESS_H
#define TS_CLI_PROGRESS_H
#include <stdbool.h>

/* Turns the display of this thread's work on or off. */
void ts_show_progress(bool shown);

/* Makes room for other output during the work. The next report draws the bar again. */
void ts_erase_progress(void);
#endif
