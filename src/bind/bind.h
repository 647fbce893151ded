/* What every binding shares. A binding raises only while it owns nothing. */
#ifndef TS_BIND_H
#define TS_BIND_H
#include <lauxlib.h>
#include <lua.h>
#include <stdbool.h>

#include "array/array.h"

/* Raises a printf-style message, behind the file and line of the user's own code. */
_Noreturn void ts_raise(lua_State *L, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Raises "<function>: <message>" unless status is TS_OK. */
void ts_check_status(lua_State *L, const char *function, ts_status status, const ts_error *err);

/* The array at index arg; anything else raises. */
ts_array *ts_check_array(lua_State *L, int arg);

/* Pushes an array that holds nothing yet, for the caller to fill; the collector releases it. */
ts_array *ts_push_array(lua_State *L);

/* Pushes a new contiguous array and returns its elements, which are not initialised. */
void *ts_push_new_array(lua_State *L, ts_dtype dtype, int rank, const int64_t *shape);

/* Replaces the array at index arg by a contiguous one of the given type, and returns that. */
ts_array *ts_check_contiguous(lua_State *L, int arg, ts_dtype dtype);
#endif
