/* ts.parallel_for, ts.parallel_reduce and ts.explain. */
#include <math.h>

#include "bind/device.h"
#include "bind/kernel_store.h"

int ts_open_kernel(lua_State *L);

/* Far enough from the integers' limits that counting cannot overflow. */
static bool read_small(lua_State *L, int index, int64_t *out)
{
    *out = lua_tointeger(L, index);
    return lua_isinteger(L, index) && *out > -(1LL << 40) && *out < 1LL << 40;
}

static bool read_plain_dimension(lua_State *L, ts_range *range)
{
    const int d = range->rank++;
    int64_t bounds[3] = {1, 0, 1};
    if (!lua_istable(L, -1)) {
        if (!read_small(L, -1, &bounds[1]) || bounds[1] < 0) return false;
    } else {
        int items = 0;
        int64_t position;
        for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1), items++)
            if (!read_small(L, -2, &position) || position != items + 1 || position > 3 ||
                !read_small(L, -1, &bounds[items]))
                return false;
        if (items < 2 || bounds[2] == 0) return false;
    }
    const int64_t span = (bounds[1] - bounds[0]) * (bounds[2] > 0 ? 1 : -1);
    range->first[d] = bounds[0], range->step[d] = bounds[2];
    range->count[d] = span < 0         ? 0
                      : bounds[2] == 1 ? span + 1
                                       : span / (bounds[2] > 0 ? bounds[2] : -bounds[2]) + 1;
    return true;
}

/* The usual ranges, which have no options. It may leave values on the stack. */
static bool read_plain_range(lua_State *L, ts_range *range)
{
    lua_pushvalue(L, 1);
    if (!lua_istable(L, 1)) return read_plain_dimension(L, range);
    double items = 1;
    int64_t position;
    for (lua_pushnil(L); lua_next(L, 1); lua_pop(L, 1)) {
        if (!read_small(L, -2, &position) || position != range->rank + 1 ||
            position > TS_MOST_DIMENSIONS || !read_plain_dimension(L, range))
            return false;
        items *= (double)range->count[range->rank - 1] + 1;
    }
    return range->rank > 0 && items < 0x1p61;
}

static int64_t integer_field(lua_State *L, const char *name)
{
    lua_getfield(L, -1, name);
    const int64_t value = lua_tointeger(L, -1);
    lua_pop(L, 1);
    return value;
}

/* Pushes op and init. */
static void read_full_range(lua_State *L, const char *caller, ts_range *range)
{
    lua_pushstring(L, caller);
    lua_pushvalue(L, 1);
    ts_call_lua(L, "tessera.kernel.range", "parse", 2, 1);
    const int parsed = lua_gettop(L);
    const bool grouped = lua_getfield(L, parsed, "group") == LUA_TTABLE;
    lua_getfield(L, parsed, "independent");
    *range = (ts_range){.independent = lua_toboolean(L, -1)};
    lua_getfield(L, parsed, "dimensions");
    for (int d = 0; d < TS_MOST_DIMENSIONS && lua_rawgeti(L, -1, d + 1) == LUA_TTABLE;
         d++, range->rank++) {
        range->first[d] = integer_field(L, "first");
        range->step[d] = integer_field(L, "step");
        range->count[d] = integer_field(L, "count");
        if (grouped) lua_rawgeti(L, parsed + 1, d + 1), range->group[d] = lua_tointeger(L, -1);
        lua_pop(L, 1 + grouped);
    }
    lua_settop(L, parsed);
    lua_getfield(L, parsed, "op");
    lua_getfield(L, parsed, "init");
    lua_remove(L, parsed);
}

/* Turns the stack from (range, kernel, ...) into the roots. */
static ts_signature read_launch(lua_State *L, const char *caller, bool reduces, ts_range *range)
{
    if (lua_gettop(L) < 2) lua_settop(L, 2);
    const int top = lua_gettop(L);
    *range = (ts_range){0};
    const bool plain = read_plain_range(L, range);
    lua_settop(L, top);
    if (plain)
        lua_pushnil(L), lua_pushnil(L);
    else
        read_full_range(L, caller, range);
    if (!lua_isfunction(L, 2))
        ts_raise(L, "%s: the kernel must be a function, not %s", caller, ts_describe(L, 2));
    lua_rotate(L, 3, 2);
    lua_remove(L, 1);
    ts_signature signature = {top + 1, range->rank, .reduces = reduces, .guesses = true};
    for (int d = 0; d < range->rank; d++) {
        signature.unit_steps |= (int64_t)(range->step[d] == 1) << d;
        signature.group[d] = range->group[d];
    }
    return signature;
}

static void raise_from_compiler(lua_State *L, const char *function, const ts_signature *signature,
                                int64_t a, int64_t b, int64_t c)
{
    ts_push_request(L, signature);
    lua_pushinteger(L, a), lua_pushinteger(L, b), lua_pushinteger(L, c);
    ts_call_lua(L, "tessera.kernel.compile", function, 4, 0);
}

