/* The objects that ts.linalg.cholesky and ts.linalg.lu return. */
#ifndef TS_BIND_FACTORIZATION_H
#define TS_BIND_FACTORIZATION_H
#include "bind/dense.h"
#include "linalg/factorization.h"

/* Pushes one that holds nothing yet. Its parts will be of a's kind and type. */
ts_factorization *ts_push_factorization(lua_State *L, bool lu, const ts_dense *a);

/* The factorization at index, or NULL if the value is something else. A freed one raises. */
const ts_factorization *ts_test_factorization(lua_State *L, int index, const char *function);

/* Raises unless b has as many rows as the matrix. */
void ts_check_right_side(lua_State *L, const char *function, const ts_dense_argument *b,
                         int64_t rows);

/* Pushes the result that goes with the right-hand side at index arg: with `overwrite`, that itself
 * if it can hold the type. */
ts_dense ts_push_solution(lua_State *L, const char *function, int arg, const ts_dense_argument *b,
                          ts_dtype dtype, bool overwrite);

/* Pushes a number, which is complex if the type is. */
void ts_push_number_of(lua_State *L, ts_number value, ts_dtype dtype);
#endif
