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

/* Calls require(module)[function] on the top `arguments` values, as lua_call does. */
void ts_call_lua(lua_State *L, const char *module, const char *function, int arguments,
                 int results);

/* Pushes a few words for the value at index, such as `the string "x"`, and returns them. */
const char *ts_describe(lua_State *L, int index);

/* The whole number at index; anything else raises "<function>: <what> must be ...". */
int64_t ts_check_integer(lua_State *L, int index, const char *function, const char *what);

/* The position in `choices`, which ends with NULL, of the string at index; anything else raises,
 * naming the nearest choice. */
int ts_check_choice(lua_State *L, int index, const char *function, const char *what,
                    const char *const choices[]);

/* `kind` is one of tessera.check's, or several joined by "|": "integer", "number|array". */
typedef struct ts_option {
    const char *name, *kind;
} ts_option;

/* Raises unless index arg holds nothing, or a table of known options, each of its kind. `known`
 * ends with {0}. */
void ts_check_options(lua_State *L, int arg, const char *function, const ts_option known[]);

/* Pushes the named option of the table at index arg and returns true, or pushes nothing. */
bool ts_get_option(lua_State *L, int arg, const char *name);

/* The option "seed" of a checked table; without one, a seed that differs in each call and run. */
uint64_t ts_option_seed(lua_State *L, int arg);
void ts_set_next_seed(uint64_t seed); /* of those */

/* The array at index, or NULL if the value is something else. */
ts_array *ts_test_array(lua_State *L, int index);

/* The array at index arg; anything else raises. */
ts_array *ts_check_array(lua_State *L, int arg);

/* Pushes an array that holds nothing yet, for the caller to fill; the collector releases it. */
ts_array *ts_push_array(lua_State *L);

/* Pushes a new contiguous array and returns its elements, which are not initialised. */
void *ts_push_new_array(lua_State *L, ts_dtype dtype, int rank, const int64_t *shape);

/* Replaces the array at index arg by a contiguous one of the given type, and returns that. */
ts_array *ts_check_contiguous(lua_State *L, int arg, ts_dtype dtype);
#endif
