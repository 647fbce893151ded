/* The command as one rank of a job. */
#ifndef TS_CLI_RANKS_H
#define TS_CLI_RANKS_H
#include <lua.h>
#include <stdbool.h>

/* Whether the launcher has made this process one of several, or one that is not the first. */
bool ts_is_one_of_several(void);
bool ts_is_later_rank(void);

/* Ends a process that has not joined its job; every rank does so alike, and the first says why. */
_Noreturn void ts_refuse_to_start(int exit_code, const char *message);

/* Joins the launcher's job, if there is one, or ends the process. */
void ts_join_job(void);

/* For a process forked from a rank before it joined: it is no rank, but has that one's share. */
void ts_run_within_rank(int node_rank, int node_rank_count);

/* Makes `print` act on rank 0 alone, and gives unseeded generators one seed on all ranks. */
void ts_prepare_rank(lua_State *L);

/* Notes the first uncaught error, which a failure to close things afterwards must not replace. */
void ts_note_failure(const char *message);

/* Leaves the job, and returns the exit code. After a failure, one rank gives its message, which
 * may be NULL, and ends all. Without other ranks this does nothing. */
int ts_leave_job(int exit_code, const char *message);
#endif
