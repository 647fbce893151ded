/* tessera.core.netcdf_write, behind lua/tessera/netcdf_write.lua. */
#include "io/netcdf_write.h"

#include <math.h>

#include "bind/columns.h"

int ts_open_netcdf_write(lua_State *L);

static const char writer_type[] = "tessera.netcdf_writer", caller[] = "write_netcdf";

static ts_netcdf_writer *check_writer(lua_State *L)
{
    return luaL_checkudata(L, 1, writer_type);
}

static int discard(lua_State *L)
{
    ts_error unused;
    ts_netcdf_finish(check_writer(L), TS_INVALID, &unused);
    return 0;
}

static int l_create(lua_State *L) /* (path) -> writer, which is discarded unless finished */
{
    const char *path = ts_check_c_string(L, 1, caller, "the path");
    ts_netcdf_writer *w = ts_push_owner(L, writer_type, sizeof *w, discard);
    lua_pushvalue(L, 1);
    lua_setiuservalue(L, -2, 1);
    ts_error err;
    ts_check_status(L, caller, ts_netcdf_create(path, w, &err), &err);
    return 1;
}

static int l_finish(lua_State *L)
{
    ts_error err;
    ts_check_status(L, caller, ts_netcdf_finish(check_writer(L), TS_OK, &err), &err);
    return 0;
}

static int l_dimension(lua_State *L) /* (writer, name, length) */
{
    const char *name = ts_check_c_string(L, 2, caller, "a dimension's name");
    const int64_t length = luaL_checkinteger(L, 3);
    ts_error err;
    ts_check_status(L, caller, ts_netcdf_put_dimension(check_writer(L), name, length, &err), &err);
    return 0;
}

static double number_option(lua_State *L, const char *name, double otherwise)
{
    return ts_get_option(L, 5, name) ? luaL_checknumber(L, -1) : otherwise;
}

static int l_variable(lua_State *L) /* (writer, name, dimensions, values, storage) */
{
    ts_netcdf_writer *w = check_writer(L);
    ts_netcdf_definition d = {.name = ts_check_c_string(L, 2, caller, "a variable's name")};
    int64_t count;
    const ts_text *dimensions = ts_push_texts_of(L, 3, caller, &count);
    luaL_argcheck(L, count <= TS_MAX_RANK, 3, "too many dimensions");
    for (; d.rank < count; d.rank++) d.dimensions[d.rank] = dimensions[d.rank].text;
    d.compress = ts_get_option(L, 5, "compress") && lua_toboolean(L, -1);
    d.pack = ts_get_option(L, 5, "pack") && lua_toboolean(L, -1);
    d.scale = number_option(L, "scale", NAN);
    d.offset = number_option(L, "offset", 0);
    d.fill = number_option(L, "fill", NAN);
    d.valid[0] = number_option(L, "least", -INFINITY);
    d.valid[1] = number_option(L, "most", INFINITY);
    ts_error err;
    const ts_array *numbers = ts_test_array(L, 4);
    if (numbers) {
        ts_check_status(L, caller, ts_netcdf_put_numbers(w, &d, numbers, &err), &err);
        return 0;
    }
    const char *subject = lua_pushfstring(L, "%s: '%s'", caller, d.name);
    const ts_text *texts = ts_push_texts_of(L, 4, subject, &count);
    ts_check_status(L, caller, ts_netcdf_put_texts(w, &d, texts, count, &err), &err);
    return 0;
}

static int l_attribute(lua_State *L) /* (writer, variable or nil, name, string or array) */
{
    const char *variable = luaL_optstring(L, 2, NULL);
    const char *name = ts_check_c_string(L, 3, caller, "an attribute's name");
    const ts_array *numbers = ts_test_array(L, 4);
    const ts_text text = ts_text_of(numbers ? "" : ts_check_c_string(L, 4, caller, name));
    ts_error err;
    ts_check_status(L, caller,
                    ts_netcdf_put_attribute(check_writer(L), variable, name, text, numbers, &err),
                    &err);
    return 0;
}

int ts_open_netcdf_write(lua_State *L)
{
    static const luaL_Reg functions[] = {{"create", l_create},       {"finish", l_finish},
                                         {"dimension", l_dimension}, {"variable", l_variable},
                                         {"attribute", l_attribute}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
