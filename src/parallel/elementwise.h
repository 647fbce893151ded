/* Applies an operation to arrays, with broadcasting. A plain number can raise the result from
 * integer to real to complex, but leaves its precision alone. */
#ifndef TS_ELEMENTWISE_H
#define TS_ELEMENTWISE_H
#include "parallel/operations.h"

/* Makes *out the result, of the given type or by default its own. A large one is left pending,
 * unless some value could make it fail. `op` is one of ts_loops(). */
ts_status ts_elementwise(const ts_operation *op, const ts_operand operands[], const ts_dtype *dtype,
                         ts_array *out, ts_error *err);

/* Replaces *a by the pending op(a, other), worked out in `dtype`, for a pass that is about to read
 * it. `other` broadcasts to a's shape, and is zero if NULL. On failure *a is as it was. */
ts_status ts_extend(ts_array *a, const ts_operation *op, ts_dtype dtype, const ts_array *other,
                    ts_error *err);

/* a = op(a, number) or op(a), in place. */
ts_status ts_update(const ts_array *a, const ts_operation *op, double number, ts_error *err);

static inline const ts_operation *ts_operation_of(ts_operator op)
{
    return &ts_loops()->operations[op];
}
#endif
