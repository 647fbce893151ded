/* Arrays that are promised to tasks which have yet to run. Any use of their storage that conflicts
 * with a promise runs those tasks first. */
#ifndef TS_PROMISE_H
#define TS_PROMISE_H
#include "array/array.h"

/* Runs every task that arrays are promised to, having called ts_array_redeem on each of those. */
typedef ts_status ts_promise_keeper(ts_error *err);

/* ts_array_acquire for such a task. The address holds until the keeper is called. */
ts_status ts_array_promise(const ts_array *a, ts_access access, ts_promise_keeper *keeper,
                           void **address, ts_error *err);
void ts_array_redeem(const ts_array *a); /* ends all promises of its storage */
bool ts_array_is_promised(const ts_array *a);

/* Calls the keeper if a promise conflicts with this access. */
ts_status ts_array_await(const ts_array *a, ts_access access, ts_error *err);
#endif
