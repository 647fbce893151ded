/* tessera.core.netcdf, behind lua/tessera/netcdf.lua. Variables and indices count from 1 here. */
#include <stdlib.h>

#include "bind/columns.h"
#include "io/cells.h"
#include "io/netcdf_read.h"

int ts_open_netcdf(lua_State *L);

static const char file_type[] = "tessera.netcdf_file", list_type[] = "tessera.netcdf_list";

static int l_close(lua_State *L)
{
    ts_netcdf_close(luaL_checkudata(L, 1, file_type));
    return 0;
}

static int release_list(lua_State *L)
{
    ts_netcdf_list *list = luaL_checkudata(L, 1, list_type);
    free(list->items);
    *list = (ts_netcdf_list){0};
    return 0;
}

static ts_netcdf_list *push_list_owner(lua_State *L)
{
    ts_netcdf_list *list = ts_push_owner(L, list_type, sizeof *list, release_list);
    lua_toclose(L, -1);
    return list;
}

static int l_open(lua_State *L) /* (path) -> file, the number of variables */
{
    const char *path = ts_check_c_string(L, 1, "open_netcdf", "the path");
    ts_netcdf *file = ts_push_owner(L, file_type, sizeof *file, l_close);
    ts_error err;
    ts_check_status(L, "open_netcdf", ts_netcdf_open(path, file, &err), &err);
    lua_pushinteger(L, file->variable_count);
    return 2;
}

static int check_variable(lua_State *L)
{
    const lua_Integer number = luaL_checkinteger(L, 2);
    luaL_argcheck(L, number >= 0 && number <= INT32_MAX, 2, "no such variable");
    return (int)number - 1;
}

static int l_describe(lua_State *L) /* (file, variable) -> name, type, dimensions, shape */
{
    ts_netcdf_variable v;
    ts_error err;
    const ts_netcdf *file = luaL_checkudata(L, 1, file_type);
    ts_check_status(L, "open_netcdf", ts_netcdf_describe(file, check_variable(L), &v, &err), &err);
    lua_pushstring(L, v.name);
    lua_pushstring(L, v.type_name);
    lua_newtable(L);
    lua_newtable(L);
    for (int axis = 0; axis < v.rank && v.rank <= TS_MAX_RANK; axis++) {
        lua_pushstring(L, v.dimensions[axis]);
        lua_rawseti(L, -3, axis + 1);
        lua_pushinteger(L, v.shape[axis]);
        lua_rawseti(L, -2, axis + 1);
    }
    return 4;
}

static void push_items(lua_State *L, const ts_netcdf_list *list)
{
    if (list->kind == TS_NETCDF_TEXTS) {
        ts_push_text_list(L, list->items, list->count);
        return;
    }
    lua_newtable(L);
    for (int64_t i = 0; i < list->count; i++) {
        if (list->kind == TS_NETCDF_REALS)
            lua_pushnumber(L, ((const double *)list->items)[i]);
        else
            lua_pushinteger(L, ((const long long *)list->items)[i]);
        lua_rawseti(L, -2, i + 1);
    }
}

static int
l_attribute(lua_State *L) /* (file, variable or 0, attribute) -> name, list; or nothing */
{
    const ts_netcdf *file = luaL_checkudata(L, 1, file_type);
    const int variable = check_variable(L), attribute = (int)luaL_checkinteger(L, 3);
    luaL_argcheck(L, attribute > 0, 3, "no such attribute");
    ts_netcdf_list *list = push_list_owner(L);
    char name[TS_NETCDF_NAME];
    ts_error err;
    ts_check_status(L, "open_netcdf",
                    ts_netcdf_attribute(file, variable, attribute - 1, name, list, &err), &err);
    if (!*name) return 0;
    lua_pushstring(L, name);
    push_items(L, list);
    return 2;
}

