/* tessera.core.netcdf_write, behind lua/tessera/netcdf_write.lua and snapshots.lua. */
#include "io/netcdf_write.h"

#include <math.h>

#include "bind/columns.h"
#include "bind/split.h"

int ts_open_netcdf_write(lua_State *L);

static const char writer_type[] = "tessera.netcdf_writer", caller[] = "write_netcdf";
static const char appender_type[] = "tessera.netcdf_appender";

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

static int l_create(lua_State *L) /* (path, growing) -> writer, discarded unless finished */
{
    const bool growing = lua_toboolean(L, 2);
    const char *path = ts_check_c_string(L, 1, caller, "the path");
    ts_netcdf_writer *w = ts_push_owner(L, writer_type, sizeof *w, discard);
    lua_pushvalue(L, 1);
    lua_setiuservalue(L, -2, 1);
    ts_error err;
    ts_check_status(L, caller, ts_netcdf_create(path, growing, w, &err), &err);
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

static int call_for_slab(lua_State *L)
{
    ts_call_lua(L, "tessera.split.files", "slab", 3, 1);
    ts_check_readable(L, -1);
    return 1;
}

typedef struct slab_giver {
    lua_State *L;
    int index;
} slab_giver;

static ts_status fetch_slab(const ts_netcdf_source *source, int64_t first, int64_t count,
                            ts_array *out, ts_error *err)
{
    const slab_giver *giver = source->context;
    lua_State *L = giver->L;
    lua_pushcfunction(L, call_for_slab);
    lua_pushvalue(L, giver->index), lua_pushinteger(L, first + 1), lua_pushinteger(L, count);
    const bool failed = lua_pcall(L, 3, 1, 0) != LUA_OK;
    if (failed) {
        ts_error_format(err, "%s", lua_isstring(L, -1) ? lua_tostring(L, -1) : "no values");
    } else {
        ts_array *slab = ts_test_pending(L, -1); /* taken, so as not to wait for the collector */
        *out = *slab, *slab = (ts_array){0};
    }
    lua_pop(L, 1);
    return failed ? TS_IO : TS_OK;
}

static int l_stand_in(lua_State *L) /* (array of one element, shape) -> that element everywhere */
{
    const ts_array *one = ts_check_array(L, 1);
    const lua_Integer rank = luaL_len(L, 2);
    luaL_argcheck(L, ts_array_count(one) == 1 && rank >= 1 && rank <= TS_MAX_RANK, 1, "no fit");
    ts_array view = {.dtype = one->dtype, .rank = (int)rank, .offset = one->offset};
    for (int axis = 0; axis < rank; axis++, lua_pop(L, 1)) {
        lua_geti(L, 2, axis + 1);
        luaL_argcheck(L, (view.shape[axis] = luaL_checkinteger(L, -1)) > 0, 2, "an empty axis");
    }
    ts_array *out = ts_push_array(L);
    view.storage = ts_array_share(one).storage;
    *out = view;
    return 1;
}

static bool is_made_in_slabs(lua_State *L, int index)
{
    const ts_array *a = ts_test_pending(L, index);
    if (!a || a->strides[0]) return false;
    lua_pushvalue(L, index);
    ts_call_lua(L, "tessera.split.files", "is_made_in_slabs", 1, 1);
    const bool is = lua_toboolean(L, -1);
    lua_pop(L, 1);
    return is;
}

/* The array at index, which must stay there. It may push a value, which must stay too. */
static ts_netcdf_source test_source(lua_State *L, int index)
{
    const ts_split *split = ts_test_split(L, index);
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    if (split ? ts_split_is_plane(split) : !is_made_in_slabs(L, index))
        return (ts_netcdf_source){ts_test_array(L, index), .fetch = NULL};
    slab_giver *giver = lua_newuserdatauv(L, sizeof *giver, 0);
    *giver = (slab_giver){L, index};
    return (ts_netcdf_source){split ? &split->whole : ts_test_array(L, index), fetch_slab, giver};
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
    const ts_netcdf_source numbers = test_source(L, 4);
    if (numbers.values) {
        ts_check_status(L, caller, ts_netcdf_put_numbers(w, &d, &numbers, &err), &err);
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

/* From lists of names and of arrays, at 2 and 3. */
static ts_netcdf_record check_record(lua_State *L)
{
    int64_t count;
    luaL_checktype(L, 3, LUA_TTABLE);
    const ts_text *names = ts_push_texts_of(L, 2, "append", &count);
    ts_netcdf_field *fields = lua_newuserdatauv(L, (size_t)count * sizeof *fields, 0);
    for (int64_t i = 0; i < count; i++) {
        luaL_checkstack(L, LUA_MINSTACK, "too many variables");
        lua_rawgeti(L, 3, i + 1);
        fields[i] = (ts_netcdf_field){names[i].text, test_source(L, lua_gettop(L))};
        luaL_argcheck(L, fields[i].source.values, 3, "not a list of arrays");
    }
    return (ts_netcdf_record){fields, count};
}

static int l_first_record(lua_State *L) /* (writer, names, arrays) */
{
    ts_netcdf_writer *w = check_writer(L);
    ts_error err;
    ts_check_status(L, "append", ts_netcdf_put_first_record(w, check_record(L), &err), &err);
    return 0;
}

static int drop_appender(lua_State *L)
{
    ts_error unused;
    ts_netcdf_release(luaL_checkudata(L, 1, appender_type), &unused);
    return 0;
}

/* (path, function) -> appender, whether the file holds anything; or nothing if it has a writer */
static int l_claim(lua_State *L)
{
    const char *function = luaL_checkstring(L, 2);
    const char *path = ts_check_c_string(L, 1, function, "the path");
    ts_netcdf_appender *a = ts_push_owner(L, appender_type, sizeof *a, drop_appender);
    lua_pushvalue(L, 1);
    lua_setiuservalue(L, -2, 1);
    ts_netcdf_finding found;
    ts_error err;
    ts_check_status(L, function, ts_netcdf_claim(path, a, &found, &err), &err);
    lua_pushboolean(L, found == TS_NETCDF_PRESENT);
    return found == TS_NETCDF_TAKEN ? 0 : 2;
}

static int l_append(lua_State *L) /* (appender, names, arrays) */
{
    ts_netcdf_appender *a = luaL_checkudata(L, 1, appender_type);
    ts_error err;
    ts_check_status(L, "append", ts_netcdf_append(a, check_record(L), &err), &err);
    return 0;
}

static int l_rewind(lua_State *L) /* (appender, records) */
{
    ts_netcdf_appender *a = luaL_checkudata(L, 1, appender_type);
    ts_error err;
    ts_check_status(L, "append", ts_netcdf_rewind(a, luaL_checkinteger(L, 2), &err), &err);
    return 0;
}

static int l_release(lua_State *L) /* (appender, function) */
{
    ts_netcdf_appender *a = luaL_checkudata(L, 1, appender_type);
    const char *function = luaL_checkstring(L, 2);
    ts_error err;
    ts_check_status(L, function, ts_netcdf_release(a, &err), &err);
    return 0;
}

int ts_open_netcdf_write(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"create", l_create},     {"finish", l_finish},       {"dimension", l_dimension},
        {"variable", l_variable}, {"attribute", l_attribute}, {"first_record", l_first_record},
        {"claim", l_claim},       {"append", l_append},       {"release", l_release},
        {"stand_in", l_stand_in}, {"rewind", l_rewind},       {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
