/* Pending expressions: arrays whose elements are worked out when they are needed, so that a chain
 * of operations takes one pass. Only the calling thread makes or evaluates them.
 *
 * A pending array is contiguous, and has no views. The functions that take one say so; for the
 * others, call ts_array_prepare first. */
#ifndef TS_EXPRESSION_H
#define TS_EXPRESSION_H
#include "array/array.h"
#include "array/convert.h"

enum {
    TS_MAX_OPERANDS = 3,
    TS_MOST_FUSED = 24 /* operations in the expressions that users write */
};

/* out[i] = f(in[0][i], in[1][i], ...), on contiguous values. out may be an operand of its type. */
typedef void ts_loop(int64_t count, void *out, const void *const in[]);

/* Refuses operands that a loop cannot take: those for which the text `refused` is true. */
typedef struct ts_restriction {
    ts_status (*check)(int64_t count, const void *const in[], ts_error *err);
    const char *refused;
} ts_restriction;

/* A loop, and for devices the text of f(x, y, z). */
typedef struct ts_definition {
    ts_loop *loop;
    const char *text;
    const ts_restriction *guard; /* or NULL */
    ts_loop *by_number; /* quicker where y is one number, which the guard accepts; or NULL */
} ts_definition;

/* An array, which may be pending, or else a number: an element of any type. */
typedef struct ts_operand {
    const ts_array *array;
    ts_scalar number;
} ts_operand;

typedef struct ts_formula {
    struct ts_device *device; /* of the operands and the result */
    ts_definition definition;
    int arity;
    ts_operand operands[TS_MAX_OPERANDS];
    ts_dtype read[TS_MAX_OPERANDS], produced; /* the loop's types */
} ts_formula;

/* Each makes *out an array of the layout's type and shape, to which the operands broadcast. An
 * operand that is pending has as many elements. A deferred formula must be unable to fail. */
ts_status ts_formula_evaluate(const ts_formula *f, const ts_array *layout, ts_array *out,
                              ts_error *err);
ts_status ts_formula_defer(const ts_formula *f, const ts_array *layout, ts_array *out,
                           ts_error *err);

/* Writes the values into an array that has been prepared for it, on the formula's device. */
ts_status ts_formula_store(const ts_formula *f, const ts_array *target, ts_error *err);

/* False while so many expressions are pending that a write would be slow to find its readers. */
bool ts_expression_has_room(void);
uint64_t ts_expression_pending_count(void);
uint64_t ts_expression_bytes_deferred(void); /* of all the results that were ever pending */

bool ts_array_is_pending(const ts_array *a);

/* The operations that evaluating a would run, counting a shared one at each use. */
int ts_array_pending_operations(const ts_array *a);

/* Announces one more use of a, and evaluates it if fusing would repeat too much work. */
ts_status ts_array_reuse(const ts_array *a, ts_error *err);

/* Whether ts_array_prepare has nothing to do. */
bool ts_array_is_prepared(const ts_array *a, ts_access access);

/* Evaluates a and, for a write, the expressions that read its storage. After a failure, those that
 * are left are still pending. */
ts_status ts_array_prepare(const ts_array *a, ts_access access, ts_error *err);

/* The size of the expressions that a write to a would evaluate. */
uint64_t ts_array_reader_bytes(const ts_array *a);

/* Evaluates the expressions that alone keep alive more memory than their values would take. */
void ts_expression_free_operands(void);

/* ts_array_assign that releases source, and so need not keep the values of a pending one. When
 * memory runs out, source is left for another try. */
ts_status ts_array_move(const ts_array *target, ts_array *source, ts_error *err);
#endif
