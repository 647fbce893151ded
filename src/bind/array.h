/* What the files that bind arrays share. A complex number is a c128 array with no axes. */
#ifndef TS_BIND_ARRAY_H
#define TS_BIND_ARRAY_H
#include "array/on_device.h"
#include "bind/bind.h"
#include "parallel/operations.h"

int ts_open_array(lua_State *L);
int ts_open_constructors(lua_State *L);
int ts_open_math(lua_State *L);

extern const luaL_Reg ts_view_methods[], ts_axis_functions[];

/* Each adds its functions to the table on top of the stack. */
void ts_add_math_methods(lua_State *L);
void ts_add_reductions(lua_State *L);
void ts_add_operators(lua_State *L);

/* ts_test_array and ts_check_array evaluate an array and the expressions that read it, so that any
 * use is safe. These leave both pending, and ts_check_readable leaves the readers. */
ts_array *ts_test_pending(lua_State *L, int index);
ts_array *ts_check_pending(lua_State *L, int arg);
ts_array *ts_check_readable(lua_State *L, int arg);

/* For making a view, which need not wait for the tasks that write the array. */
ts_array *ts_check_viewable(lua_State *L, int arg);

/* ts_array_prepare, with the collector's help. Raises on failure. */
void ts_prepare(lua_State *L, const ts_array *a, ts_access access);

/* Writes the array at index arg into target, and replaces it by nil. */
void ts_assign(lua_State *L, const char *function, const ts_array *target, int arg);

/* Tells the collector of the storage and the pending arrays made since last time. */
void ts_pace_collector(lua_State *L);

/* The same before an array of this size is made, perhaps in the last room on a device. */
void ts_leave_room(lua_State *L, ts_device *device, ts_dtype dtype, int rank, const int64_t *shape);

/* Frees all the memory that can be freed. */
void ts_reclaim(lua_State *L);

/* The status of a call that makes *out, run again after a collection if memory ran out. */
#define TS_TRY_TWICE(L, out, call)                                                                 \
    __extension__({                                                                                \
        ts_status made = (call);                                                                   \
        if (made == TS_NO_MEMORY) {                                                                \
            ts_array_release(out);                                                                 \
            ts_reclaim(L);                                                                         \
            made = (call);                                                                         \
        }                                                                                          \
        made;                                                                                      \
    })

/* The same, raising on failure; and that for a call that makes nothing. */
#define TS_MAKE(L, function, out, call, err)                                                       \
    ts_check_status(L, function, TS_TRY_TWICE(L, out, call), err)
#define TS_RETRY(L, function, call, err) TS_MAKE(L, function, &(ts_array){0}, call, err)

/* Pushes op of the values from index `first` on, in the given type or by default its own. */
int ts_apply(lua_State *L, int first, const char *function, const ts_operation *op,
             const ts_dtype *dtype);

/* Replaces the list of indices or the mask at index arg by an array, and returns that. */
const ts_array *ts_check_rows(lua_State *L, int arg);

/* Pushes a second reference to a's elements, for the caller to narrow. */
ts_array *ts_push_view(lua_State *L, const ts_array *a);

/* Like ts_push_new_array, but returns the array and names the function in its errors. */
ts_array *ts_push_result(lua_State *L, const char *function, ts_dtype dtype, int rank,
                         const int64_t *shape);

/* The same for an array that a device, or for NULL the CPU, is about to fill. */
ts_array *ts_push_result_on(lua_State *L, const char *function, ts_device *device, ts_dtype dtype,
                            int rank, const int64_t *shape);

/* The host's address of a's first element. Raises if a device has failed to supply the values. */
void *ts_check_host(lua_State *L, const ts_array *a, ts_access access);

/* For __index, whose key is at 2, and as __pairs. */
bool ts_is_ipairs_at_end(lua_State *L, const ts_array *a);
int ts_array_pairs(lua_State *L);

/* Pushes a number, a boolean or a complex number. */
void ts_push_element(lua_State *L, const void *element, ts_dtype dtype);

/* False unless the value at index is a number, a boolean or a complex number. */
bool ts_to_scalar(lua_State *L, int index, ts_scalar *out);

/* Replaces a number, a boolean or nested lists at index arg by an array, and returns the array.
 * A number or a boolean gets no axes, and an integer stays one. The array may be pending. */
ts_array *ts_check_operand(lua_State *L, int arg, const char *function);

/* Pushes the nested lists at index arg as an array of the default device, with its values on the
 * host. A NULL dtype follows from the values. */
ts_array *ts_push_nested(lua_State *L, int arg, const char *function, const ts_dtype *dtype);

/* Pushes the array's elements as nested lists. */
void ts_push_lists(lua_State *L, const ts_array *a);

/* Reads a number or a list of numbers, and returns the rank. */
int ts_check_shape(lua_State *L, int arg, const char *function, int64_t shape[TS_MAX_RANK]);

/* The device that the value at index names for an array, where "auto" is the default one. */
ts_device *ts_check_home(lua_State *L, int index, const char *function);
#endif
