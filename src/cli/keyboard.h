/* The keys and signals that arrive while the prompt waits. */
#ifndef TS_KEYBOARD_H
#define TS_KEYBOARD_H
#include <stdbool.h>
#include <wchar.h>

bool ts_keyboard_open(void);

/* Between these two, the signals that concern a terminal come through ts_next_key. */
void ts_catch_signals(void);
void ts_release_signals(void);

/* Sleeps until there is a character, and returns 0; or a signal's number; or EOF. */
int ts_next_key(wchar_t *key);

/* Makes ts_next_key give this character next. */
void ts_unread_key(wchar_t key);

/* Whether input is there, or comes within the time. */
bool ts_key_waiting(int milliseconds);
#endif
