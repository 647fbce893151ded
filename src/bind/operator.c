#include "bind/operator.h"

#include "bind/dense.h"
#include "bind/factorization.h"
#include "bind/objects.h"
#include "krylov/dense_operator.h"

static const char OPERATOR[] = "tessera.operator";
enum { OWNER = 1, ARRAYS, FAILURE }; /* an operator's user values */

typedef struct boxed_operator {
    ts_linear_map map;
    void (*release)(void *self);
    double self[]; /* as aligned as Lua makes userdata */
} boxed_operator;

ts_vector ts_check_vector(lua_State *L, int index, const char *function, const char *what)
{
    const ts_split *split = ts_test_split(L, index);
    if (split) return (ts_vector){.split = *split};
    if (!ts_test_pending(L, index))
        ts_raise(L, "%s: %s must be an array, not %s", function, what, ts_describe(L, index));
    return (ts_vector){.array = *ts_check_readable(L, index)};
}

void ts_push_vector(lua_State *L, const ts_vector *v)
{
    if (!ts_vector_is_split(v)) {
        ts_push_view(L, &v->array);
        return;
    }
    ts_split *out = ts_push_split(L);
    *out = ts_split_share(&v->split);
}

static int l_release(lua_State *L)
{
    boxed_operator *box = luaL_checkudata(L, 1, OPERATOR);
    if (box->release) box->release(box->self);
    box->release = NULL;
    return 0;
}

ts_linear_map *ts_push_operator(lua_State *L, int owner, size_t bytes, void (*release)(void *self))
{
    owner = lua_absindex(L, owner);
    boxed_operator *box = ts_push_object(L, sizeof *box + bytes, FAILURE, OPERATOR, l_release);
    box->map = (ts_linear_map){box->self, .order = -1};
    box->release = release;
    lua_pushvalue(L, owner);
    lua_setiuservalue(L, -2, OWNER);
    return &box->map;
}

/* The operator stays at `index` of the running C function for as long as it is used. */
typedef struct lua_function {
    lua_State *L;
    int index;
} lua_function;

/* A vector is the same array at every call. The operator is at 1. */
static void push_argument(lua_State *L, const ts_vector *v)
{
    const void *key = ts_vector_is_split(v) ? (void *)v->split.store : (void *)v->array.storage;
    lua_getiuservalue(L, 1, ARRAYS);
    if (lua_rawgetp(L, -1, key) == LUA_TNIL) {
        lua_pop(L, 1);
        ts_push_vector(L, v);
        lua_pushvalue(L, -1);
        lua_rawsetp(L, -3, key);
    }
    lua_remove(L, -2);
}

static int call_function(lua_State *L)
{
    lua_getiuservalue(L, 1, OWNER);
    push_argument(L, lua_touserdata(L, 2));
    push_argument(L, lua_touserdata(L, 3));
    lua_call(L, 2, 0);
    return 0;
}

static ts_status apply_function(void *self, const ts_vector *x, const ts_vector *y, ts_error *err)
{
    const lua_function *f = self;
    lua_State *L = f->L;
    lua_pushcfunction(L, call_function);
    lua_pushvalue(L, f->index);
    lua_pushlightuserdata(L, (void *)x);
    lua_pushlightuserdata(L, (void *)y);
    ts_status status = TS_OK;
    if (lua_pcall(L, 3, 0, 0) != LUA_OK) {
        status =
            TS_FAIL(err, TS_INVALID, "%s",
                    lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "the function failed");
        lua_setiuservalue(L, f->index, FAILURE);
    }
    return ts_vector_agree(x, status, err);
}

static void push_function(lua_State *L, int index, const char *function, const char *what)
{
    lua_Debug facts;
    lua_pushvalue(L, index);
    lua_getinfo(L, ">u", &facts);
    if (facts.nparams == 1 && !facts.isvararg)
        ts_raise(L,
                 "%s: %s must be a function(x, y) that writes its result into y, but it takes one "
                 "argument",
                 function, what);
    ts_linear_map *op = ts_push_operator(L, index, sizeof(lua_function), NULL);
    *(lua_function *)op->self = (lua_function){L, index};
    op->apply = apply_function;
    op->takes_halves = op->varies = true;
    lua_newtable(L);
    lua_setiuservalue(L, -2, ARRAYS);
}

static void push_dense(lua_State *L, int index, const char *function, const char *what)
{
    const ts_factorization *factors = ts_test_factorization(L, index, function);
    ts_dense_argument a = {0};
    if (!factors) a = ts_check_dense(L, index, function, what, TS_OR_TRANSPOSED);
    const int64_t rows = factors ? factors->factors.rows : a.dense.rows;
    const int64_t columns = factors ? factors->factors.columns : a.dense.columns;
    if (rows != columns)
        ts_raise(L, "%s: %s must be square, not %lld by %lld", function, what,
                 (long long)(a.transposed ? columns : rows),
                 (long long)(a.transposed ? rows : columns));
    ts_linear_map *op =
        ts_push_operator(L, index, sizeof(ts_dense_operator), ts_dense_operator_release);
    *op = factors ? ts_inverse_operator(op->self, factors)
                  : ts_matrix_operator(op->self, &a.dense, a.transposed);
}

const ts_linear_map *ts_check_operator(lua_State *L, int index, const char *function,
                                       const char *what)
{
    luaL_checkstack(L, 16, NULL);
    index = lua_absindex(L, index);
    const int top = lua_gettop(L), type = lua_type(L, index);
    if (luaL_testudata(L, index, OPERATOR))
        lua_pushvalue(L, index);
    else if (type == LUA_TFUNCTION)
        push_function(L, index, function, what);
    else if (type != LUA_TTABLE && type != LUA_TUSERDATA)
        ts_raise(L, "%s: %s must be a matrix or a function(x, y), not %s", function, what,
                 ts_describe(L, index));
    else if (!luaL_callmeta(L, index, "__operator"))
        push_dense(L, index, function, what);
    const boxed_operator *box = luaL_testudata(L, -1, OPERATOR);
    if (!box) ts_raise(L, "%s: the __operator of %s did not give an operator", function, what);
    lua_replace(L, index);
    lua_settop(L, top);
    return &box->map;
}

void ts_pass_on_failure(lua_State *L, int index)
{
    if (!luaL_testudata(L, index, OPERATOR)) return;
    if (lua_getiuservalue(L, index, FAILURE) != LUA_TNIL) lua_error(L);
    lua_pop(L, 1);
}
