/* Lua's arrays, lists and tile matrices, as the operands and results of dense linear algebra. */
#ifndef TS_BIND_DENSE_H
#define TS_BIND_DENSE_H
#include "bind/array.h"
#include "linalg/dense.h"

typedef struct ts_dense_argument {
    ts_dense dense;
    bool vector;     /* it had one axis, and is seen as a column */
    bool transposed; /* `dense` is its transpose; only with TS_OR_TRANSPOSED */
    bool in_place;   /* the entries are the script's own, and no copy */
    int index;       /* of its entries on the stack */
    uint64_t birth;  /* of what ranks have made together, their count of meetings then; else 0 */
} ts_dense_argument;

enum { TS_OR_VECTOR = 1, TS_OR_TRANSPOSED = 2 };

/* Reads the matrix at index arg, and pushes the array that holds its entries: a copy if they are
 * integers, which become f64, or if their rows are not adjacent. `what` is as "the matrix". */
ts_dense_argument ts_check_dense(lua_State *L, int arg, const char *function, const char *what,
                                 int flags);

/* The options that every routine takes, to end its list of ts_options. */
#define TS_DENSE_OPTIONS                                                                           \
    {"tile", "integer"}, {"grid", "table"}, {"lookahead", "integer"},                              \
    {                                                                                              \
        "distributed", "boolean"                                                                   \
    }

/* ts_choose_tiling, as those options in the checked table at index `options` say. If the work is
 * spread, the ranks meet, and must have the same arrays. `b` may be NULL. */
ts_tiling ts_check_tiling(lua_State *L, int options, const char *function,
                          const ts_dense_argument *a, const ts_dense_argument *b, double flops,
                          int64_t order);

/* That meeting alone. */
void ts_meet_on_operands(lua_State *L, int options, const char *function,
                         const ts_dense_argument *a, const ts_dense_argument *b);

/* Pushes a result, not initialised, in the kind of `like` and on its device: a tile matrix with its
 * order and grid, an array, or with `vector`, an array of rows x columns entries on one axis. */
ts_dense ts_push_dense(lua_State *L, const char *function, const ts_dense *like, ts_dtype dtype,
                       int64_t rows, int64_t columns, bool vector);

/* A boolean option of a checked table. */
bool ts_option_flag(lua_State *L, int options, const char *name, bool otherwise);
#endif
