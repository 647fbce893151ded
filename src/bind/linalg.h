/* What the bindings of tile algorithms share. */
#ifndef TS_BIND_LINALG_H
#define TS_BIND_LINALG_H
#include "bind/objects.h"
#include "linalg/precision.h"

int ts_open_linalg(lua_State *L);
int ts_open_geo(lua_State *L);
int ts_open_geo_statistics(lua_State *L);

/* The options "precision" ("auto" if absent) and "tile" (0 if absent) of the table at index arg. */
ts_precision ts_option_precision(lua_State *L, int arg, const char *function);
int64_t ts_option_tile(lua_State *L, int arg, const char *function);

/* Sets the fields "share" and "updates" of the table on top of the stack. */
void ts_set_shares(lua_State *L, const ts_shares *shares);
#endif
