/* Operators, functions of each element, and reductions. */
#include <string.h>

#include "bind/array.h"
#include "parallel/elementwise.h"
#include "parallel/reduce.h"

/* Applies op to the first arguments. The result has the given type, or by default its own. */
static int apply(lua_State *L, const char *function, const ts_operation *op, const ts_dtype *dtype)
{
    const ts_array *operands[TS_MAX_OPERANDS];
    for (int i = 0; i < op->arity; i++) operands[i] = ts_check_operand(L, i + 1, function);
    ts_array layout;
    ts_error err;
    ts_check_status(L, function, ts_elementwise_layout(op, operands, &layout, &err), &err);
    const ts_array *out =
        ts_push_result(L, function, dtype ? *dtype : layout.dtype, layout.rank, layout.shape);
    ts_check_status(L, function, ts_elementwise(op, operands, out, &err), &err);
    if (out->rank == 0 && out->dtype != TS_C128)
        ts_push_element(L, ts_array_acquire(out, TS_READ), out->dtype);
    return 1;
}

static bool is_text(lua_State *L, int arg)
{
    if (!lua_istable(L, arg)) return lua_type(L, arg) == LUA_TSTRING;
    const bool text = lua_rawgeti(L, arg, 1) == LUA_TSTRING;
    lua_pop(L, 1);
    return text;
}

static int l_function(lua_State *L)
{
    const ts_operation *op = lua_touserdata(L, lua_upvalueindex(1));
    if (lua_gettop(L) != op->arity)
        ts_raise(L, "%s: takes %d argument%s, not %d", op->name, op->arity,
                 op->arity == 1 ? "" : "s", lua_gettop(L));
    const bool is_equality = strcmp(op->name, "eq") == 0 || strcmp(op->name, "ne") == 0;
    if (!is_equality || !(is_text(L, 1) || is_text(L, 2))) return apply(L, op->name, op, NULL);
    lua_pushstring(L, op->name);
    ts_call_lua(L, "tessera.rows", "compare_text", 3, 1);
    return 1;
}

static int l_operator(lua_State *L) /* the second upvalue names it in errors */
{
    return apply(L, lua_tostring(L, lua_upvalueindex(2)), lua_touserdata(L, lua_upvalueindex(1)),
                 NULL);
}

/* Flips every bit that the type has. */
static int l_not(lua_State *L)
{
    const ts_dtype dtype = ts_check_array(L, 1)->dtype;
    lua_settop(L, 1);
    if (dtype == TS_BOOL)
        lua_pushboolean(L, true);
    else
        lua_pushinteger(L, dtype == TS_U8 ? UINT8_MAX : -1);
    return apply(L, "operator ~", ts_find_operation("~"), NULL);
}

static int l_compare(lua_State *L)
{
    ts_raise(L, "Lua's < <= > >= cannot give a mask; use ts.lt, ts.le, ts.gt or ts.ge");
}

static int l_astype(lua_State *L)
{
    const ts_array *a = ts_check_array(L, 1);
    const ts_dtype dtype = (ts_dtype)ts_check_choice(L, 2, "astype", "dtype", ts_dtype_names);
    lua_settop(L, 1);
    if (dtype == TS_BOOL) {
        lua_pushinteger(L, 0);
        return apply(L, "astype", ts_find_operation("ne"), &dtype);
    }
    if (ts_wide_dtype(dtype) == TS_I64 && ts_wide_dtype(a->dtype) == TS_F64)
        return apply(L, "astype", ts_find_operation("trunc"), &dtype);
    const ts_array *out = ts_push_result(L, "astype", dtype, a->rank, a->shape);
    ts_error err;
    ts_check_status(L, "astype", ts_array_initialize(out, a, &err), &err);
    if (out->rank == 0) ts_push_element(L, ts_array_acquire(out, TS_READ), dtype);
    return 1;
}

/* Always a copy, so that writing to it means the same for real and complex arrays. */
static int l_adjoint(lua_State *L)
{
    const ts_dtype dtype = ts_check_array(L, 1)->dtype;
    lua_getfield(L, 1, "transpose");
    lua_insert(L, 1);
    lua_call(L, lua_gettop(L) - 1, 1);
    return apply(L, "adjoint", ts_find_operation("conj"), &dtype);
}

