/* Runs a script, and turns its outcome into a message and an exit code. */
#include <errno.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/interrupt.h"
#include "bind/bind.h"
#include "bind/device.h"
#include "bind/modules.h"
#include "cli/cli.h"
#include "cli/ranks.h"
#include "comm/comm.h"
#include "parallel/launch.h"

enum { MOST_CALLERS_SHOWN = 10 };

static int failure_code = TS_EXIT_FAILURE;
static bool has_arguments;

int ts_finish_output(int exit_code)
{
    const bool failed_now = fflush(stdout) != 0;
    if (!failed_now && !ferror(stdout)) return exit_code;
    fprintf(stderr, "tessera: cannot write to standard output%s%s\n", failed_now ? ": " : "",
            failed_now ? strerror(errno) : "");
    return exit_code ? exit_code : TS_EXIT_FAILURE;
}

int ts_explain_error(lua_State *L)
{
    lua_getfield(L, LUA_REGISTRYINDEX, TS_USAGE_ERROR);
    if (lua_isstring(L, 1) && lua_rawequal(L, 1, -1)) failure_code = TS_EXIT_USAGE;
    const char *message = luaL_tolstring(L, 1, NULL);
    lua_Debug frame;
    for (int level = 1, shown = 0; shown < MOST_CALLERS_SHOWN && lua_getstack(L, level, &frame);
         level++) {
        if (!ts_is_user_frame(L, &frame)) continue;
        const char *file = frame.source[0] == '@' ? frame.source + 1 : frame.short_src;
        const char *place = lua_pushfstring(L, "\n  at %s:%d", file, frame.currentline);
        const char *position = place + strlen("\n  at ");
        if (shown++ == 0 && strncmp(message, position, strlen(position)) == 0)
            lua_pop(L, 1);
        else
            lua_concat(L, 2);
    }
    return 1;
}

static int explain_uncaught_error(lua_State *L)
{
    ts_explain_error(L);
    ts_note_failure(lua_tostring(L, -1));
    return 1;
}

static void check_arguments_used(lua_State *L)
{
    if (has_arguments) ts_call_lua(L, "tessera.params", "finish", 0, 0);
}

/* A launch that nobody waited for may have failed. */
static void check_launches(lua_State *L)
{
    ts_error err;
    if (ts_launches_check(true, &err)) luaL_error(L, "%s", err.message);
}

/* os.exit, with the checks that the end of a script gets. Upvalue 1 is Lua's own. */
static int checked_exit(lua_State *L)
{
    const int code = lua_isboolean(L, 1) ? !lua_toboolean(L, 1) : (int)luaL_optinteger(L, 1, 0);
    const bool close = lua_toboolean(L, 2);
    if (code == 0) check_launches(L), check_arguments_used(L);
    ts_unwatch_interrupts(L);
    ts_devices_finish();
    lua_pushvalue(L, lua_upvalueindex(1));
    const int outcome = ts_finish_output(ts_interrupted() ? TS_EXIT_INTERRUPT : code);
    if (ts_rank_count() > 1) {
        if (close) lua_close(L);
        exit(ts_leave_job(outcome, NULL));
    }
    lua_pushinteger(L, outcome);
    lua_pushboolean(L, close);
    lua_call(L, 2, 0);
    return 0;
}

static void open_libraries(lua_State *L, const ts_command *command)
{
    luaL_openlibs(L);
    ts_prepare_rank(L);
    lua_warning(L, command->quiet || ts_rank() > 0 ? "@off" : "@on", 0);
    lua_getglobal(L, "os");
    lua_getfield(L, -1, "exit");
    lua_pushcclosure(L, checked_exit, 1);
    lua_setfield(L, -2, "exit");
    luaL_requiref(L, "tessera", luaopen_tessera, 0);
    if (command->code) lua_setglobal(L, "ts");
}

static void set_arguments(lua_State *L, const ts_command *command)
{
    lua_newtable(L);
    for (int i = 0; i < command->argc; i++) {
        lua_pushstring(L, command->argv[i]);
        lua_rawseti(L, -2, i - command->script);
    }
    has_arguments = command->script + 1 < command->argc;
    if (has_arguments) ts_call_lua(L, "tessera.params", "start", 1, 1);
    lua_setglobal(L, "arg");
}

/* Text only: Lua does not verify bytecode, so a damaged file could crash the process. */
static void load_script(lua_State *L, const ts_command *command)
{
    const char *code = command->code;
    const int status = code ? luaL_loadbufferx(L, code, strlen(code), "=(command line)", "t")
                            : luaL_loadfilex(L, command->path, "t");
    if (status == LUA_ERRFILE) failure_code = TS_EXIT_USAGE;
    if (status != LUA_OK) lua_error(L);
}

int ts_push_script_arguments(lua_State *L, const ts_command *command)
{
    const int count = command->script < command->argc ? command->argc - command->script - 1 : 0;
    luaL_checkstack(L, count + LUA_MINSTACK, "too many arguments");
    for (int i = 1; i <= count; i++) lua_pushstring(L, command->argv[command->script + i]);
    return count;
}

static int run_protected(lua_State *L)
{
    const ts_command *command = lua_touserdata(L, 1);
    open_libraries(L, command);
    lua_gc(L, LUA_GCGEN, 0, 0); /* see bind/array_memory.c */
    ts_open_named_device(L);
    ts_watch_interrupts(L);
    set_arguments(L, command);
    if (command->interactive) {
        has_arguments = false; /* the REPL checks them once, after the script */
        ts_run_repl(L, command);
        return 0;
    }
    load_script(L, command);
    lua_call(L, ts_push_script_arguments(L, command), 0);
    check_launches(L);
    check_arguments_used(L);
    return 0;
}

int ts_run_script(const ts_command *command)
{
    ts_join_job();
    lua_State *L = luaL_newstate();
    if (!L) {
        fputs("tessera: not enough memory to start\n", stderr);
        return TS_EXIT_FAILURE;
    }
    lua_pushcfunction(L, explain_uncaught_error);
    lua_pushcfunction(L, run_protected);
    lua_pushlightuserdata(L, (void *)command);
    const bool failed = lua_pcall(L, 1, 0, 1) != LUA_OK;
    ts_unwatch_interrupts(L);
    int code = failed ? failure_code : 0;
    if (ts_interrupted()) code = TS_EXIT_INTERRUPT;
    const char *message = failed ? lua_tostring(L, -1) : NULL;
    if (code && ts_rank_count() > 1)
        ts_note_failure(message ? message : "interrupted");
    else if (code) {
        fflush(stdout); /* results come before the message in a shared log */
        fprintf(stderr, "tessera: %s\n", message ? message : "interrupted");
    }
    ts_devices_finish();
    lua_close(L);
    return ts_leave_job(ts_finish_output(code), NULL);
}
