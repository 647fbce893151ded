/* What the bindings of ts.tasks and ts.blas share. */
#ifndef TS_BIND_TASKS_H
#define TS_BIND_TASKS_H
#include "bind/array.h"
#include "linalg/recording.h"

int ts_open_tasks(lua_State *L);
int ts_open_blas(lua_State *L);

/* Replaces a declared argument or a rank's tile at that index by its array. The view is NULL if the
 * value is no array, and the access 0 if none is declared. Unless `spawned`, a tile that this rank
 * has as an array is only that array. */
ts_task_operand ts_unwrap_operand(lua_State *L, int index, const char *function, bool spawned);

/* The script's present line. The file lasts while that function runs. */
ts_origin ts_present_origin(lua_State *L, lua_Debug *frame);

/* Runs the recorded tasks, and raises their failure. */
void ts_finish_tasks(lua_State *L);
_Noreturn void ts_raise_task_failure(lua_State *L, ts_status status, const ts_error *err);

/* If the value at index 1 is a routine of ts.blas, records its call on the values after it. */
bool ts_spawn_blas(lua_State *L);

/* Records a call of the function at index 1 on the values after it. Pushes the array of its results
 * or nil, and then the compiled function. */
void ts_spawn_function(lua_State *L);
#endif
