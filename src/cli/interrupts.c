/* SIGINT. The core polls a flag; interpreted code is stopped by a hook, which is set only once the
 * signal has come because it slows every instruction. */
#include <lauxlib.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/interrupt.h"
#include "bind/bind.h"
#include "cli/cli.h"
#include "comm/comm.h"

static lua_State *_Atomic running; /* a hook belongs to one coroutine */
static pthread_t lua_thread;

/* The hook stays, so the instruction after a pcall raises again. */
static void stop(lua_State *L, lua_Debug *frame)
{
    (void)frame;
    if (ts_interrupted()) ts_raise(L, "interrupted");
    lua_sethook(L, NULL, 0, 0); /* left over from an interrupt that was withdrawn */
}

static void switch_to(lua_State *L)
{
    running = L;
    if (L && ts_interrupted()) lua_sethook(L, stop, LUA_MASKCOUNT, 1);
}

/* NOLINTBEGIN(bugprone-signal-handler): Lua allows lua_sethook in a handler on its own thread */
static void on_interrupt(int signal_number)
{
    if (!pthread_equal(pthread_self(), lua_thread)) {
        pthread_kill(lua_thread, signal_number);
        return;
    }
    if (signal_number == SIGTERM)
        ts_set_terminated();
    else if (ts_interrupted())
        _exit(TS_EXIT_INTERRUPT);
    ts_set_interrupted(true);
    switch_to(running);
}
/* NOLINTEND(bugprone-signal-handler) */

/* Calls upvalue 1, which enters a coroutine: upvalue 2 if there is one, else the first argument. */
static int enter_coroutine(lua_State *L)
{
    const bool wrapped = lua_isthread(L, lua_upvalueindex(2));
    if (!wrapped) luaL_checktype(L, 1, LUA_TTHREAD);
    lua_State *coroutine = lua_tothread(L, wrapped ? lua_upvalueindex(2) : 1);
    lua_pushvalue(L, wrapped ? lua_upvalueindex(2) : 1); /* alive for as long as it is `running` */
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_rotate(L, 1, 2);
    switch_to(coroutine);
    const int status = lua_pcall(L, lua_gettop(L) - 2, LUA_MULTRET, 0);
    switch_to(L);
    return status == LUA_OK ? lua_gettop(L) - 1 : lua_error(L);
}

static int wrap_coroutine(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_pushvalue(L, 1);
    lua_call(L, 1, 1);
    lua_getupvalue(L, -1, 1); /* the coroutine behind coroutine.wrap's function */
    lua_pushcclosure(L, enter_coroutine, 2);
    return 1;
}

void ts_watch_interrupts(lua_State *L)
{
    static const luaL_Reg wrappers[] = {
        {"resume", enter_coroutine}, {"close", enter_coroutine}, {"wrap", wrap_coroutine}};
    lua_getglobal(L, "coroutine");
    for (size_t i = 0; i < sizeof wrappers / sizeof *wrappers; i++) {
        lua_getfield(L, -1, wrappers[i].name);
        lua_pushcclosure(L, wrappers[i].func, 1);
        lua_setfield(L, -2, wrappers[i].name);
    }
    lua_pop(L, 1);
    lua_thread = pthread_self();
    running = L;
    /* No SA_RESTART, so that a read that is waiting gives up. */
    struct sigaction action = {.sa_handler = on_interrupt};
    sigemptyset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
    if (ts_rank_count() > 1) sigaction(SIGTERM, &action, NULL); /* Open MPI's way to pass it on */
}

void ts_unwatch_interrupts(lua_State *L)
{
    if (ts_rank_count() == 1) signal(SIGINT, SIG_DFL); /* a rank has yet to leave its job */
    running = NULL;
    lua_sethook(L, NULL, 0, 0);
}

lua_State *ts_running_state(void)
{
    return running;
}

void ts_withdraw_interrupt(lua_State *L)
{
    ts_set_interrupted(false);
    if (lua_gethook(L) == stop) lua_sethook(L, NULL, 0, 0);
}
