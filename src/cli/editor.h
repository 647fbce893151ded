/* Line editing on the terminal. */
#ifndef TS_EDITOR_H
#define TS_EDITOR_H
#include <stdbool.h>

/* For the text before the cursor: what to insert, and choices to list. Either may be NULL. */
typedef struct ts_completion {
    const char *insertion, *listing;
} ts_completion;
typedef ts_completion ts_completer(void *context, const char *text, int length);

/* False if libedit cannot be used. */
bool ts_editor_open(ts_completer *complete, void *context);

/* A line, or the lines of a paste, valid until the next call. NULL at the end of input, and after
 * Ctrl-C, which sets *cancelled. In the prompt, \1 goes on both sides of an escape sequence. */
const char *ts_editor_read(const char *prompt, bool *cancelled);

void ts_editor_remember(const char *text);
#endif
