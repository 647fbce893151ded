/* Operators, and functions of each element. */
#include "bind/split.h"
#include "parallel/elementwise.h"

static void read_operand(lua_State *L, int arg, const char *function, ts_operand *x)
{
    x->array = ts_test_pending(L, arg);
    if (x->array && x->array->rank) return;
    *x = (ts_operand){0};
    if (lua_isboolean(L, arg)) {
        x->number.dtype = TS_BOOL;
        *(uint8_t *)&x->number.as = (uint8_t)lua_toboolean(L, arg);
    } else if (!ts_to_scalar(L, arg, &x->number)) {
        x->array = ts_check_operand(L, arg, function);
    }
}

int ts_apply(lua_State *L, int first, const char *function, const ts_operation *op,
             const ts_dtype *dtype)
{
    ts_operand operands[TS_MAX_OPERANDS];
    for (int i = 0; i < op->arity; i++) read_operand(L, first + i, function, &operands[i]);
    ts_array *out = ts_push_array(L);
    ts_error err;
    TS_MAKE(L, function, out, ts_elementwise(op, operands, dtype, out, &err), &err);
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
    if (ts_any_split(L))
        return ts_forward_split(L, "tessera.split.pieces", "elementwise", op->name);
    const bool is_equality = op == ts_operation_of(TS_EQ) || op == ts_operation_of(TS_NE);
    if (!is_equality || !(is_text(L, 1) || is_text(L, 2)))
        return ts_apply(L, 1, op->name, op, NULL);
    lua_pushstring(L, op->name);
    ts_call_lua(L, "tessera.rows", "compare_text", 3, 1);
    return 1;
}

static int l_operator(lua_State *L) /* the second upvalue names it in errors */
{
    const char *name = lua_tostring(L, lua_upvalueindex(2));
    if (ts_any_split(L)) return ts_forward_split(L, "tessera.split.pieces", "elementwise", name);
    return ts_apply(L, 1, name, lua_touserdata(L, lua_upvalueindex(1)), NULL);
}

/* Flips every bit that the type has. */
static int l_not(lua_State *L)
{
    if (ts_any_split(L))
        return ts_forward_split(L, "tessera.split.pieces", "elementwise", "operator ~");
    const ts_dtype dtype = ts_check_pending(L, 1)->dtype;
    lua_settop(L, 1);
    if (dtype == TS_BOOL)
        lua_pushboolean(L, true);
    else
        lua_pushinteger(L, dtype == TS_U8 ? UINT8_MAX : -1);
    return ts_apply(L, 1, "operator ~", ts_operation_of(TS_XOR), NULL);
}

static int l_compare(lua_State *L)
{
    ts_raise(L, "Lua's < <= > >= cannot give a mask; use ts.lt, ts.le, ts.gt or ts.ge");
}

static int l_astype(lua_State *L)
{
    const ts_array *a = ts_check_pending(L, 1);
    const ts_dtype dtype = (ts_dtype)ts_check_choice(L, 2, "astype", "dtype", ts_dtype_names);
    lua_settop(L, 1);
    if (dtype == TS_BOOL) {
        lua_pushboolean(L, false);
        return ts_apply(L, 1, "astype", ts_operation_of(TS_NE), &dtype);
    }
    if (ts_wide_dtype(dtype) == TS_I64 && ts_wide_dtype(a->dtype) == TS_F64)
        return ts_apply(L, 1, "astype", ts_operation_of(TS_TRUNC), &dtype);
    ts_check_operand(L, 1, "astype");
    const ts_array *out =
        ts_push_result_on(L, "astype", ts_array_device(a), dtype, a->rank, a->shape);
    ts_error err;
    TS_RETRY(L, "astype", ts_array_initialize(out, a, &err), &err);
    if (out->rank == 0) ts_push_element(L, ts_array_acquire(out, TS_READ), dtype);
    return 1;
}

/* Always a copy, so that writing to it means the same for real and complex arrays. */
static int l_adjoint(lua_State *L)
{
    const ts_dtype dtype = ts_check_pending(L, 1)->dtype;
    lua_getfield(L, 1, "transpose");
    lua_insert(L, 1);
    lua_call(L, lua_gettop(L) - 1, 1);
    return ts_apply(L, 1, "adjoint", ts_operation_of(TS_CONJ), &dtype);
}

void ts_add_math_methods(lua_State *L)
{
    static const luaL_Reg methods[] = {{"astype", l_astype}, {"adjoint", l_adjoint}, {NULL, NULL}};
    luaL_setfuncs(L, methods, 0);
    ts_add_reductions(L);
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
    luaL_setfuncs(L, ts_axis_functions, 0);
    for (const ts_operation *op = ts_loops()->operations; op->name; op++) {
        lua_pushlightuserdata(L, (void *)op);
        lua_pushcclosure(L, l_function, 1);
        lua_setfield(L, -2, op->name);
    }
    return 1;
}
