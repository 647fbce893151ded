/* Making and reading tables, and making userdata. */
#ifndef TS_BIND_OBJECTS_H
#define TS_BIND_OBJECTS_H
#include "bind/bind.h"

/* Set a field of the table on top of the stack. */
void ts_set_number(lua_State *L, const char *field, double value);
void ts_set_integer(lua_State *L, const char *field, int64_t value);
void ts_set_flag(lua_State *L, const char *field, bool value);
void ts_set_text(lua_State *L, const char *field, const char *text); /* NULL is nil */

/* Read a field, which Lua has checked, of the table at that index. `otherwise` stands for nil. */
double ts_number_field(lua_State *L, int table, const char *field, double otherwise);
int64_t ts_integer_field(lua_State *L, int table, const char *field, int64_t otherwise);
bool ts_flag_field(lua_State *L, int table, const char *field);

void ts_push_numbers(lua_State *L, int64_t count, const double *values); /* as a list */

/* Pushes zeroed memory that the collector gives to `release`, which may be called again. */
void *ts_push_object(lua_State *L, size_t size, int user_values, const char *type,
                     lua_CFunction release);

/* Tells the collector of an object that holds about this much memory outside of arrays. */
void ts_report_bytes(lua_State *L, uint64_t bytes);
#endif
