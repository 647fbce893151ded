/* The operations that work element by element. */
#ifndef TS_OPERATIONS_H
#define TS_OPERATIONS_H
#include <stdbool.h>

#include "base/dtype.h"

enum { TS_MAX_OPERANDS = 3 };

/* out[i] = f(in[0][i], in[1][i], ...), on contiguous values. */
typedef void ts_loop(int64_t count, void *out, const void *const in[]);

/* How an operation's types follow from the common type of its operands. */
typedef enum ts_rule {
    TS_ARITHMETIC, /* gives the common type; masks count as i64 */
    TS_DIVIDING,   /* the same, and an integer divisor must not be zero */
    TS_BITWISE,    /* gives the common type; masks stay masks */
    TS_SELECTING,  /* the same, after a first operand that is a mask */
    TS_TESTING,    /* gives a mask */
    TS_MEASURING,  /* gives the real counterpart of the common type */
    TS_PAIRING     /* gives its complex counterpart */
} ts_rule;

typedef struct ts_operation {
    const char *name;
    int arity;
    ts_rule rule;
    /* A type without a loop uses its wide type's, and an integer without that uses f64's. */
    ts_loop *loops[TS_DTYPES];
} ts_operation;

extern const ts_operation ts_operations[]; /* ends with {0} */

/* NULL if there is none. Operators go by Lua's spelling, such as "//". */
const ts_operation *ts_find_operation(const char *name);
#endif
