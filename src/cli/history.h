/* The REPL's history, in $XDG_STATE_HOME/tessera/history. Both functions need libedit loaded. */
#ifndef TS_HISTORY_H
#define TS_HISTORY_H
#include "cli/libedit.h"

/* The saved entries; NULL for lack of memory. */
History *ts_history_open(void);

/* Adds the text to `own` and to the file, which other REPLs may be adding to as well. */
void ts_history_add(History *own, const char *text);
#endif