static const struct reduction {
    const char *name;
    ts_reduction *run;
} reductions[] = {{"sum", ts_sum},   {"min", ts_min}, {"max", ts_max},
                  {"mean", ts_mean}, {"std", ts_std}, {"norm", ts_norm}};

static void refuse_more(lua_State *L, int expected, const char *function)
{
    for (int arg = expected + 1; arg <= lua_gettop(L); arg++)
        if (!lua_isnil(L, arg))
            ts_raise(L, "%s: works on the whole array, and has no use for %s", function,
                     ts_describe(L, arg));
}

static int l_reduce(lua_State *L)
{
    const struct reduction *r = lua_touserdata(L, lua_upvalueindex(1));
    refuse_more(L, 1, r->name);
    const ts_array *a = ts_check_operand(L, 1, r->name);
    ts_scalar result;
    ts_error err;
    ts_check_status(L, r->name, r->run(a, &result, &err), &err);
    if (a->dtype == TS_BOOL && (r->run == ts_min || r->run == ts_max))
        lua_pushboolean(L, result.as.i64 != 0);
    else
        ts_push_element(L, &result.as, result.dtype);
    return 1;
}

static int l_dot(lua_State *L)
{
    refuse_more(L, 2, "dot");
    const ts_array *a = ts_check_operand(L, 1, "dot"), *b = ts_check_operand(L, 2, "dot");
    ts_scalar result;
    ts_error err;
    ts_check_status(L, "dot", ts_dot(a, b, &result, &err), &err);
    ts_push_element(L, &result.as, result.dtype);
    return 1;
}

static int l_quantile(lua_State *L)
{
    refuse_more(L, 2, "quantile");
    const ts_array *a = ts_check_operand(L, 1, "quantile");
    ts_check_operand(L, 2, "quantile");
    const ts_array *q = ts_check_contiguous(L, 2, TS_F64);
    double *out = ts_push_new_array(L, TS_F64, q->rank, q->shape);
    ts_error err;
    const ts_status status =
        ts_quantiles(a, ts_array_count(q), ts_array_acquire(q, TS_READ), out, &err);
    ts_check_status(L, "quantile", status, &err);
    if (q->rank == 0) lua_pushnumber(L, *out);
    return 1;
}

void ts_add_math_methods(lua_State *L)
{
    static const luaL_Reg methods[] = {{"astype", l_astype},
                                       {"adjoint", l_adjoint},
                                       {"dot", l_dot},
                                       {"quantile", l_quantile},
                                       {NULL, NULL}};
    luaL_setfuncs(L, methods, 0);
    for (size_t i = 0; i < sizeof reductions / sizeof *reductions; i++) {
        lua_pushlightuserdata(L, (void *)&reductions[i]);
        lua_pushcclosure(L, l_reduce, 1);
        lua_setfield(L, -2, reductions[i].name);
    }
}

void ts_add_operators(lua_State *L)
{
    static const char *const operators[][2] = {
        {"__add", "+"},  {"__sub", "-"}, {"__mul", "*"},   {"__div", "/"},
        {"__pow", "^"},  {"__mod", "%"}, {"__idiv", "//"}, {"__unm", "unary -"},
        {"__band", "&"}, {"__bor", "|"}, {"__bxor", "~"}};
    static const luaL_Reg others[] = {
        {"__bnot", l_not}, {"__lt", l_compare}, {"__le", l_compare}, {NULL, NULL}};
    luaL_setfuncs(L, others, 0);
    for (size_t i = 0; i < sizeof operators / sizeof *operators; i++) {
        lua_pushlightuserdata(L, (void *)ts_find_operation(operators[i][1]));
        lua_pushfstring(L, "operator %s", operators[i][1]);
        lua_pushcclosure(L, l_operator, 2);
        lua_setfield(L, -2, operators[i][0]);
    }
}

int ts_open_math(lua_State *L)
{
    lua_newtable(L);
    ts_add_math_methods(L);
    for (const ts_operation *op = ts_operations; op->name; op++) {
        lua_pushlightuserdata(L, (void *)op);
        lua_pushcclosure(L, l_function, 1);
        lua_setfield(L, -2, op->name);
    }
    return 1;
}
