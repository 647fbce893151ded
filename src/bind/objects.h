/* Making tables and userdata. */
#ifndef TS_BIND_OBJECTS_H
#define TS_BIND_OBJECTS_H
#include "bind/bind.h"

/* Set a field of the table on top of the stack. */
void ts_set_number(lua_State *L, const char *field, double value);
void ts_set_integer(lua_State *L, const char *field, int64_t value);

/* Pushes zeroed memory that the collector gives to `release`, which may be called again. */
void *ts_push_object(lua_State *L, size_t size, int user_values, const char *type,
                     lua_CFunction release);

/* Tells the collector of an object that holds about this much memory outside of arrays. */
void ts_report_bytes(lua_State *L, uint64_t bytes);
#endif
