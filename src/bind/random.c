/* ts.random. Compiled kernels compute the same bits. */
#include <Random123/philox.h>

#include "bind/bind.h"

int ts_open_random(lua_State *L);

static int l_random(lua_State *L) /* random(seed, counter) */
{
    const uint64_t seed = (uint64_t)ts_check_integer(L, 1, "random", "the seed");
    const uint64_t count = (uint64_t)ts_check_integer(L, 2, "random", "the counter");
    const philox4x32_ctr_t counter = {{(uint32_t)count, (uint32_t)(count >> 32), 0, 0}};
    const philox4x32_key_t key = {{(uint32_t)seed, (uint32_t)(seed >> 32)}};
    const philox4x32_ctr_t out = philox4x32_R(10, counter, key);
    const uint64_t bits = ((uint64_t)out.v[0] << 32 | out.v[1]) >> 12;
    lua_pushnumber(L, ((double)bits + 0.5) * 0x1p-52);
    return 1;
}

int ts_open_random(lua_State *L)
{
    static const luaL_Reg functions[] = {{"random", l_random}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
