/* ts.tasks: its blocks, the declared arguments, and the tasks that spawn returns. */
#include "bind/tasks.h"

#include <string.h>

#include "bind/device.h"
#include "bind/kernel_results.h"
#include "bind/modules.h"
#include "bind/objects.h"
#include "bind/split.h"
#include "comm/comm.h"

/* Each type's metatable is in the registry under its name's address. */
static const char DECLARED[] = "task argument", RANK_TILE[] = "tile of a rank", TASK[] = "task";

/* A userdata of one of those types. The number is an access, a home, or a task's number. */
typedef struct tagged {
    const char *type; /* quicker to test than a metatable */
    int64_t number;
} tagged;

/* In the registry: the innermost open block; the compiled functions that recorded tasks call; and
 * for each array that T:tile gave under ranks, its RANK_TILE. */
static char block_key, compiled_key, tiles_key;

/* A userdata. Once it is closed, it keeps what became of its tasks. */
typedef struct block {
    bool open;
    ts_recording_state outcome;
} block;

/* The user values of a TASK. */
enum { TASK_BLOCK = 1, TASK_RESULTS, TASK_COMPILED };

static const tagged *test_tagged(lua_State *L, int index, const char *type)
{
    const tagged *held = lua_touserdata(L, index);
    return held && lua_rawlen(L, index) == sizeof *held && held->type == type ? held : NULL;
}

static void push_tagged(lua_State *L, const char *type, int64_t number, int user_values)
{
    *(tagged *)lua_newuserdatauv(L, sizeof(tagged), user_values) = (tagged){type, number};
    lua_rawgetp(L, LUA_REGISTRYINDEX, type);
    lua_setmetatable(L, -2);
}

static bool unwrap(lua_State *L, int index, const char *type, int32_t *number)
{
    const tagged *held = test_tagged(L, index, type);
    if (!held) return false;
    *number = (int32_t)held->number;
    lua_getiuservalue(L, index, 1);
    lua_replace(L, index);
    return true;
}

/* Pushes a userdata with the number, and the value at that index. */
static void wrap(lua_State *L, int index, const char *type, int32_t number)
{
    push_tagged(L, type, number, 1);
    lua_pushvalue(L, index);
    lua_setiuservalue(L, -2, 1);
}

static void refuse_split(lua_State *L, int index, const char *function)
{
    if (ts_test_split(L, index))
        ts_raise(L, "%s: a task cannot take a split array; use a tile matrix, or a:gather()",
                 function);
}

static bool is_tile_matrix(lua_State *L, int index)
{
    if (!lua_istable(L, index) || luaL_getmetafield(L, index, "__name") == LUA_TNIL) return false;
    const bool named = lua_isstring(L, -1) && strcmp(lua_tostring(L, -1), "tile matrix") == 0;
    lua_pop(L, 1);
    return named;
}

ts_task_operand ts_unwrap_operand(lua_State *L, int index, const char *function, bool spawned)
{
    int32_t access = 0, home = TS_EVERY_RANK;
    if (is_tile_matrix(L, index))
        ts_raise(L, "%s: a task takes tiles, as from T:tile(i, j), not a whole tile matrix",
                 function);
    if (lua_type(L, index) != LUA_TUSERDATA) return (ts_task_operand){0};
    if (test_tagged(L, index, TASK))
        ts_raise(L, "%s: a task is not an argument; pass task:fetch(), or let it write to an array",
                 function);
    if (!unwrap(L, index, DECLARED, &access)) refuse_split(L, index, function);
    if (ts_rank_count() > 1 && spawned) {
        lua_rawgetp(L, LUA_REGISTRYINDEX, &tiles_key);
        lua_pushvalue(L, index);
        if (lua_rawget(L, -2) != LUA_TNIL) lua_copy(L, -1, index);
        lua_pop(L, 2);
    }
    if (ts_rank_count() > 1) unwrap(L, index, RANK_TILE, &home);
    return (ts_task_operand){ts_test_pending(L, index), (ts_access)access, home};
}

ts_origin ts_present_origin(lua_State *L, lua_Debug *frame)
{
    for (int level = 1; lua_getstack(L, level, frame); level++)
        if (ts_is_user_frame(L, frame))
            return (ts_origin){frame->source[0] == '@' ? frame->source + 1 : frame->short_src,
                               frame->currentline};
    return (ts_origin){"?", 0};
}

/* A task's own failure has its line already. */
void ts_raise_task_failure(lua_State *L, ts_status status, const ts_error *err)
{
    if (status != TS_INVALID && status != TS_NOT_POSITIVE_DEFINITE)
        ts_raise(L, "tasks: %s", err->message);
    lua_pushstring(L, err->message);
    lua_error(L);
    __builtin_unreachable();
}

