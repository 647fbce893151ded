/* tessera.core.sparse: making sparse matrices, and looking at them. */
#include "bind/sparse.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/each_cpu.h"
#include "bind/columns.h"
#include "bind/objects.h"
#include "comm/comm.h"
#include "io/matrix_market.h"
#include "krylov/sparse_operator.h"
#include "sparse/arithmetic.h"
#include "tile/blas.h"

static const char SPARSE[] = "sparse matrix", ENTRIES[] = "sparse entries", ROWS[] = "sparse rows";

ts_sparse_object *ts_test_sparse(lua_State *L, int index)
{
    static const size_t size = sizeof(ts_sparse_object);
    if (lua_type(L, index) != LUA_TUSERDATA || lua_rawlen(L, index) != size) return NULL;
    ts_sparse_object *self = luaL_testudata(L, index, SPARSE);
    if (self && !self->matrix) ts_raise(L, "the sparse matrix has been released");
    return self;
}

static ts_sparse_object *check_self(lua_State *L, const char *function)
{
    ts_sparse_object *self = ts_test_sparse(L, 1);
    if (!self) ts_raise(L, "%s: a sparse matrix is needed, not %s", function, ts_describe(L, 1));
    return self;
}

ts_sparse_object *ts_check_sparse(lua_State *L, const char *function)
{
    ts_sparse_object *self = check_self(L, function);
    ts_error err;
    if (self->matrix->ranks > 1)
        ts_check_status(L, function, ts_meet(function, (uint64_t)self->matrix->count, &err), &err);
    return self;
}

static int release_sparse(lua_State *L)
{
    ts_sparse_object *self = luaL_checkudata(L, 1, SPARSE);
    ts_sparse_release(self->matrix);
    self->matrix = NULL;
    return 0;
}

ts_sparse_object *ts_push_sparse(lua_State *L, ts_device *device)
{
    ts_pace_collector(L);
    ts_sparse_object *self = ts_push_object(L, sizeof *self, 0, SPARSE, release_sparse);
    self->device = device;
    return self;
}

static int release_entries(lua_State *L)
{
    ts_entries_release(luaL_checkudata(L, 1, ENTRIES));
    return 0;
}

static ts_entries *push_entries(lua_State *L)
{
    return ts_push_object(L, sizeof(ts_entries), 0, ENTRIES, release_entries);
}

static const double *check_numbers(lua_State *L, int arg, ts_dtype dtype, int64_t *count)
{
    const ts_array *a = ts_check_contiguous(L, arg, dtype);
    *count = a->rank ? ts_array_count(a) : -1;
    return ts_check_host(L, a, TS_READ);
}

/* The largest, or 0 of none; or -1 if one is not a whole number from 1 to the extent. */
FOR_EACH_CPU static int32_t reach_of(const double *indices, int64_t count, double extent)
{
    int32_t reach = 0, faults = 0;
#pragma omp simd reduction(max : reach) reduction(| : faults)
    for (int64_t k = 0; k < count; k++) {
        const double raised = indices[k] > 1 ? indices[k] : 1;
        const int32_t index = (int32_t)(raised < extent ? raised : extent);
        faults |= index != indices[k];
        reach = index > reach ? index : reach;
    }
    return faults || (count && extent < 1) ? -1 : reach;
}

static int32_t check_indices(lua_State *L, const char *name, const double *indices, int64_t count,
                             int64_t extent)
{
    const int32_t reach = reach_of(indices, count, (double)extent);
    if (reach >= 0) return reach;
    int64_t k = 0;
    while (reach_of(indices + k, 1, (double)extent) >= 0) k++;
    const double index = indices[k];
    ts_raise(L, "sparse: %s[%lld] is %.15g, but a %s is a whole number from 1 to %lld%s", name,
             (long long)k + 1, isnan(index) ? fabs(index) : index, *name == 'i' ? "row" : "column",
             (long long)extent, index == 0 ? " (indices start at 1)" : "");
}

