/* Sparse matrices in Lua. */
#ifndef TS_BIND_SPARSE_H
#define TS_BIND_SPARSE_H
#include "bind/operator.h"
#include "sparse/matrix.h"

typedef struct ts_sparse_object {
    ts_sparse *matrix;
    ts_device *device; /* of the arrays that are made from it alone */
} ts_sparse_object;

/* NULL if the value at index is something else. */
ts_sparse_object *ts_test_sparse(lua_State *L, int index);

/* For a collective use of the matrix at index 1: the ranks that share it meet. */
ts_sparse_object *ts_check_sparse(lua_State *L, const char *function);

/* Pushes one that holds nothing yet, for the caller to fill. */
ts_sparse_object *ts_push_sparse(lua_State *L, ts_device *device);

/* ts.linalg.matmul, where one of the first two arguments is sparse. */
int ts_sparse_matmul(lua_State *L);

/* The metamethod __operator, and the module's preconditioners. */
int ts_sparse_as_operator(lua_State *L);
extern const luaL_Reg ts_sparse_preconditioners[];
#endif
