/* Spawning a Lua function, which the kernel compiler turns into one call in C. */
#include <string.h>

#include "bind/kernel_store.h"
#include "bind/tasks.h"
#include "linalg/function_task.h"

enum { MOST_ARGUMENTS = 250 };

/* Turns the stack from (function, ...) into the roots, and notes what each argument declared. */
static ts_signature read_call(lua_State *L, ts_task_operand *arguments)
{
    const int count = lua_gettop(L) - 1;
    if (count > MOST_ARGUMENTS)
        ts_raise(L, "spawn: a task takes at most %d arguments, not %d", MOST_ARGUMENTS, count);
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    for (int i = 0; i < count; i++) arguments[i] = ts_unwrap_operand(L, i + 2, "spawn", true);
    lua_pushnil(L), lua_pushnil(L);
    lua_rotate(L, TS_ROOT_OP, 2);
    return (ts_signature){.roots = lua_gettop(L),
                          .rank = 1,
                          .unit_steps = 1,
                          .guesses = true,
                          .origin = ts_script_of(L, TS_ROOT_KERNEL),
                          .task = true};
}

/* An array that nothing declares has the access that the compiler has found. */
static ts_task_operand operand_of(lua_State *L, const ts_compiled *compiled, int64_t input,
                                  const ts_task_operand *arguments)
{
    const ts_array_input *row = &compiled->kernel.plan.arrays.rows[input];
    const ts_input_guard *guard = &compiled->guards.rows[row->guard];
    if (row->split)
        ts_raise(L, "spawn: a task cannot use a split array; use a tile matrix, or a:gather()");
    ts_task_operand operand = {compiled->kernel.arrays[input], .access = ts_input_access(row)};
    if (guard->step != TS_STEP_ARGUMENT) return operand;
    const int number = (int)guard->key - TS_ROOT_INIT;
    if (arguments[number - 1].access == TS_READ && operand.access & TS_WRITE)
        ts_raise(L,
                 "spawn: the function writes its argument %d, which is declared as ts.input; use "
                 "ts.inout or ts.output",
                 number);
    operand.access |= arguments[number - 1].access;
    operand.home = arguments[number - 1].home;
    return operand;
}

/* Whatever allocates can run a finalizer that binds the same function anew. So the function is
 * found again if its operands needed more room than there was. */
void ts_spawn_function(lua_State *L)
{
    ts_task_operand arguments[MOST_ARGUMENTS], few[MOST_ARGUMENTS], *operands = few;
    const ts_signature signature = read_call(L, arguments);
    ts_array *results = ts_push_array(L);
    const int results_index = lua_gettop(L);
    ts_kernel *kernel = ts_find_kernel(L, "spawn", &signature);
    for (int64_t room = MOST_ARGUMENTS; kernel->plan.arrays.count >= room;) {
        room = kernel->plan.arrays.count + 1;
        operands = lua_newuserdatauv(L, (size_t)room * sizeof *operands, 0);
        kernel = ts_find_kernel(L, "spawn", &signature);
    }
    const int64_t arrays = kernel->plan.arrays.count, slots = ts_total_slots(&kernel->plan);
    for (int64_t i = 0; i < arrays; i++)
        operands[i] = operand_of(L, (const ts_compiled *)kernel, i, arguments);
    ts_error err;
    if (slots) {
        ts_check_status(L, "spawn", ts_array_new_on(NULL, TS_I64, 1, &slots, results, &err), &err);
        memset(ts_array_acquire(results, TS_WRITE), 0, (size_t)slots * sizeof(ts_slot));
        operands[arrays] = (ts_task_operand){results, .access = TS_READ_WRITE};
    }
    lua_Debug frame;
    const ts_compiled *compiled = (const ts_compiled *)kernel;
    const ts_function_call call = {kernel, compiled->sites.rows, compiled->sites.count,
                                   ts_present_origin(L, &frame)};
    if (ts_record_function(&call, operands, &err)) ts_raise(L, "spawn: %s", err.message);
    if (slots)
        lua_pushvalue(L, results_index);
    else
        lua_pushnil(L);
    ts_push_compiled(L, kernel);
}
