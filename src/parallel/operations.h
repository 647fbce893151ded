/* The operations that work element by element. */
#ifndef TS_OPERATIONS_H
#define TS_OPERATIONS_H
#include "array/expression.h"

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
    ts_definition loops[TS_DTYPES];
} ts_operation;

/* The first operations of a set. The first four of them can also reduce and accumulate. */
typedef enum ts_operator {
    TS_ADD,
    TS_MULTIPLY,
    TS_MINIMUM,
    TS_MAXIMUM,
    TS_SUBTRACT,
    TS_DIVIDE,
    TS_POWER,
    TS_SQUARE,
    TS_CUBE,
    TS_ROOT,
    TS_ABS2,
    TS_CONJ,
    TS_EQ,
    TS_NE,
    TS_XOR,
    TS_TRUNC,
    TS_TRUNC_TO, /* of f64; its loops go by the integer type that they produce */
    TS_EQ_OR_NAN /* also true where the first operand is NaN */
} ts_operator;

/* Each takes one value or more, and gives its result in the wide type. A scan goes
 * on from *before, unless it is NULL. */
typedef void ts_fold(int64_t count, const void *values, void *out);
typedef void ts_scan(int64_t count, const void *values, const void *before, void *out);
typedef void ts_dot_loop(int64_t count, const void *left, const void *right, void *out);

/* Rows of `width` values, which start `gap` values apart. */
typedef struct ts_block_of_rows {
    const void *values;
    int64_t width, rows, gap;
} ts_block_of_rows;

/* Takes each row in turn into `width` totals of the wide type, which the first starts if `fresh`.
 * There are from 1 to TS_STRIP rows. */
typedef void ts_row_fold(const ts_block_of_rows *block, bool fresh, void *totals);

/* The index, from 0, of the first extreme or NaN. */
typedef int64_t ts_locate(int64_t count, const void *values);

/* Each value that beats its leader, or is its first NaN, takes its place, and `row` goes in rows.
 */
typedef void ts_contest(int64_t count, const void *values, int64_t row, void *leaders,
                        int64_t *rows);

/* Sorts in place. An interrupt leaves the values undefined. */
struct ts_keying;
typedef void ts_value_sort(int64_t count, void *values, const struct ts_keying *k);
enum { TS_SORTED_BY_A_TEAM = 1 << 17 }; /* or more values */

/* Each table is indexed by the type that is read. */
typedef struct ts_loop_set {
    const ts_operation *operations; /* ends with {0} */
    ts_fold *folds[TS_MAXIMUM + 1][TS_DTYPES];
    ts_row_fold *row_folds[TS_MAXIMUM + 1][TS_DTYPES];
    ts_scan *scans[TS_MAXIMUM + 1][TS_DTYPES];
    ts_locate *locates[TS_MAXIMUM + 1][TS_DTYPES];
    ts_contest *contests[TS_MAXIMUM + 1][TS_DTYPES];
    ts_dot_loop *dots[TS_DTYPES];
    ts_value_sort *sort_32_bits, *sort_64_bits; /* NULL in the baseline set */
} ts_loop_set;

extern const ts_restriction ts_nonzero_divisor; /* for i64 */

/* The baseline set calls libm, as Lua does, and the others libmvec. */
extern const ts_loop_set ts_loops_baseline, ts_loops_avx2, ts_loops_avx512;

/* The set for this CPU, or a lesser one that TESSERA_KERNELS names. */
const ts_loop_set *ts_loops(void);

/* NULL if there is none. Operators go by Lua's spelling, such as "//". */
const ts_operation *ts_find_operation(const char *name);
#endif
