#include "linalg/function_task.h"

#include <string.h>

#include "base/interrupt.h"
#include "tile/tasks.h"

/* Among an array's slots; see ts_array_input. */
enum { EXCLUSIVE_SLOT = 1, COLUMN_STRIDE_SLOT = 5 };

static const ts_range ONCE = {1, .first = {1}, .step = {1}, .count = {1}, .independent = true};

typedef struct snapshot {
    ts_function_call call;
    ts_kernel_run *version;
    int *use_of;
    ts_slot slots[];
} snapshot;

static ts_status report(const ts_function_call *call, ts_fault fault, ts_error *err)
{
    ts_error cause;
    ts_describe_fault(call->sites, call->sites_bytes, fault, "", &cause);
    return TS_FAIL(err, TS_INVALID, "%s (in the task spawned at %s:%d)", cause.message,
                   call->origin.file, call->origin.line);
}

/* Another rank's tile has come to an address, and with a stride, that were not known before. */
static ts_status run_function(const ts_task *task, ts_worker *worker, ts_error *err)
{
    (void)worker;
    snapshot *s = (snapshot *)task->context;
    const ts_kernel_plan *plan = &s->call.kernel->plan;
    for (int64_t i = 0; i < plan->arrays.count; i++) {
        ts_slot *slots = s->slots + plan->arrays.rows[i].slot;
        const ts_block *block = ts_task_block(task, s->use_of[i]);
        slots[0].p = block->data;
        slots[EXCLUSIVE_SLOT].i = true;
        if (task->uses[s->use_of[i]].home) slots[COLUMN_STRIDE_SLOT].i = block->leading;
    }
    ts_slot *totals =
        plan->totals.count ? ts_task_block(task, s->use_of[plan->arrays.count])->data : NULL;
    const ts_range_box box = ts_whole_range(&ONCE);
    ts_fault fault = {0};
    s->version(s->slots, &box, totals, &fault, NULL, ts_interrupt_flag());
    return fault.site ? report(&s->call, fault, err) : ts_poll_interrupt(err);
}

ts_status ts_record_function(const ts_function_call *call, const ts_task_operand *operands,
                             ts_error *err)
{
    ts_kernel *kernel = call->kernel;
    for (int64_t i = 0; i < kernel->plan.arrays.count; i++) ts_kernel_describe_array(kernel, i);
    ts_kernel_prepare(kernel, &ONCE, &(ts_race){0});
    const int count = (int)kernel->plan.arrays.count + (kernel->plan.totals.count > 0);
    const size_t slot_bytes = (size_t)kernel->slot_count * sizeof(ts_slot);
    snapshot *s = ts_recording_room(sizeof *s + slot_bytes + (size_t)count * sizeof(int), err);
    if (!s) return TS_NO_MEMORY;
    *s = (snapshot){*call, kernel->schedule.at_once ? kernel->code.fast : kernel->code.checked,
                    (int *)(s->slots + kernel->slot_count)};
    memcpy(s->slots, kernel->slots, slot_bytes);
    ts_task *task;
    ts_status status;
    if ((status = ts_recording_keep_origin(&s->call.origin, err)) ||
        (status = ts_record(operands, count, s->use_of, &task, err)))
        return status;
    task->body = run_function;
    task->context = s;
    task->kind = "function";
    return TS_OK;
}
