#include "bind/device.h"

#include <stdio.h>
#include <string.h>

#include "array/on_device.h"
#include "bind/objects.h"
#include "bind/placement.h"
#include "parallel/launch.h"

int ts_open_device(lua_State *L);

#define STREAM "tessera.stream"

typedef struct stream_object {
    ts_stream *stream;
    bool closed;
} stream_object;

static char current[16] = "cpu";
static bool interprets;

bool ts_name_device(const char *name)
{
    const bool interpreter = strcmp(name, "interpreter") == 0;
    if (!interpreter && !ts_is_device_name(name)) return false;
    snprintf(current, sizeof current, "%s", name);
    interprets = interpreter;
    return true;
}

void ts_open_named_device(lua_State *L)
{
    ts_error err;
    if (!interprets && ts_device_select(current, &err)) ts_raise(L, "%s", err.message);
}

bool ts_interprets_kernels(void)
{
    return interprets;
}

/* Raises unless the value is a device's name, or "interpreter" where that is allowed. */
static const char *check_name(lua_State *L, int index, const char *function, bool interpreter)
{
    const char *name = lua_type(L, index) == LUA_TSTRING ? lua_tostring(L, index) : "";
    if (ts_is_device_name(name)) return name;
    const char *const names[] = {
        "cpu", "auto", "cuda", "hip", "opencl", interpreter ? "interpreter" : NULL, NULL};
    return names[ts_check_choice(L, index, function, interpreter ? "the device" : "device", names)];
}

ts_device *ts_check_device_name(lua_State *L, int index, const char *function)
{
    ts_device *device;
    ts_error err;
    const char *name = check_name(L, index, function, false);
    ts_check_status(L, function, ts_device_find(name, &device, &err), &err);
    return device;
}

static int l_set_device(lua_State *L)
{
    const char *name = check_name(L, 1, "set_device", true);
    lua_pushstring(L, current);
    ts_error err;
    const ts_status status = ts_device_select(ts_is_device_name(name) ? name : "cpu", &err);
    ts_check_status(L, "set_device", status, &err);
    ts_name_device(name);
    return 1;
}

static void append_name(lua_State *L, const char *name)
{
    lua_pushstring(L, name);
    lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
}

static int l_devices(lua_State *L)
{
    lua_newtable(L);
    append_name(L, "cpu");
    append_name(L, "interpreter");
    for (int backend = 0; backend < TS_BACKENDS; backend++) {
        const ts_device_facts *facts[TS_MOST_DEVICES];
        ts_error absence;
        const int count = ts_backend_devices(backend, facts, &absence);
        for (int i = 0; i < count; i++) append_name(L, facts[i]->name);
    }
    return 1;
}

ts_stream *ts_check_stream(lua_State *L, int index, const char *function)
{
    const stream_object *object = luaL_testudata(L, index, STREAM);
    if (!object)
        ts_raise(L, "%s: the stream must come from ts.stream, not be %s", function,
                 ts_describe(L, index));
    if (object->closed) ts_raise(L, "%s: the stream is closed", function);
    return object->stream;
}

static int l_synchronize(lua_State *L)
{
    ts_error err;
    ts_status status = TS_OK;
    if (lua_isnoneornil(L, 1)) {
        status = ts_devices_wait(&err);
    } else {
        ts_stream *stream = ts_check_stream(L, 1, "synchronize");
        if (stream) status = ts_stream_wait(stream, &err);
    }
    ts_check_status(L, "synchronize", status ? status : ts_launches_check(false, &err), &err);
    return 0;
}

static int close_stream(lua_State *L)
{
    stream_object *object = luaL_checkudata(L, 1, STREAM);
    ts_array_free_stream(object->stream);
    *object = (stream_object){.closed = true};
    return 0;
}

static int index_stream(lua_State *L)
{
    const ts_stream *stream = ts_check_stream(L, 1, "stream");
    const char *const fields[] = {"device", "synchronize", NULL};
    if (ts_check_choice(L, 2, "stream", "a field", fields) == 1)
        lua_pushcfunction(L, l_synchronize);
    else
        lua_pushstring(L, stream ? ts_device_facts_of(ts_stream_device(stream))->name : "cpu");
    return 1;
}

static int l_stream(lua_State *L)
{
    ts_device *device =
        lua_isnoneornil(L, 1) ? ts_default_device() : ts_check_device_name(L, 1, "stream");
    stream_object *object = ts_push_object(L, sizeof *object, 0, STREAM, close_stream);
    lua_getmetatable(L, -1);
    lua_pushcfunction(L, index_stream);
    lua_setfield(L, -2, "__index");
    lua_pop(L, 1);
    if (!device) return 1;
    /* A driver's stream is dear, and the collector cannot tell. */
    ts_report_bytes(L, 256 << 10);
    ts_error err;
    ts_check_status(L, "stream", ts_stream_new(device, &object->stream, &err), &err);
    return 1;
}

static int finish(lua_State *L)
{
    (void)L;
    ts_devices_finish();
    return 0;
}

int ts_open_device(lua_State *L)
{
    static const luaL_Reg functions[] = {{"set_device", l_set_device},
                                         {"devices", l_devices},
                                         {"stream", l_stream},
                                         {"synchronize", l_synchronize},
                                         {"device_work", ts_lua_device_work},
                                         {NULL, NULL}};
    /* For another program's interpreter, which closes its state before it exits. */
    ts_push_object(L, 1, 0, "tessera.devices", finish);
    luaL_ref(L, LUA_REGISTRYINDEX);
    luaL_newlib(L, functions);
    return 1;
}