static void check_integers(lua_State *L, int arg, int count, int64_t *out)
{
    luaL_checktype(L, arg, LUA_TTABLE);
    for (int i = 0; i < count && i < TS_MAX_RANK; i++) {
        lua_rawgeti(L, arg, i + 1);
        out[i] = lua_tointeger(L, -1);
        lua_pop(L, 1);
    }
}

static void count_from_zero(int64_t indices[TS_MAX_RANK])
{
    for (int i = 0; i < TS_MAX_RANK; i++) indices[i] = indices[i] > 0 ? indices[i] - 1 : -1;
}

static int l_read(lua_State *L) /* (file, variable, firsts, counts, steps, caller) */
{
    const ts_netcdf *file = luaL_checkudata(L, 1, file_type);
    const char *caller = luaL_checkstring(L, 6);
    ts_netcdf_variable v;
    ts_netcdf_slab slab = {0};
    ts_error err;
    ts_check_status(L, caller, ts_netcdf_describe(file, check_variable(L), &v, &err), &err);
    check_integers(L, 3, v.rank, slab.first);
    check_integers(L, 4, v.rank, slab.count);
    check_integers(L, 5, v.rank, slab.step);
    count_from_zero(slab.first);
    if (strcmp(v.type_name, "text") != 0) {
        ts_array *values = ts_push_array(L);
        ts_check_status(L, caller, ts_netcdf_read_numbers(file, &v, &slab, values, &err), &err);
        return 1;
    }
    ts_netcdf_list *list = push_list_owner(L);
    ts_check_status(L, caller, ts_netcdf_read_texts(file, &v, &slab, list, &err), &err);
    push_items(L, list);
    return 1;
}

static int l_direction(lua_State *L) /* (values) */
{
    lua_pushinteger(L, ts_cells_direction(ts_check_contiguous(L, 1, TS_F64)));
    return 1;
}

static int l_shift(lua_State *L) /* (values, amount) -> values, which it may overwrite */
{
    const double amount = luaL_checknumber(L, 2);
    ts_cells_shift(ts_check_contiguous(L, 1, TS_F64), amount);
    lua_settop(L, 1);
    return 1;
}

static const ts_array *check_mask(lua_State *L, const ts_array *values)
{
    const ts_array *mask = ts_check_contiguous(L, 1, TS_BOOL);
    luaL_argcheck(L, ts_array_count(mask) == ts_array_count(values), 1, "mask of another size");
    return mask;
}

static int l_mark_present(lua_State *L) /* (mask, values) */
{
    const ts_array *values = ts_check_contiguous(L, 2, TS_F64);
    ts_cells_mark_present(check_mask(L, values), values);
    return 0;
}

static int l_keep_within(lua_State *L) /* (mask, values, from, to, period) -> values, as shift */
{
    const double range[2] = {luaL_checknumber(L, 3), luaL_checknumber(L, 4)};
    const ts_array *values = ts_check_contiguous(L, 2, TS_F64);
    ts_cells_keep_within(check_mask(L, values), values, range, luaL_checknumber(L, 5));
    lua_settop(L, 2);
    return 1;
}

static int l_spread(lua_State *L) /* (values, axes, mask) -> a view of the mask's shape */
{
    const ts_array *values = ts_check_array(L, 1), *mask = ts_check_array(L, 3);
    int64_t axes[TS_MAX_RANK] = {0};
    check_integers(L, 2, values->rank, axes);
    count_from_zero(axes);
    ts_array *view = ts_push_array(L);
    *view = ts_array_share(values);
    if (!ts_cells_spread(view, axes, mask->rank, mask->shape))
        ts_raise(L, "frame: two dimensions of one name differ in length");
    return 1;
}

int ts_open_netcdf(lua_State *L)
{
    static const luaL_Reg functions[] = {{"open", l_open},
                                         {"close", l_close},
                                         {"describe", l_describe},
                                         {"attribute", l_attribute},
                                         {"read", l_read},
                                         {"direction", l_direction},
                                         {"shift", l_shift},
                                         {"mark_present", l_mark_present},
                                         {"keep_within", l_keep_within},
                                         {"spread", l_spread},
                                         {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