void ts_finish_tasks(lua_State *L)
{
    ts_error err;
    const ts_status status = ts_recording_run(&err);
    if (status) ts_raise_task_failure(L, status, &err);
}

static int declare(lua_State *L, const char *function, ts_access access)
{
    refuse_split(L, 1, function);
    const ts_array *a = ts_test_pending(L, 1);
    if (a ? a->rank == 0 : !test_tagged(L, 1, RANK_TILE))
        ts_raise(L, "%s: it takes an array or a tile, as from T:tile(i, j), not %s", function,
                 ts_describe(L, 1));
    if (lua_gettop(L) > 1) ts_raise(L, "%s: it takes one array; declare each by itself", function);
    wrap(L, 1, DECLARED, (int32_t)access);
    return 1;
}

static int l_input(lua_State *L)
{
    return declare(L, "input", TS_READ);
}

static int l_output(lua_State *L)
{
    return declare(L, "output", TS_WRITE);
}

static int l_inout(lua_State *L)
{
    return declare(L, "inout", TS_READ_WRITE);
}

/* Keeps the compiled function at the top until the recorded tasks have run. */
static void keep_compiled(lua_State *L)
{
    lua_rawgetp(L, LUA_REGISTRYINDEX, &compiled_key);
    lua_pushvalue(L, -2);
    lua_pushboolean(L, true);
    lua_rawset(L, -3);
    lua_pop(L, 1);
}

static void push_task(lua_State *L, int64_t number, int user_values)
{
    push_tagged(L, TASK, number, user_values);
    lua_rawgetp(L, LUA_REGISTRYINDEX, &block_key), lua_setiuservalue(L, -2, TASK_BLOCK);
}

/* Calls the function now, as plain Lua. The task is finished, and has its results in a list. */
static int interpret(lua_State *L)
{
    ts_finish_tasks(L);
    for (int i = 2; i <= lua_gettop(L); i++) ts_unwrap_operand(L, i, "spawn", true);
    lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
    const int count = lua_gettop(L);
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    lua_createtable(L, count, 0);
    lua_insert(L, 1);
    for (int i = count; i >= 1; i--) lua_rawseti(L, 1, i);
    push_task(L, -1, TASK_RESULTS);
    lua_insert(L, 1);
    lua_setiuservalue(L, 1, TASK_RESULTS);
    return 1;
}

static int l_spawn(lua_State *L)
{
    const block *own = lua_touserdata(L, lua_upvalueindex(1));
    if (!own->open) ts_raise(L, "spawn: its ts.tasks block has ended; call it inside the block");
    if (ts_recording()->status || ts_recording_is_full()) ts_finish_tasks(L);
    if (!lua_isfunction(L, 1))
        ts_raise(L, "spawn: the task must be a function, not %s", ts_describe(L, 1));
    const bool is_function = !ts_spawn_blas(L);
    if (is_function && ts_interprets_kernels() && ts_rank_count() == 1) return interpret(L);
    if (is_function) ts_spawn_function(L), keep_compiled(L);
    push_task(L, ts_recording()->recorded - 1, is_function ? TASK_COMPILED : TASK_BLOCK);
    if (!is_function) return 1;
    lua_insert(L, -3);
    lua_setiuservalue(L, -3, TASK_COMPILED);
    lua_setiuservalue(L, -2, TASK_RESULTS);
    return 1;
}

static int push_entries(lua_State *L)
{
    const int list = lua_gettop(L), count = (int)lua_rawlen(L, list);
    luaL_checkstack(L, count, NULL);
    for (int i = 1; i <= count; i++) lua_rawgeti(L, list, i);
    return count;
}

static int l_fetch(lua_State *L)
{
    const tagged *task = test_tagged(L, 1, TASK);
    if (!task) ts_raise(L, "fetch: call it on a task, as in task:fetch()");
    lua_getiuservalue(L, 1, TASK_BLOCK);
    const block *own = lua_touserdata(L, -1);
    const ts_recording_state *outcome = own->open ? ts_recording() : &own->outcome;
    if (own->open && task->number >= outcome->finished) ts_finish_tasks(L);
    if (task->number >= outcome->finished)
        ts_raise_task_failure(L, outcome->status, &outcome->error);
    const int results = lua_getiuservalue(L, 1, TASK_RESULTS);
    if (results == LUA_TTABLE) return push_entries(L);
    if (results != LUA_TUSERDATA) return 0;
    const ts_slot *totals = ts_array_acquire(ts_check_readable(L, lua_gettop(L)), TS_READ);
    lua_getiuservalue(L, 1, TASK_COMPILED);
    const ts_compiled *compiled = lua_touserdata(L, -1);
    lua_pushnil(L);
    return ts_push_totals(L, &compiled->kernel, totals, lua_gettop(L), false);
}

