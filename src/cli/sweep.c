/* The sweep's own process: tessera.sweep's Lua state, and its side of the talk with the keeper. */
#include "cli/sweep.h"

#include <errno.h>
#include <fcntl.h>
#include <lualib.h>
#include <omp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/interrupt.h"
#include "base/progress.h"
#include "base/threads.h"
#include "bind/bind.h"
#include "bind/modules.h"
#include "cli/ranks.h"
#include "comm/comm.h"

enum { EXIT_FOR_SIGNAL = 128, WAIT_MS = 200, WAIT_AMONG_RANKS_MS = 1 };

static ts_keeper keeper;
static ts_progress progress;
static bool shows_progress;
static volatile sig_atomic_t stop_signal;

static void on_stop(int signal_number)
{
    if (stop_signal == SIGINT && signal_number == SIGINT) _exit(TS_EXIT_INTERRUPT);
    stop_signal = signal_number;
    ts_set_interrupted(true); /* NOLINT(bugprone-signal-handler): it only sets a flag */
}

static void watch_signals(void)
{
    struct sigaction action = {.sa_handler = on_stop, .sa_flags = SA_RESTART}, hangup;
    sigemptyset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGHUP, NULL, &hangup);
    if (hangup.sa_handler != SIG_IGN) sigaction(SIGHUP, &action, NULL); /* as under nohup */
}

static int l_stopped(lua_State *L) /* (wait): whether a signal has come, or comes in a moment */
{
    if (!stop_signal && lua_toboolean(L, 1)) poll(NULL, 0, WAIT_MS);
    lua_pushboolean(L, stop_signal);
    return 1;
}

static void send_all(lua_State *L, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t length =
            send(keeper.requests, (const char *)bytes + done, size - done, MSG_NOSIGNAL);
        if (length < 0) ts_raise(L, "cannot start a run: %s", strerror(errno));
        done += (size_t)length;
    }
}

static int l_start(lua_State *L) /* (slot, threads, timeout, words) */
{
    ts_sweep_request request = {.slot = (int32_t)luaL_checkinteger(L, 1) - 1,
                                .threads = (int32_t)luaL_checkinteger(L, 2),
                                .node_rank = ts_node_rank(),
                                .node_rank_count = ts_node_rank_count(),
                                .timeout = luaL_checknumber(L, 3)};
    const char *words = luaL_checklstring(L, 4, &request.bytes);
    luaL_argcheck(L, request.slot >= 0 && request.slot < TS_SWEEP_SLOTS, 1, "no such slot");
    send_all(L, &request, sizeof request);
    send_all(L, words, request.bytes);
    return 0;
}

/* Waits a moment for a run to end: slot, how, code, seconds; false if none did; nothing if none
 * ever will. */
static int l_wait(lua_State *L)
{
    static const char *const ends[] = {"exit", "signal", "timeout"};
    struct pollfd replies = {keeper.replies, POLLIN, 0};
    if (poll(&replies, 1, ts_rank_count() > 1 ? WAIT_AMONG_RANKS_MS : WAIT_MS) <= 0) {
        lua_pushboolean(L, false);
        return 1;
    }
    ts_sweep_reply reply;
    if (read(keeper.replies, &reply, sizeof reply) != sizeof reply) return 0;
    if (reply.end == TS_RUN_NOT_STARTED)
        ts_raise(L, "cannot start a run: %s", strerror(reply.code));
    lua_pushinteger(L, reply.slot + 1);
    lua_pushstring(L, ends[reply.end]);
    if (reply.end == TS_RUN_SIGNALLED)
        lua_pushfstring(L, "%d (%s)", (int)reply.code, strsignal(reply.code));
    else
        lua_pushinteger(L, reply.code);
    lua_pushnumber(L, reply.seconds);
    return 4;
}

static int l_dismiss(lua_State *L) /* ends the runs in progress */
{
    (void)L;
    shutdown(keeper.requests, SHUT_WR);
    return 0;
}

static void end_progress(void)
{
    if (shows_progress) ts_progress_end(&progress);
    shows_progress = false;
}

static int l_progress(lua_State *L) /* (done, total), or () at the end */
{
    if (lua_isnone(L, 1)) {
        end_progress();
        return 0;
    }
    if (!shows_progress) ts_progress_begin(&progress, "sweep", luaL_checknumber(L, 2));
    shows_progress = true;
    progress.unit = "runs";
    ts_progress_reach(&progress, luaL_checknumber(L, 1));
    return 0;
}

