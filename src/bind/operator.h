/* Lua's arrays as vectors, and its matrices, factorizations and functions as operators. */
#ifndef TS_BIND_OPERATOR_H
#define TS_BIND_OPERATOR_H
#include "bind/split.h"
#include "krylov/operator.h"

/* The array at index, plain or split, without a reference of its own. Anything else raises. */
ts_vector ts_check_vector(lua_State *L, int index, const char *function, const char *what);

/* Pushes an array that shares v's elements. */
void ts_push_vector(lua_State *L, const ts_vector *v);

/* Pushes an operator for the caller to fill in. Its `self` points to `bytes` of zeros, and it keeps
 * the value at index `owner` alive. `release`, unless NULL, gets `self` when it is collected. */
ts_linear_map *ts_push_operator(lua_State *L, int owner, size_t bytes, void (*release)(void *self));

/* Replaces the value at index by an operator, and returns that. The value is an operator already,
 * a function(x, y), a dense or tile matrix, a factorization, or an object whose metamethod
 * __operator returns an operator. A function runs on L, under lua_pcall, and its operator must stay
 * at that index. `what` is as "A". */
const ts_linear_map *ts_check_operator(lua_State *L, int index, const char *function,
                                       const char *what);

/* If the function behind the operator at index has failed, raises its own error. */
void ts_pass_on_failure(lua_State *L, int index);
#endif
