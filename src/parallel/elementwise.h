/* Applies an operation to arrays, with broadcasting. An operand with no axes is a plain number: it
 * can raise the result from integer to real to complex, but leaves its precision alone. */
#ifndef TS_ELEMENTWISE_H
#define TS_ELEMENTWISE_H
#include "array/array.h"
#include "parallel/operations.h"

/* Sets the type, rank and shape of *result, which gets no storage. */
ts_status ts_elementwise_layout(const ts_operation *op, const ts_array *const operands[],
                                ts_array *result, ts_error *err);

/* `out` is a new array of the layout's shape, and of any type that holds the values. */
ts_status ts_elementwise(const ts_operation *op, const ts_array *const operands[],
                         const ts_array *out, ts_error *err);
#endif
