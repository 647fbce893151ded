/* The REPL's loop, and what tessera.repl needs of the terminal. The loop is in C because after
 * Ctrl-C no Lua code can run until the interrupt is withdrawn. */
#include <glob.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/interrupt.h"
#include "bind/bind.h"
#include "cli/cli.h"
#include "cli/editor.h"

static int complete_in_lua(lua_State *L)
{
    lua_pushlstring(L, lua_touserdata(L, 1), (size_t)lua_tointeger(L, 2));
    ts_call_lua(L, "tessera.repl", "complete", 1, 2);
    return 2;
}

/* The answer stays on the stack of l_read, which holds one argument, until the next Tab. */
static ts_completion complete(void *context, const char *text, int length)
{
    lua_State *L = context;
    lua_settop(L, 1);
    lua_pushcfunction(L, complete_in_lua);
    lua_pushlightuserdata(L, (void *)text);
    lua_pushinteger(L, length);
    if (lua_pcall(L, 2, 2, 0) != LUA_OK) return (ts_completion){0};
    return (ts_completion){lua_tostring(L, -2), lua_tostring(L, -1)};
}

static int l_read(lua_State *L) /* read(prompt): the text, false after Ctrl-C, or nil at the end */
{
    bool cancelled;
    const char *text = ts_editor_read(luaL_checkstring(L, 1), &cancelled);
    if (cancelled)
        lua_pushboolean(L, false);
    else
        lua_pushstring(L, text);
    return 1;
}

static int l_remember(lua_State *L)
{
    ts_editor_remember(luaL_checkstring(L, 1));
    return 0;
}

static int l_size(lua_State *L) /* columns and rows; nothing if unknown */
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) || !size.ws_col || !size.ws_row) return 0;
    lua_pushinteger(L, size.ws_col);
    lua_pushinteger(L, size.ws_row);
    return 2;
}

static int list_paths(lua_State *L)
{
    const glob_t *found = lua_touserdata(L, 1);
    lua_newtable(L);
    for (size_t i = 0; i < found->gl_pathc; i++) {
        lua_pushstring(L, found->gl_pathv[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

static int l_glob(lua_State *L) /* the matching paths; a folder's ends with a slash */
{
    glob_t found = {0};
    glob(luaL_checkstring(L, 1), GLOB_MARK, NULL, &found);
    lua_pushcfunction(L, list_paths);
    lua_pushlightuserdata(L, &found);
    const int status = lua_pcall(L, 1, 1, 0);
    globfree(&found);
    return status == LUA_OK ? 1 : lua_error(L);
}

static void push_terminal(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"read", l_read}, {"remember", l_remember}, {"size", l_size}, {"glob", l_glob}, {0}};
    const bool typed = isatty(STDIN_FILENO), shown = typed && isatty(STDOUT_FILENO);
    const bool editing = shown && ts_editor_open(complete, L);
    if (shown && !editing)
        fputs("tessera: line editing needs libedit: install libedit2 (apt) or libedit "
              "(conda-forge)\n",
              stderr);
    luaL_newlib(L, functions);
    lua_pushboolean(L, typed);
    lua_setfield(L, -2, "typed");
    lua_pushboolean(L, editing);
    lua_setfield(L, -2, "editing");
    lua_pushboolean(L, isatty(STDERR_FILENO));
    lua_setfield(L, -2, "shows_errors");
    lua_pushliteral(L, TS_VERSION);
    lua_setfield(L, -2, "version");
}

static bool interrupted; /* in the current step */

static void withdraw_interrupt(lua_State *L)
{
    if (!ts_interrupted()) return;
    interrupted = true;
    ts_withdraw_interrupt(L);
}

/* The message handler. The failed input's variables are still on the stack. */
static int on_error(lua_State *L)
{
    withdraw_interrupt(L);
    ts_call_lua(L, "tessera.repl", "salvage", 0, 0);
    return ts_explain_error(L);
}

static int call_repl(lua_State *L) /* call_repl(function, ...) */
{
    ts_call_lua(L, "tessera.repl", lua_tostring(L, 1), lua_gettop(L) - 1, 1);
    return 1;
}

/* Calls a function of tessera.repl on the top values, and leaves its result or its error. */
static bool try_call(lua_State *L, const char *function, int arguments)
{
    lua_pushcfunction(L, on_error);
    lua_pushcfunction(L, call_repl);
    lua_pushstring(L, function);
    lua_rotate(L, -3 - arguments, 3);
    const bool succeeded = lua_pcall(L, arguments + 1, 1, -3 - arguments) == LUA_OK;
    lua_remove(L, -2);
    withdraw_interrupt(L);
    clearerr(stdin); /* an io.read may have met Ctrl-C or Ctrl-D */
    return succeeded;
}

/* The same, reporting an error. Returns false only if the function did. */
static bool step(lua_State *L, const char *function, int arguments)
{
    interrupted = false;
    bool go_on = true;
    if (try_call(L, function, arguments)) {
        go_on = !lua_isboolean(L, -1) || lua_toboolean(L, -1);
    } else {
        lua_pushboolean(L, interrupted);
        go_on = try_call(L, "report", 2) || interrupted; /* else errors would repeat unseen */
    }
    lua_pop(L, 1);
    return go_on;
}

void ts_run_repl(lua_State *L, const ts_command *command)
{
    push_terminal(L);
    ts_call_lua(L, "tessera.repl", "start", 1, 0);
    if (command->code || command->path) {
        lua_pushstring(L, command->code);
        lua_pushstring(L, command->path);
        step(L, "run_script", 2 + ts_push_script_arguments(L, command));
    }
    while (step(L, "interact", 0)) continue;
    step(L, "finish", 0);
}
