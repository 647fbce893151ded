#include "base/interrupt.h"

#include <stdatomic.h>

static atomic_bool requested, terminated, held_back;

enum { MOST_MIRRORS = 16 };
static volatile bool *mirrors[MOST_MIRRORS];
static atomic_int mirror_count;

void ts_set_interrupted(bool interrupted)
{
    atomic_store(&requested, interrupted);
    for (int i = 0; i < mirror_count; i++) *mirrors[i] = interrupted;
}

void ts_mirror_interrupts(volatile bool *flag)
{
    *flag = ts_interrupted();
    if (mirror_count == MOST_MIRRORS) return;
    mirrors[mirror_count] = flag;
    mirror_count++;
}

bool ts_interrupted(void)
{
    return atomic_load_explicit(&requested, memory_order_relaxed);
}

void ts_set_terminated(void)
{
    atomic_store(&terminated, true);
    ts_set_interrupted(true);
}

bool ts_terminated(void)
{
    return atomic_load(&terminated);
}

const volatile bool *ts_interrupt_flag(void)
{
    _Static_assert(sizeof requested == sizeof(bool), "an atomic flag is a plain one");
    return (const volatile bool *)&requested;
}

void ts_hold_interrupts(bool held)
{
    atomic_store(&held_back, held);
}

ts_status ts_poll_interrupt(ts_error *err)
{
    return ts_interrupted() && (!held_back || terminated)
               ? TS_FAIL(err, TS_INTERRUPTED, "interrupted")
               : TS_OK;
}
