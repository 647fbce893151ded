#include "bind/device.h"

#include <string.h>

#include "bind/bind.h"

int ts_open_device(lua_State *L);

enum { AUTO, CPU, INTERPRETER };
static const char *const names[] = {"auto", "cpu", "interpreter", NULL};
static int current = AUTO;

bool ts_select_device(const char *name)
{
    for (int device = 0; names[device]; device++) {
        if (strcmp(names[device], name) != 0) continue;
        current = device;
        return true;
    }
    return false;
}

bool ts_interprets_kernels(void)
{
    return current == INTERPRETER;
}

static int l_set_device(lua_State *L)
{
    const int device = ts_check_choice(L, 1, "set_device", "the device", names);
    lua_pushstring(L, names[current]);
    current = device;
    return 1;
}

static int l_devices(lua_State *L)
{
    lua_newtable(L);
    for (int device = CPU; names[device]; device++) {
        lua_pushstring(L, names[device]);
        lua_rawseti(L, -2, device - CPU + 1);
    }
    return 1;
}

int ts_open_device(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"set_device", l_set_device}, {"devices", l_devices}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
