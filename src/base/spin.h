/* For a thread that waits for another in a loop. */
#ifndef TS_SPIN_H
#define TS_SPIN_H
#include <sched.h>

/* `turns` starts at 0. On a busy machine a yield costs a whole time slice, so the thread keeps its
 * core for the first few hundred microseconds. */
static inline void ts_spin(int *turns)
{
    enum { TURNS_BEFORE_YIELDING = 8000 };
    if (*turns == TURNS_BEFORE_YIELDING) {
        sched_yield();
        return;
    }
    ++*turns;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}
#endif
