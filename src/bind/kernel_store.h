/* The compiled kernels of this Lua state, found by their function's bytecode. */
#ifndef TS_KERNEL_STORE_H
#define TS_KERNEL_STORE_H
#include "bind/kernel_guards.h"

/* A launch's roots are on the stack, from index 1: the kernel, op, init, then the arguments. */
enum { TS_ROOT_KERNEL = 1, TS_ROOT_OP, TS_ROOT_INIT };

/* Pushes the request that lua/tessera/kernel/compile.lua takes. */
void ts_push_request(lua_State *L, const ts_signature *signature);

/* Finds or compiles the kernel, and binds its inputs. What it pushes must stay during the launch.
 */
ts_kernel *ts_find_kernel(lua_State *L, const char *caller, const ts_signature *signature);

/* Pushes the userdata of a kernel that ts_find_kernel has left on the stack. */
void ts_push_compiled(lua_State *L, const ts_kernel *kernel);

/* A signature's `origin`. Identical code can come from several scripts, and a late failure must
 * name the right one. */
int64_t ts_script_of(lua_State *L, int function);
#endif
