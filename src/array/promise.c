#include "array/promise.h"

#include "array/storage.h"

static ts_promise_keeper *present_keeper;

/* No pending expression reads what a task is to write: making one waits for the task, and a promise
 * to write evaluates the earlier ones. So this never has to call the keeper. */
ts_status ts_array_promise(const ts_array *a, ts_access access, ts_promise_keeper *keeper,
                           void **address, ts_error *err)
{
    const ts_access earlier = a->storage->promised;
    present_keeper = keeper;
    ts_array_redeem(a);
    ts_status status = ts_array_prepare(a, access, err);
    if (!status && a->storage->sides) status = ts_array_fetch(a, err);
    if (!status) *address = ts_array_acquire(a, access);
    a->storage->promised = earlier | access;
    return status;
}

void ts_array_redeem(const ts_array *a)
{
    a->storage->promised = 0;
}

bool ts_array_is_promised(const ts_array *a)
{
    return a->storage->promised && a->storage->bytes;
}

ts_status ts_array_await(const ts_array *a, ts_access access, ts_error *err)
{
    return ts_storage_must_wait(a->storage, access) ? present_keeper(err) : TS_OK;
}
