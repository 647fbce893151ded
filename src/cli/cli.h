#ifndef TS_CLI_H
#define TS_CLI_H
#include <lua.h>
#include <stdbool.h>

enum { TS_EXIT_FAILURE = 1, TS_EXIT_USAGE = 2, TS_EXIT_INTERRUPT = 130, TS_EXIT_TERMINATED = 143 };

/* What to run: `code` if there is any, else the file at `path`, else standard input. */
typedef struct ts_command {
    int argc;
    char **argv;
    int script; /* the script's own arguments follow this one */
    const char *code, *path;
    bool quiet;
    bool interactive; /* then the REPL follows, and there may be no script */
} ts_command;

/* Runs the script, reports a failure on stderr, and returns the exit code. */
int ts_run_script(const ts_command *command);

/* Pushes the script's own arguments, and returns their count. */
int ts_push_script_arguments(lua_State *L, const ts_command *command);

/* A message handler: the error as text, then the lines of the user's code that led to it. */
int ts_explain_error(lua_State *L);

/* Runs the command's script, if any, and then the prompt until its input ends. */
void ts_run_repl(lua_State *L, const ts_command *command);

/* Makes SIGINT stop whatever L or its coroutines run, until ts_unwatch_interrupts. */
void ts_watch_interrupts(lua_State *L);
void ts_unwatch_interrupts(lua_State *L);

/* The coroutine that runs now, between those two calls; else NULL. */
lua_State *ts_running_state(void);

/* Lets L run again after an interrupt. */
void ts_withdraw_interrupt(lua_State *L);

/* Flushes stdout. If output was lost, says so and turns a success into a failure. */
int ts_finish_output(int exit_code);

void ts_print_info(void);

#define TS_VERSION "0.2.2"
#endif
