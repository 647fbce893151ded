/* Sparse matrices in ts.linalg.matmul, and as the solvers' operators and preconditioners. */
#include "array/expression.h"
#include "bind/mpi.h"
#include "bind/objects.h"
#include "bind/sparse.h"
#include "krylov/sparse_operator.h"
#include "linalg/dense.h"

static const char INCOMPLETE[] = "incomplete factorization";

static ts_dtype product_dtype(const ts_sparse *a, const ts_array *x)
{
    return ts_joint_dtype(a->dtype, ts_wide_dtype(x->dtype) == TS_I64 ? TS_F64 : x->dtype);
}

/* A square matrix also takes a grid of values, in column-major order. */
static bool is_vector_for(const ts_sparse *a, const ts_array *x)
{
    if (x->rank == 0 || ts_array_count(x) != a->columns) return false;
    return x->rank == 1 || (a->rows == a->columns && x->shape[0] != a->columns);
}

static void multiply_split(lua_State *L, ts_sparse *a, const ts_split *x)
{
    ts_split_form form = ts_split_form_like(x);
    form.dtype = product_dtype(a, &x->whole);
    if (a->rows != a->columns) form = (ts_split_form){form.dtype, 1, {a->rows}, .home = form.home};
    ts_split *y = ts_push_split(L);
    ts_error err;
    ts_check_status(L, "matmul", ts_split_meet(x, "matmul", (uint64_t)a->count, &err), &err);
    const ts_status made = ts_split_new(&form, a->rows == a->columns ? x : NULL, y, &err);
    ts_check_status(L, "matmul", ts_split_agree(x, made, &err), &err);
    const ts_vector from = {.split = *x}, to = {.split = *y};
    ts_check_status(L, "matmul", ts_sparse_times(a, &from, &to, &err), &err);
}

static void multiply_plain(lua_State *L, ts_sparse *a, const ts_array *x)
{
    const bool vector = is_vector_for(a, x);
    if (!vector && (x->rank != 2 || x->shape[0] != a->columns))
        ts_raise(L, "matmul: the shapes %s and %s do not match",
                 ts_describe_shape(2, (int64_t[]){a->rows, a->columns}).text,
                 ts_describe_shape(x->rank, x->shape).text);
    ts_array form = *x;
    if (a->rows != a->columns) form.shape[0] = a->rows;
    const ts_array *y = ts_push_result_on(L, "matmul", ts_array_device(x), product_dtype(a, x),
                                          form.rank, form.shape);
    for (int64_t j = 0; a->rows > 0 && j < (vector ? 1 : x->shape[1]); j++) {
        ts_vector from = {.array = *x}, to = {.array = *y};
        if (!vector) ts_array_select(&from.array, 1, j), ts_array_select(&to.array, 1, j);
        ts_error err;
        ts_check_status(L, "matmul", ts_sparse_times(a, &from, &to, &err), &err);
    }
}

int ts_sparse_matmul(lua_State *L)
{
    lua_settop(L, 2);
    if (ts_test_sparse(L, 2) || lua_type(L, 2) != LUA_TUSERDATA) {
        ts_call_lua(L, "tessera.sparse", "matmul", 2, 1);
        return 1;
    }
    ts_sparse *a = ts_check_sparse(L, "matmul")->matrix;
    const ts_split *x = ts_test_split(L, 2);
    if (x && is_vector_for(a, &x->whole) && !ts_split_is_plane(x)) {
        multiply_split(L, a, x);
    } else {
        if (a->ranks > 1) ts_meet_on_values(L, "matmul", 2, 2);
        multiply_plain(L, a, ts_check_readable(L, 2));
    }
    return 1;
}

static ts_sparse *check_square(lua_State *L, const ts_sparse_object *self)
{
    if (!self) ts_raise(L, "a sparse matrix is needed, not %s", ts_describe(L, 1));
    if (self->matrix->rows != self->matrix->columns)
        ts_raise(L, "the sparse matrix must be square, not %lld by %lld",
                 (long long)self->matrix->rows, (long long)self->matrix->columns);
    return self->matrix;
}

int ts_sparse_as_operator(lua_State *L)
{
    const ts_linear_map op = ts_sparse_operator(check_square(L, ts_test_sparse(L, 1)));
    *ts_push_operator(L, 1, 0, NULL) = op;
    return 1;
}

static int l_block_jacobi(lua_State *L) /* (A, caller, order) */
{
    const char *caller = luaL_checkstring(L, 2);
    const int64_t order = luaL_checkinteger(L, 3);
    if (order < 1 || order > TS_LARGEST_JACOBI_BLOCK)
        ts_raise(L, "%s: option 'block' must be from 1 to %d, not %lld", caller,
                 TS_LARGEST_JACOBI_BLOCK, (long long)order);
    const ts_sparse *a = check_square(L, ts_check_sparse(L, caller));
    ts_error err;
    ts_check_status(L, caller, ts_block_jacobi(a, order, &ts_push_sparse(L, NULL)->matrix, &err),
                    &err);
    return 1;
}

static int release_incomplete(lua_State *L)
{
    ts_incomplete **self = luaL_checkudata(L, 1, INCOMPLETE);
    ts_incomplete_free(*self);
    *self = NULL;
    return 0;
}

static int incomplete_as_operator(lua_State *L)
{
    ts_incomplete **self = luaL_checkudata(L, 1, INCOMPLETE);
    if (!*self) ts_raise(L, "the preconditioner has been released");
    *ts_push_operator(L, 1, 0, NULL) = ts_incomplete_operator(*self);
    return 1;
}

static int l_incomplete(lua_State *L) /* (A, caller, cholesky) */
{
    const char *caller = luaL_checkstring(L, 2);
    const bool cholesky = lua_toboolean(L, 3);
    ts_sparse *a = check_square(L, ts_test_sparse(L, 1));
    ts_incomplete **self = ts_push_object(L, sizeof(void *), 0, INCOMPLETE, release_incomplete);
    lua_getmetatable(L, -1);
    lua_pushcfunction(L, incomplete_as_operator), lua_setfield(L, -2, "__operator");
    lua_pop(L, 1);
    ts_error err;
    ts_check_status(L, caller, ts_incomplete_new(a, cholesky, self, &err), &err);
    return 1;
}

const luaL_Reg ts_sparse_preconditioners[] = {
    {"block_jacobi", l_block_jacobi}, {"incomplete", l_incomplete}, {NULL, NULL}};
