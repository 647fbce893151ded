/* Linked into a copy of the command with `ld --wrap`, this gives its scripts a global `faults`,
 * which makes allocations and writes fail and limits the time of a call. */
#include <errno.h>
#include <lauxlib.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/lapack.h"

enum { EXIT_UNINTERRUPTIBLE = 99 };

/* Absurd arguments must not fill the machine's memory or its disk. */
enum { LARGEST_ALLOCATION = 128 << 20, LARGEST_FILE = 128 << 20 };
static const rlim_t MOST_MEMORY = (rlim_t)2 << 30;

static atomic_long until_failure; /* of allocations; 0 for no failure */
static atomic_bool has_failed, includes_lua;
static atomic_int alarms;

static void cap(int resource, rlim_t most)
{
    struct rlimit limit;
    getrlimit(resource, &limit);
    if (limit.rlim_cur < most) most = limit.rlim_cur;
    if (setrlimit(resource, &(struct rlimit){most, most})) abort();
}

/* AddressSanitizer reserves terabytes, so it has to keep the cap itself. */
#ifdef __SANITIZE_ADDRESS__
const char *__asan_default_options(void); /* NOLINT(*-reserved-identifier,cert-dcl*) */
const char *__asan_default_options(void)  /* NOLINT(*-reserved-identifier,cert-dcl*) */
{
    (void)MOST_MEMORY;
    return "hard_rss_limit_mb=2048";
}
#endif

__attribute__((constructor)) static void cap_resources(void)
{
#ifndef __SANITIZE_ADDRESS__
    ts_lapack_description(); /* it would not be loaded under the cap */
    cap(RLIMIT_DATA, MOST_MEMORY);
#endif
    cap(RLIMIT_FSIZE, LARGEST_FILE);
    cap(RLIMIT_CORE, 0);
    signal(SIGXFSZ, SIG_IGN);
}

static bool fails(size_t size)
{
    const bool chosen = until_failure > 0 && --until_failure == 0;
    if (!chosen && size <= LARGEST_ALLOCATION) return false;
    errno = ENOMEM;
    has_failed = true;
    return true;
}

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*): the linker chooses these names */
#define WRAP(type, name, parameters, arguments, size, failure)                                     \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return fails(size) ? (failure) : __real_##name arguments;                                  \
    }

WRAP(void *, malloc, (size_t size), (size), size, NULL)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), size *count, NULL)
WRAP(void *, realloc, (void *old, size_t size), (old, size), size, NULL)
WRAP(char *, strdup, (const char *text), (text), 0, NULL)
WRAP(int, posix_memalign, (void **out, size_t alignment, size_t size), (out, alignment, size), size,
     ENOMEM)

lua_State *__real_luaL_newstate(void);
lua_State *__wrap_luaL_newstate(void);
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */

/* Lua collects its garbage and tries once more before it gives up. */
static void *allocate_for_lua(void *context, void *old, size_t old_size, size_t size)
{
    static bool fails_again;
    (void)context, (void)old_size;
    if (size == 0) return free(old), NULL;
    const bool retries = fails_again;
    fails_again = !retries && (includes_lua || size > LARGEST_ALLOCATION) && fails(size);
    return retries || fails_again ? NULL : __real_realloc(old, size);
}

/* faults.starve(n, includes_lua, f) calls f, in which the n-th allocation fails. Returns whether
 * there were that many, then what pcall would. */
static int l_starve(lua_State *L)
{
    lua_settop(L, 3);
    has_failed = false;
    includes_lua = lua_toboolean(L, 2);
    until_failure = luaL_checkinteger(L, 1);
    const int status = lua_pcall(L, 0, 1, 0);
    until_failure = 0;
    lua_pushboolean(L, has_failed);
    lua_pushboolean(L, status == LUA_OK);
    lua_pushvalue(L, 3);
    return 3;
}

static void die(int signal_number)
{
    (void)signal_number;
    raise(SIGKILL);
}

/* faults.limit_files(bytes, kills): a write past that size fails, or brings SIGKILL. */
static int l_limit_files(lua_State *L)
{
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = lua_isnoneornil(L, 1) ? limit.rlim_max : (rlim_t)luaL_checkinteger(L, 1);
    signal(SIGXFSZ, lua_toboolean(L, 2) ? die : SIG_IGN);
    return luaL_fileresult(L, !setrlimit(RLIMIT_FSIZE, &limit), NULL);
}

static void on_alarm(int signal_number)
{
    (void)signal_number;
    if (alarms++) _exit(EXIT_UNINTERRUPTIBLE);
    kill(getpid(), SIGINT);
}

/* faults.watch(seconds) interrupts after that much CPU time, and exits after as much again. CPU
 * time does not depend on how busy the machine is. */
static int l_watch(lua_State *L)
{
    const struct timeval limit = {.tv_sec = luaL_checkinteger(L, 1)};
    alarms = 0;
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, NULL);
    return luaL_fileresult(L, !setitimer(ITIMER_PROF, &(struct itimerval){limit, limit}, NULL),
                           NULL);
}

lua_State *__wrap_luaL_newstate(void) /* NOLINT(*-reserved-identifier,cert-dcl*) */
{
    static const luaL_Reg functions[] = {
        {"starve", l_starve}, {"limit_files", l_limit_files}, {"watch", l_watch}, {NULL, NULL}};
    lua_State *L = __real_luaL_newstate();
    lua_setallocf(L, allocate_for_lua, NULL);
    luaL_newlib(L, functions);
    lua_setglobal(L, "faults");
    return L;
}