/* Leaves the better of init and the value at the top, as the sequential loop would. */
static void apply_init(lua_State *L, int position, bool least)
{
    if (lua_istable(L, TS_ROOT_INIT))
        lua_geti(L, TS_ROOT_INIT, position);
    else
        lua_pushvalue(L, TS_ROOT_INIT);
    const bool beaten = lua_isnil(L, -1) || isnan(lua_tonumber(L, -2)) ||
                        lua_compare(L, least ? -2 : -1, least ? -1 : -2, LUA_OPLT);
    lua_remove(L, beaten ? -1 : -2);
}

static int push_totals(lua_State *L, const ts_kernel *kernel, const ts_slot *slot)
{
    const int count = (int)kernel->plan.totals.count;
    luaL_checkstack(L, count + LUA_MINSTACK, NULL);
    for (int i = 0; i < count; i++, slot++) {
        const ts_total *total = &kernel->plan.totals.rows[i];
        if (total->kind == TS_TOTAL_INTEGER) lua_pushinteger(L, slot->i);
        if (total->kind == TS_TOTAL_FLOAT) lua_pushnumber(L, slot->f);
        if (total->kind == TS_TOTAL_BOOLEAN) lua_pushboolean(L, slot->i != 0);
        if (total->kind == TS_TOTAL_COMPLEX) {
            double *parts = ts_push_new_array(L, TS_C128, 0, NULL);
            parts[0] = slot->f, parts[1] = (++slot)->f;
        }
        if (kernel->schedule.chunks == 0 && !lua_isnil(L, TS_ROOT_INIT)) {
            lua_pop(L, 1);
            lua_pushvalue(L, TS_ROOT_INIT);
            if (lua_istable(L, -1)) lua_geti(L, -1, i + 1), lua_remove(L, -2);
        } else if (total->extreme) {
            apply_init(L, i + 1, total->extreme == 1);
        }
    }
    return count;
}

static int launch(lua_State *L, const char *caller, bool reduces)
{
    if (ts_interprets_kernels()) {
        ts_call_lua(L, "tessera.kernel.interpreter", caller, lua_gettop(L), LUA_MULTRET);
        return lua_gettop(L);
    }
    ts_range range;
    ts_signature signature = read_launch(L, caller, reduces, &range);
    ts_kernel *kernel = ts_find_kernel(L, caller, &signature);
    ts_race race;
    ts_verdict verdict = ts_kernel_prepare(kernel, &range, &race);
    if (verdict == TS_BADLY_GUESSED) {
        signature.guesses = false;
        kernel = ts_find_kernel(L, caller, &signature);
        verdict = ts_kernel_prepare(kernel, &range, &race);
    }
    if (verdict == TS_RACY)
        raise_from_compiler(L, "raise_race", &signature, race.write + 1, race.other + 1, 0);
    ts_slot totals[TS_TOTAL_SLOTS];
    ts_fault fault;
    ts_error err;
    ts_check_status(L, caller, ts_kernel_launch(kernel, totals, &fault, &err), &err);
    if (fault.site)
        raise_from_compiler(L, "raise_fault", &signature, fault.site, fault.details[0],
                            fault.details[1]);
    return reduces ? push_totals(L, kernel, totals) : 0;
}

static int l_parallel_for(lua_State *L)
{
    return launch(L, "parallel_for", false);
}

static int l_parallel_reduce(lua_State *L)
{
    return launch(L, "parallel_reduce", true);
}

static int l_explain(lua_State *L)
{
    ts_range range;
    ts_signature signature = read_launch(L, "explain", false, &range);
    signature.reduces = !lua_isnil(L, TS_ROOT_OP) || !lua_isnil(L, TS_ROOT_INIT);
    ts_push_request(L, &signature);
    ts_call_lua(L, "tessera.kernel.compile", "kernel", 1, 1);
    lua_getfield(L, -1, "source");
    const char *source = luaL_checkstring(L, -1), *pieces[TS_PRELUDE_PIECES];
    const int count = ts_kernel_prelude(source, pieces);
    for (int i = 0; i < count; i++) lua_pushstring(L, pieces[i]);
    lua_pushstring(L, source);
    lua_concat(L, count + 1);
    return 1;
}

static int
l_request(lua_State *L) /* request(range, kernel, ...), for the compiler's other entries */
{
    ts_range range;
    const ts_signature signature = read_launch(L, "parallel_for", false, &range);
    ts_push_request(L, &signature);
    return 1;
}

int ts_open_kernel(lua_State *L)
{
    static const luaL_Reg functions[] = {{"parallel_for", l_parallel_for},
                                         {"parallel_reduce", l_parallel_reduce},
                                         {"explain", l_explain},
                                         {"request", l_request},
                                         {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