static int run_protected(lua_State *L)
{
    static const luaL_Reg functions[] = {{"stopped", l_stopped},   {"start", l_start},
                                         {"wait", l_wait},         {"dismiss", l_dismiss},
                                         {"progress", l_progress}, {NULL, NULL}};
    const ts_command *command = lua_touserdata(L, 1);
    luaL_openlibs(L);
    luaL_requiref(L, "tessera", luaopen_tessera, 0);
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    luaL_newlib(L, functions);
    ts_add_sweep_file_functions(L);
    ts_add_sweep_rank_functions(L);
    lua_pushinteger(L, ts_thread_count());
    lua_setfield(L, -2, "cores");
    lua_pushinteger(L, TS_SWEEP_SLOTS);
    lua_setfield(L, -2, "slots");
    lua_pushstring(L, command->argv[0]);
    lua_setfield(L, -2, "program");
    lua_setfield(L, -2, "tessera.core.sweep");
    lua_newtable(L);
    for (int i = command->script + 1; i < command->argc; i++) {
        lua_pushstring(L, command->argv[i]);
        lua_rawseti(L, -2, i - command->script);
    }
    lua_pushboolean(L, command->quiet);
    ts_call_lua(L, "tessera.sweep", "main", 2, 1);
    return 1;
}

static int report_failure(lua_State *L)
{
    if (stop_signal) return TS_EXIT_FAILURE;
    fprintf(stderr, "tessera sweep: %s\n", lua_tostring(L, -1));
    lua_getfield(L, LUA_REGISTRYINDEX, TS_USAGE_ERROR);
    return lua_rawequal(L, -1, -2) ? TS_EXIT_USAGE : TS_EXIT_FAILURE;
}

/* OpenMP binds a process as it loads, and would bind every run to the same cores. So the command
 * starts again without the binding. Returns if there is none. */
static void drop_thread_binding(char **argv)
{
    static const char *const settings[] = {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY"};
    if (omp_get_proc_bind() == omp_proc_bind_false) return;
    cpu_set_t cores;
    CPU_ZERO(&cores);
    for (int place = 0; place < omp_get_num_places(); place++) {
        int members[CPU_SETSIZE];
        const int count = omp_get_place_num_procs(place);
        if (count > CPU_SETSIZE) return;
        omp_get_place_proc_ids(place, members);
        for (int i = 0; i < count; i++) CPU_SET(members[i], &cores);
    }
    sched_setaffinity(0, sizeof cores, &cores);
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) unsetenv(settings[i]);
    setenv("OMP_PROC_BIND", "false", 1);
    execv("/proc/self/exe", argv);
}

/* A closed one would be taken by the next file opened, and messages would land in that. */
static void fill_standard_descriptors(void)
{
    int descriptor = STDIN_FILENO;
    while (descriptor >= 0 && descriptor <= STDERR_FILENO) descriptor = open("/dev/null", O_RDWR);
    if (descriptor >= 0) close(descriptor);
}

/* The keeper was forked before MPI started, and so before the rank's cores were settled. */
static void join_job(void)
{
    cpu_set_t cores;
    ts_join_job();
    if (!sched_getaffinity(0, sizeof cores, &cores))
        sched_setaffinity(keeper.pid, sizeof cores, &cores);
}

int ts_run_sweep(const ts_command *command)
{
    fill_standard_descriptors();
    drop_thread_binding(command->argv);
    lua_State *L = ts_start_keeper(&keeper, command) ? luaL_newstate() : NULL;
    if (!L) {
        perror("tessera sweep: cannot start");
        return TS_EXIT_FAILURE;
    }
    join_job();
    watch_signals();
    lua_pushcfunction(L, run_protected);
    lua_pushlightuserdata(L, (void *)command);
    const bool failed = lua_pcall(L, 1, 1, 0) != LUA_OK;
    end_progress();
    const int code = failed ? report_failure(L) : (int)lua_tointeger(L, -1);
    close(keeper.requests);
    waitpid(keeper.pid, NULL, 0);
    lua_close(L);
    const int outcome = ts_finish_output(stop_signal ? EXIT_FOR_SIGNAL + stop_signal : code);
    if (ts_rank() == 0) ts_dismiss_sweep_ranks(outcome);
    return ts_leave_job(outcome, NULL);
}
