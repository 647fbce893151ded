#ifndef TS_INTERRUPT_H
#define TS_INTERRUPT_H
#include <stdbool.h>

#include "base/error.h"

/* Asks long work to stop, or withdraws the request. Safe in a signal handler. */
void ts_set_interrupted(bool interrupted);
bool ts_interrupted(void);

/* The launcher is ending the job. That is an interrupt too, and is never withdrawn. */
void ts_set_terminated(void);
bool ts_terminated(void);

/* The request, for compiled kernels to watch. */
const volatile bool *ts_interrupt_flag(void);

/* Keeps the flag in one more place, such as memory that a GPU can see, for the rest of the run. */
void ts_mirror_interrupts(volatile bool *flag);

/* Between these, work that could not be left half done does not see a mere interrupt. */
void ts_hold_interrupts(bool held);

/* TS_INTERRUPTED, with its message, while the request stands. */
ts_status ts_poll_interrupt(ts_error *err);
#endif
