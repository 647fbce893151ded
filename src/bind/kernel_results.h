/* What a reduction returns: its totals, now or through a future. */
#ifndef TS_KERNEL_RESULTS_H
#define TS_KERNEL_RESULTS_H
#include "bind/kernel_store.h"

/* Pushes the totals of a launch whose `init` is at that index, and returns how many. */
int ts_push_totals(lua_State *L, const ts_kernel *kernel, const ts_slot *totals, int init,
                   bool empty);

/* A userdata, which holds either a launch or its outcome. */
typedef struct ts_future {
    const ts_kernel *kernel;
    ts_pending *pending;
    bool empty; /* the range was */
    ts_status status;
    ts_error failure;
    ts_slot totals[TS_TOTAL_SLOTS];
} ts_future;

/* Pushes a future for the caller to fill, with the roots' `init` as it is now. */
ts_future *ts_push_future(lua_State *L);

/* Ties the future at that index to a kernel that ts_find_kernel has left on the stack. */
void ts_future_keep(lua_State *L, int index, const ts_kernel *kernel);
#endif
