/* `tessera sweep`. Its logic is lua/tessera/sweep; here are its processes and what Lua lacks. */
#ifndef TS_SWEEP_H
#define TS_SWEEP_H
#include <stdint.h>
#include <sys/types.h>

#include "cli/cli.h"

enum { TS_SWEEP_SLOTS = 1024 };

/* Followed by `bytes` of words, each ending in a zero byte: the files for stdout and stderr, and
 * then the run's command line, in which the script's name is word TS_SWEEP_SCRIPT_WORD. */
typedef struct ts_sweep_request {
    int32_t slot, threads;
    int32_t node_rank, node_rank_count; /* of the rank that asks */
    double timeout;                     /* seconds, or infinity */
    size_t bytes;
} ts_sweep_request;

enum { TS_SWEEP_SCRIPT_WORD = 4 };

typedef enum ts_sweep_end {
    TS_RUN_EXITED,    /* code is the exit code */
    TS_RUN_SIGNALLED, /* code is the signal */
    TS_RUN_TIMED_OUT,
    TS_RUN_NOT_STARTED /* code is errno */
} ts_sweep_end;

typedef struct ts_sweep_reply {
    int32_t slot, end, code, unused;
    double seconds;
} ts_sweep_reply;

/* The process that starts, times and ends the runs. When `requests` is closed, as it is if the
 * sweep dies, the keeper reports the runs that have ended, kills the rest and exits. */
typedef struct ts_keeper {
    pid_t pid;
    int requests, replies;
} ts_keeper;

/* Call before any thread has started: runs are forks of this moment. False, with errno. */
bool ts_start_keeper(ts_keeper *keeper, const ts_command *command);

/* Adds the functions on files and CSV cells to the table on top of the stack. */
void ts_add_sweep_file_functions(lua_State *L);

/* The same for messages between ranks. */
void ts_add_sweep_rank_functions(lua_State *L);

/* On rank 0: tells the others that the sweep is over. */
void ts_dismiss_sweep_ranks(int exit_code);

/* command->script is at the word "sweep". Returns the exit code. */
int ts_run_sweep(const ts_command *command);
#endif