/* (i, j, values, rows, columns) -> entries, and the rows and columns that they reach */
static int l_list(lua_State *L)
{
    const bool is_number = lua_type(L, 3) == LUA_TNUMBER;
    const bool is_complex = !is_number && ts_is_complex(ts_check_array(L, 3)->dtype);
    const double number = lua_tonumber(L, 3);
    const int64_t rows = luaL_checkinteger(L, 4), columns = luaL_checkinteger(L, 5);
    int64_t count, counts[2] = {-1, -1};
    const double *i = check_numbers(L, 1, TS_F64, &count), *j = check_numbers(L, 2, TS_F64, counts);
    const double *values =
        is_number ? &number : check_numbers(L, 3, is_complex ? TS_C128 : TS_F64, counts + 1);
    if (count < 0 || counts[0] != count || (counts[1] >= 0 && counts[1] != count))
        ts_raise(L, "sparse: i, j and the values must have one length, not %lld, %lld and %lld",
                 llabs(count), llabs(counts[0]), llabs(counts[1]));
    const int32_t last_row = check_indices(L, "i", i, count, rows);
    const int32_t last_column = check_indices(L, "j", j, count, columns);
    ts_entries *entries = push_entries(L);
    ts_error err;
    ts_check_status(L, "sparse", ts_entries_reserve(entries, count, &err), &err);
    ts_entry *items = ts_list_extend(&entries->list, count);
    for (int64_t k = 0; k < count; k++) {
        const double *value = values + (counts[1] < 0 ? 0 : k << is_complex);
        items[k].row = (int32_t)i[k] - 1, items[k].column = (int32_t)j[k] - 1;
        items[k].re = value[0], items[k].im = is_complex ? value[1] : 0;
    }
    lua_pushinteger(L, last_row), lua_pushinteger(L, last_column);
    return 3;
}

static int l_list_dense(lua_State *L) /* (matrix) -> entries */
{
    const ts_array *a = ts_check_array(L, 1);
    const bool is_complex = ts_is_complex(a->dtype);
    const int64_t rows = a->shape[0];
    int64_t count;
    const double *value = check_numbers(L, 1, is_complex ? TS_C128 : TS_F64, &count);
    ts_entries *entries = push_entries(L);
    ts_error err;
    for (int64_t k = 0; k < count; k++, value += 1 + is_complex) {
        const ts_entry e = {(int32_t)(k % rows), (int32_t)(k / rows), value[0],
                            is_complex ? value[1] : 0};
        if (e.re != 0 || e.im != 0)
            ts_check_status(L, "sparse", ts_entries_add(entries, e, &err), &err);
    }
    return 1;
}

static int l_read(lua_State *L) /* (path) -> entries, rows, columns, dtype */
{
    const char *path = ts_check_c_string(L, 1, "read_mtx", "the path");
    ts_entries *entries = push_entries(L);
    ts_error err;
    ts_check_status(L, "read_mtx", ts_read_matrix_market(path, entries, &err), &err);
    lua_pushinteger(L, entries->rows), lua_pushinteger(L, entries->columns);
    lua_pushstring(L, entries->is_complex ? "c128" : "f64");
    return 4;
}

static int l_new(lua_State *L) /* (caller, entries, rows, columns, dtype, source, device) */
{
    const char *caller = luaL_checkstring(L, 1);
    ts_entries *entries = luaL_checkudata(L, 2, ENTRIES);
    entries->rows = luaL_checkinteger(L, 3), entries->columns = luaL_checkinteger(L, 4);
    const ts_dtype dtype = luaL_checkoption(L, 5, NULL, ts_dtype_names);
    const int source =
        luaL_checkoption(L, 6, NULL, (const char *const[]){"whole", "own", "sum", NULL});
    ts_sparse_object *self = ts_push_sparse(L, lua_isnoneornil(L, 7) ? ts_default_device()
                                                                     : ts_check_home(L, 7, caller));
    ts_error err;
    ts_check_status(L, caller, ts_sparse_new(entries, dtype, source, &self->matrix, &err), &err);
    return 1;
}

static int release_rows(lua_State *L)
{
    ts_csr_release(luaL_checkudata(L, 1, ROWS));
    return 0;
}

static const ts_csr *push_rows(lua_State *L, const char *function, const ts_sparse *a, int64_t end)
{
    ts_csr *rows = ts_push_object(L, sizeof *rows, 0, ROWS, release_rows);
    ts_error err;
    ts_check_status(L, function, ts_sparse_rows(a, 0, end, rows, &err), &err);
    return rows;
}

static ts_block push_block(lua_State *L, const char *function, const ts_sparse_object *self,
                           ts_dtype dtype, int rank, const int64_t *shape)
{
    const ts_array *a = ts_push_result(L, function, dtype, rank, shape);
    ts_array_settle(a, self->device);
    return (ts_block){ts_check_host(L, a, TS_WRITE), .leading = shape[0], .dtype = dtype};
}

