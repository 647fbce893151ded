/* What the files that bind arrays share. A complex number is a c128 array with no axes. */
#ifndef TS_BIND_ARRAY_H
#define TS_BIND_ARRAY_H
#include "array/convert.h"
#include "bind/bind.h"

int ts_open_array(lua_State *L);
int ts_open_constructors(lua_State *L);
int ts_open_math(lua_State *L);

extern const luaL_Reg ts_view_methods[];

/* Each adds its functions to the table on top of the stack. */
void ts_add_math_methods(lua_State *L);
void ts_add_operators(lua_State *L);

/* Replaces the list of indices or the mask at index arg by an array, and returns that. */
const ts_array *ts_check_rows(lua_State *L, int arg);

/* Pushes a second reference to a's elements, for the caller to narrow. */
ts_array *ts_push_view(lua_State *L, const ts_array *a);

/* Like ts_push_new_array, but returns the array and names the function in its errors. */
ts_array *ts_push_result(lua_State *L, const char *function, ts_dtype dtype, int rank,
                         const int64_t *shape);

/* Pushes a number, a boolean or a complex number. */
void ts_push_element(lua_State *L, const void *element, ts_dtype dtype);

/* False unless the value at index is a number, a boolean or a complex number. */
bool ts_to_scalar(lua_State *L, int index, ts_scalar *out);

/* Replaces a number, a boolean or nested lists at index arg by an array, and returns the array.
 * A number or a boolean gets no axes, and an integer stays one. */
ts_array *ts_check_operand(lua_State *L, int arg, const char *function);

/* Pushes the nested lists at index arg as an array. A NULL dtype follows from the values. */
ts_array *ts_push_nested(lua_State *L, int arg, const char *function, const ts_dtype *dtype);

/* Pushes the array's elements as nested lists. */
void ts_push_lists(lua_State *L, const ts_array *a);

/* Reads a number or a list of numbers, and returns the rank. */
int ts_check_shape(lua_State *L, int arg, const char *function, int64_t shape[TS_MAX_RANK]);

/* Raises unless the value at index names a device that arrays can live on. */
void ts_check_device(lua_State *L, int index, const char *function);
#endif