static int index_task(lua_State *L)
{
    ts_check_choice(L, 2, "task", "a field", (const char *const[]){"fetch", NULL});
    lua_pushcfunction(L, l_fetch);
    return 1;
}

/* An inner block's failure is its own, so the outer block's tasks finish first. Those that were
 * spawned before an error in the script still run, as they would have in a sequential one. */
static int l_block(lua_State *L) /* block(body) */
{
    ts_finish_tasks(L);
    lua_settop(L, 1);
    lua_rawgetp(L, LUA_REGISTRYINDEX, &block_key);
    block *own = lua_newuserdatauv(L, sizeof *own, 0);
    own->open = true;
    lua_pushvalue(L, 1);
    lua_pushvalue(L, 3), lua_pushcclosure(L, l_spawn, 1);
    lua_pushvalue(L, 3), lua_rawsetp(L, LUA_REGISTRYINDEX, &block_key);
    const int raised = lua_pcall(L, 1, LUA_MULTRET, 0);
    ts_recording_run(&(ts_error){0});
    *own = (block){false, *ts_recording()};
    ts_recording_clear_failure();
    if (!lua_checkstack(L, LUA_MINSTACK)) lua_settop(L, 3);
    lua_pushvalue(L, 2), lua_rawsetp(L, LUA_REGISTRYINDEX, &block_key);
    if (own->outcome.status && !raised)
        ts_raise_task_failure(L, own->outcome.status, &own->outcome.error);
    if (raised) return lua_error(L);
    lua_rawgetp(L, LUA_REGISTRYINDEX, &compiled_key);
    for (lua_pushnil(L); lua_next(L, -2); lua_rawset(L, -4)) lua_copy(L, -2, -1), lua_pushnil(L);
    lua_pop(L, 1);
    return lua_gettop(L) - 3;
}

/* rank_tile(owner, view), or for another rank's, rank_tile(owner, entries, rows, columns, number)
 */
static int l_rank_tile(lua_State *L)
{
    const ts_home home = (ts_home)luaL_checkinteger(L, 1) + 1;
    const ts_array *a = ts_check_pending(L, 2);
    if (home < 1 || home > ts_rank_count() || a->rank != 2 || !ts_view_as_block(a, &(ts_block){0}))
        ts_raise(L, "tile: the tile matrix's fields have been changed");
    if (home != ts_rank() + 1) {
        const int64_t rows = luaL_checkinteger(L, 3), columns = luaL_checkinteger(L, 4);
        const int64_t number = luaL_checkinteger(L, 5);
        ts_array *stand_in = ts_push_view(L, a);
        stand_in->offset = -1 - number;
        stand_in->shape[0] = stand_in->strides[1] = rows;
        stand_in->shape[1] = columns;
        stand_in->strides[0] = 1;
    }
    wrap(L, lua_gettop(L), RANK_TILE, home);
    return 1;
}

static int refuse_rank_tile(lua_State *L)
{
    ts_raise(L, "under ranks, a tile that is taken inside ts.tasks is only for passing to tasks; "
                "use it in one, or take it after the block");
}

static int index_rank_tile(lua_State *L)
{
    static const char *const facts[] = {"shape", "dtype", "device"};
    for (size_t i = 0; i < sizeof facts / sizeof *facts; i++) {
        lua_pushstring(L, facts[i]);
        if (!lua_rawequal(L, 2, -1)) continue;
        lua_getiuservalue(L, 1, 1);
        lua_getfield(L, -1, facts[i]);
        return 1;
    }
    return refuse_rank_tile(L);
}

static void define_type(lua_State *L, const char *type, const luaL_Reg *methods)
{
    lua_newtable(L);
    luaL_setfuncs(L, methods, 0);
    ts_set_text(L, "__name", type);
    ts_set_text(L, "__metatable", type);
    lua_rawsetp(L, LUA_REGISTRYINDEX, type);
}

int ts_open_tasks(lua_State *L)
{
    static const luaL_Reg functions[] = {{"block", l_block},         {"input", l_input},
                                         {"output", l_output},       {"inout", l_inout},
                                         {"rank_tile", l_rank_tile}, {NULL, NULL}};
    define_type(L, DECLARED, (const luaL_Reg[]){{NULL, NULL}});
    define_type(L, TASK, (const luaL_Reg[]){{"__index", index_task}, {NULL, NULL}});
    define_type(L, RANK_TILE,
                (const luaL_Reg[]){
                    {"__index", index_rank_tile}, {"__newindex", refuse_rank_tile}, {NULL, NULL}});
    lua_newtable(L), lua_rawsetp(L, LUA_REGISTRYINDEX, &compiled_key);
    luaL_newlib(L, functions);
    lua_newtable(L);
    lua_pushvalue(L, -1), lua_rawsetp(L, LUA_REGISTRYINDEX, &tiles_key);
    lua_setfield(L, -2, "rank_tiles");
    return 1;
}