static int l_toarray(lua_State *L)
{
    const ts_sparse_object *self = ts_check_sparse(L, "toarray");
    const ts_sparse *a = self->matrix;
    const ts_csr *rows = push_rows(L, "toarray", a, a->rows);
    const ts_block to =
        push_block(L, "toarray", self, a->dtype, 2, (int64_t[]){a->rows, a->columns});
    if (a->rows && a->columns)
        memset(to.data, 0, (size_t)(a->rows * a->columns) * ts_dtype_size(a->dtype));
    for (int64_t i = 0; i < a->rows; i++)
        for (int64_t k = rows->starts[i]; k < rows->starts[i + 1]; k++)
            ts_block_put(&to, i, rows->columns[k], ts_csr_value(rows, k));
    return 1;
}

static int l_triplets(lua_State *L) /* (A, per_rank, most) */
{
    const bool own = lua_toboolean(L, 2);
    const int64_t most = luaL_optinteger(L, 3, INT64_MAX);
    const ts_sparse_object *self = (own ? check_self : ts_check_sparse)(L, "triplets");
    const ts_sparse *a = self->matrix;
    const ts_csr *rows = own ? &a->held : push_rows(L, "triplets", a, a->rows);
    const int64_t count = ts_csr_count(rows) < most ? ts_csr_count(rows) : most;
    int64_t *i = push_block(L, "triplets", self, TS_I64, 1, &count).data;
    int64_t *j = push_block(L, "triplets", self, TS_I64, 1, &count).data;
    ts_csr_places(rows, count, i, j);
    const ts_array *values = ts_push_result_on(L, "triplets", self->device, a->dtype, 1, &count);
    ts_array held = rows->numbers;
    ts_array_slice(&held, 0, 0, count, 1);
    ts_error err;
    ts_check_status(L, "triplets", ts_array_initialize(values, &held, &err), &err);
    return 3;
}

static int l_whole_diagonal(lua_State *L) /* (A) -> nothing, if it is distributed */
{
    const ts_sparse_object *self = check_self(L, "diagonal");
    const ts_sparse *a = self->matrix;
    if (a->ranks > 1) return 0;
    const int64_t count = a->rows < a->columns ? a->rows : a->columns;
    ts_array *out = ts_push_array(L);
    ts_error err;
    TS_MAKE(L, "diagonal", out, ts_sparse_diagonal(a, 0, count, out, &err), &err);
    ts_array_settle(ts_check_contiguous(L, -1, a->dtype), self->device);
    return 1;
}

static int l_split_diagonal(lua_State *L) /* (A, out) */
{
    const ts_sparse *a = ts_check_sparse(L, "diagonal")->matrix;
    const ts_vector out = ts_check_vector(L, 2, "diagonal", "the result");
    ts_error err;
    luaL_argcheck(L, ts_array_count(ts_vector_whole(&out)) <= a->rows, 2, "too long");
    ts_check_status(L, "diagonal", ts_sparse_write_diagonal(a, &out, &err), &err);
    return 0;
}

static int transposed(lua_State *L, const char *function, bool conjugate)
{
    const ts_sparse_object *self = ts_check_sparse(L, function);
    ts_sparse_object *result = ts_push_sparse(L, self->device);
    ts_error err;
    ts_check_status(L, function,
                    ts_sparse_transpose(self->matrix, conjugate, &result->matrix, &err), &err);
    return 1;
}

static int l_transpose(lua_State *L)
{
    return transposed(L, "transpose", false);
}

static int l_adjoint(lua_State *L)
{
    return transposed(L, "adjoint", true);
}

static int l_values(lua_State *L) /* (A) -> the values that this rank holds, only for reading */
{
    const ts_sparse *a = check_self(L, "sparse")->matrix;
    const ts_array values = ts_sparse_values(a);
    ts_push_view(L, &values);
    ts_check_contiguous(L, -1, a->dtype);
    return 1;
}

static int l_with_values(lua_State *L) /* (A, values) */
{
    const ts_sparse_object *self = check_self(L, "sparse");
    const ts_dtype dtype = ts_check_pending(L, 2)->dtype;
    int64_t count;
    check_numbers(L, 2, ts_wide_dtype(dtype), &count);
    const ts_array *values = ts_check_array(L, 2);
    luaL_argcheck(L, count == ts_csr_count(&self->matrix->held) && ts_wide_dtype(dtype) != TS_I64,
                  2, "not the matrix's values");
    ts_error err;
    if (self->matrix->ranks > 1) ts_check_status(L, "sparse", ts_meet("sparse", dtype, &err), &err);
    ts_sparse_object *result = ts_push_sparse(L, self->device);
    ts_check_status(L, "sparse",
                    ts_sparse_with_values(self->matrix, values, dtype, &result->matrix, &err),
                    &err);
    return 1;
}

