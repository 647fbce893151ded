/* What the bindings of tile algorithms share. */
#ifndef TS_BIND_LINALG_H
#define TS_BIND_LINALG_H
#include "bind/bind.h"
#include "linalg/precision.h"

int ts_open_linalg(lua_State *L);
int ts_open_geo(lua_State *L);

/* The options "precision" ("auto" if absent) and "tile" (0 if absent) of the table at index arg. */
ts_precision ts_option_precision(lua_State *L, int arg, const char *function);
int64_t ts_option_tile(lua_State *L, int arg, const char *function);

/* Set a field of the table on top of the stack. */
void ts_set_number(lua_State *L, const char *field, double value);
void ts_set_integer(lua_State *L, const char *field, int64_t value);
void ts_set_shares(lua_State *L, const ts_shares *shares); /* "share" and "updates" */

/* Pushes zeroed memory that the collector gives to `release`, which must leave it zeroed. */
void *ts_push_object(lua_State *L, size_t size, const char *type, lua_CFunction release);
#endif
