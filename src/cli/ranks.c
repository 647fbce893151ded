#include "cli/ranks.h"

#include <lauxlib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/interrupt.h"
#include "base/memory.h"
#include "bind/bind.h"
#include "bind/modules.h"
#include "bind/mpi.h"
#include "cli/cli.h"
#include "cli/progress.h"
#include "comm/job.h"
#include "device/device.h"

enum { SECONDS_FOR_FIRST_RANK = 3, DRAIN_STEPS = 100, DRAIN_MICROSECONDS = 10000 };

static ts_launcher found = {.rank = -1};
static char *first_failure;
static bool failed_in_consequence;

static const ts_launcher *launcher(void)
{
    if (found.rank < 0) found = ts_find_launcher();
    return &found;
}

bool ts_is_one_of_several(void)
{
    return launcher()->count != 1;
}

bool ts_is_later_rank(void)
{
    return launcher()->rank > 0;
}

/* A launcher ends all ranks when one fails, so the others leave the first time to speak. */
void ts_refuse_to_start(int exit_code, const char *message)
{
    if (ts_is_later_rank())
        sleep(SECONDS_FOR_FIRST_RANK);
    else
        fprintf(stderr, "tessera: %s\n", message);
    exit(exit_code);
}

static void find_place(char place[TS_PLACE_SIZE])
{
    lua_State *L = ts_running_state();
    lua_Debug frame;
    for (int level = 0; L && lua_getstack(L, level, &frame); level++) {
        if (!ts_is_user_frame(L, &frame)) continue;
        snprintf(place, TS_PLACE_SIZE, "%s:%d", frame.short_src, frame.currentline);
        return;
    }
}

static void give_up(const char *why)
{
    _exit(ts_leave_job(why ? TS_EXIT_FAILURE : TS_EXIT_INTERRUPT, why ? why : "interrupted"));
}

void ts_join_job(void)
{
    static const ts_job_hooks hooks = {find_place, give_up};
    ts_error err;
    if (ts_start_job(launcher(), &hooks, &err)) ts_refuse_to_start(TS_EXIT_FAILURE, err.message);
    if (ts_rank_count() == 1) return;
    if (ts_device_share(ts_node_rank(), ts_node_rank_count(), &err)) give_up(err.message);
    /* Whole lines, and none lost when another rank fails. MPICH has taken the buffer away. */
    static char line[BUFSIZ];
    setvbuf(stdout, line, _IOLBF, sizeof line);
    if (ts_rank() > 0) ts_show_progress(false);
}

void ts_run_within_rank(int node_rank, int node_rank_count)
{
    if (!launcher()->kind) return;
    ts_claim_launch();
    found = ts_find_launcher();
    ts_share_memory(node_rank_count);
    ts_error err;
    if (ts_device_share(node_rank, node_rank_count, &err))
        ts_refuse_to_start(TS_EXIT_FAILURE, err.message);
}

/* Showing a value may be a collective operation, so every rank goes through the motions. */
static int print_nothing(lua_State *L)
{
    for (int i = 1, count = lua_gettop(L); i <= count; i++) {
        luaL_tolstring(L, i, NULL);
        lua_pop(L, 1);
    }
    return 0;
}

void ts_prepare_rank(lua_State *L)
{
    if (ts_rank_count() == 1) return;
    ts_make_ranks_alike(L);
    if (ts_rank() > 0) lua_register(L, "print", print_nothing);
}

void ts_note_failure(const char *message)
{
    if (first_failure || ts_rank_count() == 1) return;
    first_failure = strdup(message);
    failed_in_consequence = ts_ranks_have_parted();
}

/* A launcher that is told to abort may drop what it has not read yet. */
static void drain(int descriptor)
{
    int unread = 0;
    for (int step = 0; step < DRAIN_STEPS; step++) {
        usleep(DRAIN_MICROSECONDS);
        if (ioctl(descriptor, FIONREAD, &unread) || unread == 0) return;
    }
}

static void explain(int exit_code, const char *message, bool alone)
{
    if (ts_terminated())
        fputs("tessera: the job was stopped from outside: by an interrupt, a time limit or the "
              "loss of a rank\n",
              stderr);
    else if (message && alone && exit_code != TS_EXIT_INTERRUPT && !failed_in_consequence)
        fprintf(stderr, "tessera: rank %d: %s\n", ts_rank(), message);
    else if (message)
        fprintf(stderr, "tessera: %s\n", message);
    else if (alone)
        fprintf(stderr, "tessera: rank %d has ended the job with status %d\n", ts_rank(),
                exit_code);
}

static ts_failure manner_of(int exit_code)
{
    if (ts_terminated()) return TS_FAILED_BY_TERMINATION;
    if (exit_code == TS_EXIT_INTERRUPT) return TS_FAILED_BY_INTERRUPT;
    return failed_in_consequence ? TS_FAILED_IN_CONSEQUENCE : TS_FAILED_FIRST_HAND;
}

int ts_leave_job(int exit_code, const char *message)
{
    if (ts_rank_count() == 1) return exit_code;
    fflush(NULL);
    if (exit_code == 0) {
        ts_finish_job();
        return 0;
    }
    if (ts_terminated()) exit_code = TS_EXIT_TERMINATED;
    const ts_verdict verdict = ts_fail_job(manner_of(exit_code));
    if (!verdict.speaks) return exit_code;
    explain(exit_code, first_failure ? first_failure : message, verdict.alone);
    drain(STDERR_FILENO);
    if (!ts_terminated()) ts_abort_job(exit_code);
    return exit_code;
}