static int l_add(lua_State *L) /* (A, B, sign, dtype) */
{
    const ts_sparse_object *self = ts_check_sparse(L, "sparse"), *other = ts_test_sparse(L, 2);
    const ts_sparse *a = self->matrix, *b = other ? other->matrix : NULL;
    if (!b || a->rows != b->rows || a->columns != b->columns || a->ranks != b->ranks)
        return luaL_argerror(L, 2, "not a matrix like the first");
    const double sign = luaL_checknumber(L, 3);
    const ts_dtype dtype = luaL_checkoption(L, 4, NULL, ts_dtype_names);
    ts_sparse_object *result = ts_push_sparse(L, self->device);
    ts_error err;
    ts_check_status(L, "sparse", ts_sparse_add(a, sign, b, dtype, &result->matrix, &err), &err);
    return 1;
}

static int l_to(lua_State *L)
{
    ts_sparse *a = check_self(L, "to")->matrix;
    ts_sparse_object *moved = ts_push_sparse(L, ts_check_home(L, 2, "to"));
    moved->matrix = ts_sparse_share(a);
    return 1;
}

static int l_write(lua_State *L) /* (A, path): a distributed matrix goes to rank 0 */
{
    const char *path = ts_check_c_string(L, 2, "write_mtx", "the path");
    const ts_sparse *a = ts_check_sparse(L, "write_mtx")->matrix;
    const bool writes = a->ranks == 1 || ts_rank() == 0;
    const ts_csr *rows = push_rows(L, "write_mtx", a, writes ? a->rows : 0);
    ts_error err;
    const ts_status status = writes ? ts_write_matrix_market(path, rows, a->columns, &err) : TS_OK;
    ts_check_status(L, "write_mtx", ts_agree_among(a->ranks, status, &err), &err);
    return 0;
}

static int l_facts(lua_State *L) /* (A, caller) */
{
    const ts_sparse_object *self = check_self(L, luaL_optstring(L, 2, "sparse"));
    const ts_sparse *a = self->matrix;
    lua_createtable(L, 0, 5);
    lua_createtable(L, 2, 0);
    lua_pushinteger(L, a->rows), lua_rawseti(L, -2, 1);
    lua_pushinteger(L, a->columns), lua_rawseti(L, -2, 2);
    lua_setfield(L, -2, "shape");
    ts_set_integer(L, "nnz", a->count);
    lua_pushstring(L, ts_dtype_names[a->dtype]), lua_setfield(L, -2, "dtype");
    lua_pushstring(L, self->device ? ts_device_facts_of(self->device)->name : "cpu");
    lua_setfield(L, -2, "device");
    lua_pushboolean(L, a->ranks > 1), lua_setfield(L, -2, "distributed");
    return 1;
}

static int l_is_sparse(lua_State *L)
{
    lua_pushboolean(L, ts_test_sparse(L, 1) != NULL);
    return 1;
}

int ts_open_sparse(lua_State *L);

int ts_open_sparse(lua_State *L)
{
    static const luaL_Reg functions[] = {{"list", l_list},
                                         {"list_dense", l_list_dense},
                                         {"read", l_read},
                                         {"new", l_new},
                                         {"toarray", l_toarray},
                                         {"triplets", l_triplets},
                                         {"whole_diagonal", l_whole_diagonal},
                                         {"split_diagonal", l_split_diagonal},
                                         {"transpose", l_transpose},
                                         {"adjoint", l_adjoint},
                                         {"to", l_to},
                                         {"write", l_write},
                                         {"facts", l_facts},
                                         {"values", l_values},
                                         {"with_values", l_with_values},
                                         {"add", l_add},
                                         {"is_sparse", l_is_sparse},
                                         {NULL, NULL}};
    luaL_newlib(L, functions);
    luaL_setfuncs(L, ts_sparse_preconditioners, 0);
    ts_push_sparse(L, NULL);
    lua_getmetatable(L, -1);
    lua_pushcfunction(L, ts_sparse_as_operator), lua_setfield(L, -2, "__operator");
    lua_setfield(L, -3, "metatable"); /* for tessera.sparse to finish */
    lua_pop(L, 1);
    return 1;
}
