/* The keeper. It is forked before Lua or OpenMP has run and stays small, so a run is one cheap fork
 * with no exec. It has a session of its own, so it survives whatever kills the sweep. */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/threads.h"
#include "cli/ranks.h"
#include "cli/sweep.h"

enum { LOG_WORDS = 2, LONGEST_WAIT_MS = 60000 };

typedef struct run {
    pid_t pid; /* also its process group; 0 in a free slot */
    double started, deadline;
    bool timed_out;
} run;

static struct {
    int requests, replies, endings;
    sigset_t run_mask;
    bool quiet;
    run runs[TS_SWEEP_SLOTS];
    int slots_used;
} keeper;

static void reply(int slot, ts_sweep_end end, int code, double seconds)
{
    const ts_sweep_reply message = {.slot = slot, .end = end, .code = code, .seconds = seconds};
    if (write(keeper.replies, &message, sizeof message) < 0) return; /* the sweep has gone */
}

static bool redirect(int descriptor, const char *path, int flags)
{
    const int opened = open(path, flags, 0666);
    if (opened < 0 || opened == descriptor) return opened >= 0;
    return dup2(opened, descriptor) >= 0 && !close(opened);
}

static _Noreturn void abandon_run(int slot)
{
    reply(slot, TS_RUN_NOT_STARTED, errno, 0);
    _exit(TS_EXIT_FAILURE);
}

static _Noreturn void become_run(const ts_sweep_request *request, char *text, pid_t parent)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(TS_EXIT_FAILURE);
    const char *errors = text + strlen(text) + 1;
    const int log_flags = O_WRONLY | O_CREAT | O_TRUNC | O_APPEND;
    char **words = (char **)calloc(request->bytes + 1, sizeof(char *));
    if (!words || !redirect(STDIN_FILENO, "/dev/null", O_RDONLY) ||
        !redirect(STDOUT_FILENO, text, log_flags) || !redirect(STDERR_FILENO, errors, log_flags))
        abandon_run(request->slot);
    int count = 0;
    for (size_t at = 0; at < request->bytes; at += strlen(text + at) + 1)
        words[count++] = text + at;
    close(keeper.requests);
    close(keeper.replies);
    close(keeper.endings);
    setvbuf(stdout, NULL, _IOLBF, 0); /* a run that is killed has still said its lines */

    char threads[16];
    snprintf(threads, sizeof threads, "%d", request->threads);
    setenv("OMP_NUM_THREADS", threads, 1); /* for the programs that the script starts */
    ts_set_thread_count(request->threads);
    ts_run_within_rank(request->node_rank, request->node_rank_count);
    pthread_sigmask(SIG_SETMASK, &keeper.run_mask, NULL);

    const ts_command command = {.argc = count - LOG_WORDS,
                                .argv = words + LOG_WORDS,
                                .script = TS_SWEEP_SCRIPT_WORD,
                                .code = "ts = nil return require('tessera.sweep.run').load()(...)",
                                .quiet = keeper.quiet};
    exit(ts_run_script(&command));
}

static bool receive(void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t length = read(keeper.requests, (char *)bytes + done, size - done);
        if (length <= 0) return false;
        done += (size_t)length;
    }
    return true;
}

static void start_run(const ts_sweep_request *request, char *text)
{
    const pid_t self = getpid();
    const double now = ts_seconds();
    const pid_t pid = fork();
    if (!pid) become_run(request, text, self);
    if (pid < 0) {
        reply(request->slot, TS_RUN_NOT_STARTED, errno, 0);
        return;
    }
    setpgid(pid, pid); /* on both sides, so that neither has to wait for the other */
    keeper.runs[request->slot] = (run){pid, now, now + request->timeout, false};
    if (request->slot >= keeper.slots_used) keeper.slots_used = request->slot + 1;
}

/* False once the sweep has nothing more to ask. */
static bool serve_request(void)
{
    ts_sweep_request request;
    if (!receive(&request, sizeof request)) return false;
    char *text = malloc(request.bytes);
    const bool received = text && receive(text, request.bytes);
    if (received) start_run(&request, text);
    free(text);
    return received;
}

/* Kills the group before reaping its leader, whose number cannot be reused until then. */
static int end_group(run *r)
{
    int status = 0;
    kill(-r->pid, SIGKILL);
    waitpid(r->pid, &status, 0);
    r->pid = 0;
    return status;
}

static void report_if_ended(int slot)
{
    run *r = &keeper.runs[slot];
    siginfo_t ending = {0};
    if (!r->pid || waitid(P_PID, (id_t)r->pid, &ending, WEXITED | WNOHANG | WNOWAIT) ||
        !ending.si_pid)
        return;
    const double seconds = ts_seconds() - r->started;
    const int status = end_group(r);
    if (WIFEXITED(status))
        reply(slot, TS_RUN_EXITED, WEXITSTATUS(status), seconds);
    else
        reply(slot, r->timed_out ? TS_RUN_TIMED_OUT : TS_RUN_SIGNALLED, WTERMSIG(status), seconds);
}

/* Kills the runs that are overdue, and returns the milliseconds until the next one is. */
static int enforce_deadlines(void)
{
    const double now = ts_seconds();
    double wait = LONGEST_WAIT_MS;
    for (int slot = 0; slot < keeper.slots_used; slot++) {
        run *r = &keeper.runs[slot];
        if (!r->pid || r->timed_out) continue;
        r->timed_out = now >= r->deadline;
        if (r->timed_out)
            kill(-r->pid, SIGKILL);
        else
            wait = fmin(wait, ceil(1000 * (r->deadline - now)));
    }
    return (int)wait;
}

/* A scheduler signals every process of a job; the keeper leaves the answer to the sweep. */
static void take_over_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    signal(SIGCHLD, SIG_DFL);
    keeper.endings = signalfd(-1, &signals, SFD_NONBLOCK);
    sigfillset(&signals);
    pthread_sigmask(SIG_BLOCK, &signals, &keeper.run_mask);
}

static _Noreturn void keep(void)
{
    take_over_signals();
    setsid();
    for (bool wanted = keeper.endings >= 0; wanted;) {
        struct pollfd events[] = {{keeper.requests, POLLIN | POLLRDHUP, 0},
                                  {keeper.endings, POLLIN, 0}};
        poll(events, 2, enforce_deadlines());
        struct signalfd_siginfo notice;
        if (read(keeper.endings, &notice, sizeof notice) > 0)
            for (int slot = 0; slot < keeper.slots_used; slot++) report_if_ended(slot);
        if (events[0].revents) wanted = events[0].revents == POLLIN && serve_request();
    }
    for (int slot = 0; slot < keeper.slots_used; slot++) {
        report_if_ended(slot);
        if (keeper.runs[slot].pid) kill(-keeper.runs[slot].pid, SIGKILL);
    }
    for (int slot = 0; slot < keeper.slots_used; slot++)
        if (keeper.runs[slot].pid) end_group(&keeper.runs[slot]);
    _exit(0);
}

/* Replies go by a pipe, which holds one from every slot, so the keeper never waits to write. */
bool ts_start_keeper(ts_keeper *out, const ts_command *command)
{
    int requests[2], replies[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, requests) || pipe(replies)) return false;
    const pid_t pid = fork();
    if (pid < 0) return false;
    const int side = pid ? 0 : 1;
    close(requests[1 - side]);
    close(replies[1 - side]);
    *out = (ts_keeper){pid, requests[side], replies[side]};
    if (pid) return true;
    keeper.requests = out->requests;
    keeper.replies = out->replies;
    keeper.quiet = command->quiet;
    keep();
}
