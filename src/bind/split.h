/* Split arrays in Lua. To a script they are arrays; a function that knows nothing of them gets a
 * gathered copy from ts_test_pending. */
#ifndef TS_BIND_SPLIT_H
#define TS_BIND_SPLIT_H
#include "array/split.h"
#include "bind/array.h"

/* The split array at index, or NULL if the value is something else. */
ts_split *ts_test_split(lua_State *L, int index);
ts_split *ts_check_split(lua_State *L, int arg);

/* Pushes one that holds nothing yet, for the caller to fill; the collector releases it. */
ts_split *ts_push_split(lua_State *L);

/* Replaces the split array at index by a whole copy. Collective. */
ts_array *ts_gather_in_place(lua_State *L, int index);

/* Whether the running function has a split array among its arguments. */
bool ts_any_split(lua_State *L);

/* Leaves the running function's work to `handler` of the module, which gets its name, the function
 * itself and its arguments. */
int ts_forward_split(lua_State *L, const char *module, const char *handler, const char *name);

/* Makes the constructors in the table on top of the stack pass on the calls that ask for a split
 * array. */
void ts_offer_splits(lua_State *L, const luaL_Reg constructors[]);

/* What a view's argument takes of an axis whose indices go `reach` beyond each end. */
ts_selection ts_check_selection(lua_State *L, int arg, int axis, int64_t extent, int64_t reach);
#endif
