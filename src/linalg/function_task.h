/* One call of a compiled function, as a recorded task. */
#ifndef TS_FUNCTION_TASK_H
#define TS_FUNCTION_TASK_H
#include "linalg/recording.h"
#include "parallel/launch.h"

typedef struct ts_function_call {
    ts_kernel
        *kernel; /* with this call's inputs bound; its code must last until the task has run */
    const char *sites; /* for ts_describe_fault; must last as long */
    int64_t sites_bytes;
    ts_origin origin;
} ts_function_call;

/* The operands are the kernel's arrays, and then, if it returns anything, ts_total_slots of i64. */
ts_status ts_record_function(const ts_function_call *call, const ts_task_operand *operands,
                             ts_error *err);
#endif
