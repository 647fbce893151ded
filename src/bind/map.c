/* ts.map's way to its operands' shape, its result's type and, where it has one, its formula. */
#include "bind/array.h"
#include "bind/device.h"
#include "bind/kernel_store.h"
#include "bind/split.h"

int ts_open_map(lua_State *L);

static const char MAP[] = "map";

/* Work on fewer elements is done before a C compiler could start; and a formula of fewer steps
 * times elements, before a kernel could be launched. */
enum { FEWEST_COMPILED = 2000, MOST_FORMULA_WORK = 250000 };

/* The arrays among the values from index `first` on, taken together. */
typedef struct operands {
    ts_array layout;
    ts_device *device; /* of the first */
    bool on_host, narrow;
} operands;

static void join_operands(lua_State *L, int first, operands *all)
{
    ts_error err;
    all->layout.rank = 0;
    all->on_host = all->narrow = true;
    for (int arg = first, last = lua_gettop(L); arg <= last; arg++) {
        const ts_array *a = ts_test_pending(L, arg);
        if (!a || !a->rank) continue;
        if (!all->layout.rank) all->device = ts_array_device(a);
        all->on_host &= !ts_array_device(a);
        all->narrow &= a->dtype == TS_F32 || a->dtype == TS_C64;
        ts_check_status(L, MAP, ts_array_join_shapes(&all->layout, a, &err), &err);
    }
    if (!all->layout.rank)
        ts_raise(L, "map: at least one argument after the function must be an array");
    ts_check_status(L, MAP, ts_check_extents(all->layout.rank, all->layout.shape, &err), &err);
}

/* Turns the stack from (f, ...) into a launch's roots, pushes f's plan, and sets the result's type.
 * f is translated at every size, so that it is accepted or refused alike. */
static const ts_compiled *push_plan(lua_State *L, operands *all)
{
    luaL_checkstack(L, 2, NULL);
    lua_pushnil(L), lua_pushnil(L), lua_rotate(L, TS_ROOT_OP, 2);
    const ts_signature signature = {
        .roots = lua_gettop(L), .rank = 1, .typing = TS_TYPING_ELEMENTS};
    const ts_kernel *kernel = ts_find_kernel(L, MAP, &signature);
    ts_push_compiled(L, kernel);
    lua_getiuservalue(L, -1, 2);
    if (lua_getfield(L, -1, "dtype") == LUA_TNIL) {
        lua_getfield(L, -2, "found");
        ts_raise(L, "map: the function must return a number or a boolean, but its result %s",
                 lua_tostring(L, -1));
    }
    const ts_dtype wide = (ts_dtype)ts_check_choice(L, -1, MAP, "dtype", ts_dtype_names);
    all->layout.dtype = !all->narrow      ? wide
                        : wide == TS_F64  ? TS_F32
                        : wide == TS_C128 ? TS_C64
                                          : wide;
    lua_pop(L, 1);
    return (const ts_compiled *)kernel;
}

static ts_array *push_result(lua_State *L, const operands *all)
{
    const ts_array *layout = &all->layout;
    return ts_push_result_on(L, MAP, all->device, layout->dtype, layout->rank, layout->shape);
}

static void push_numbers(lua_State *L, const ts_compiled *compiled)
{
    lua_pushnil(L);
    for (int64_t i = 0; i < compiled->guards.count; i++) {
        const ts_input_guard *guard = &compiled->guards.rows[i];
        if (guard->class != TS_CLASS_INTEGER && guard->class != TS_CLASS_FLOAT) continue;
        const ts_slot number = compiled->kernel.slots[guard->slot];
        if (lua_isnil(L, -1)) lua_pop(L, 1), lua_newtable(L);
        guard->class == TS_CLASS_INTEGER ? lua_pushinteger(L, number.i)
                                         : lua_pushnumber(L, number.f);
        lua_rawseti(L, -2, guard->slot);
    }
}

static bool are_plain(lua_State *L)
{
    for (int arg = 2; arg <= lua_gettop(L); arg++) {
        const int type = lua_type(L, arg);
        if (type != LUA_TNUMBER && type != LUA_TBOOLEAN &&
            (type != LUA_TUSERDATA || !ts_test_pending(L, arg)))
            return false;
    }
    return lua_isfunction(L, 1);
}

/* by_formula(f, ...) -> ts.map's result; or nothing, where that is not the quickest way to it */
static int l_by_formula(lua_State *L)
{
    const int count = lua_gettop(L) - 1, first = TS_ROOT_INIT + 1;
    operands all;
    if (ts_any_split(L) || !are_plain(L) || ts_interprets_kernels()) return 0;
    join_operands(L, 2, &all);
    const int64_t elements = ts_array_count(&all.layout);
    if (!all.on_host || elements > MOST_FORMULA_WORK) return 0;
    const ts_compiled *compiled = push_plan(L, &all);
    luaL_checkstack(L, count + LUA_MINSTACK, NULL);
    lua_getfield(L, -1, "steps");
    if (elements >= FEWEST_COMPILED && lua_tointeger(L, -1) * elements > MOST_FORMULA_WORK)
        return 0;
    if (lua_getfield(L, -2, "formula") == LUA_TNIL) return 0;
    push_numbers(L, compiled);
    for (int i = 0; i < count; i++) lua_pushvalue(L, first + i);
    lua_call(L, count + 1, 1);

    const ts_array *values = ts_check_operand(L, lua_gettop(L), MAP);
    bool is_result = values->dtype == all.layout.dtype && ts_array_same_shape(values, &all.layout);
    for (int i = 0; i < count; i++) is_result &= !lua_rawequal(L, -1, first + i);
    if (is_result) return 1;
    const ts_array *out = push_result(L, &all);
    ts_error err;
    TS_RETRY(L, MAP, ts_array_initialize(out, values, &err), &err);
    return 1;
}

/* lay_out(f, ...) -> a result to fill, and views of it and of each array with as few axes as they
 * can share, which repeat their elements where they broadcast */
static int l_lay_out(lua_State *L)
{
    const int last = TS_ROOT_INIT + lua_gettop(L) - 1;
    operands all;
    join_operands(L, 2, &all);
    push_plan(L, &all);
    luaL_checkstack(L, last + LUA_MINSTACK, NULL);
    ts_array **views = (ts_array **)lua_newuserdatauv(L, (size_t)last * sizeof(ts_array *), 0);
    int count = 0;
    views[count++] = ts_push_view(L, push_result(L, &all));
    for (int arg = TS_ROOT_INIT + 1; arg <= last; arg++) {
        const ts_array *a = ts_test_pending(L, arg);
        ts_error unused;
        if (!a || !a->rank) continue;
        views[count] = ts_push_view(L, ts_check_readable(L, arg));
        ts_array_broadcast(views[count++], all.layout.rank, all.layout.shape, &unused);
    }
    ts_arrays_merge_axes(count, views);
    return count + 1;
}

int ts_open_map(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"by_formula", l_by_formula}, {"lay_out", l_lay_out}, {NULL, NULL}};
    luaL_newlib(L, functions);
    ts_set_integer(L, "FEWEST_COMPILED", FEWEST_COMPILED);
    return 1;
}
