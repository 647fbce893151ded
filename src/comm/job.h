/* The start and the end of a job, for the command. */
#ifndef TS_JOB_H
#define TS_JOB_H
#include "comm/comm.h"
#include "comm/launcher.h"

enum { TS_PLACE_SIZE = 160 };

typedef struct ts_job_hooks {
    /* Writes "file:line" for where the script stands, or "". Must not raise. */
    void (*find_place)(char place[TS_PLACE_SIZE]);
    /* Ends this process from within a wait that cannot finish. `why` is NULL for an interrupt. */
    void (*give_up)(const char *why);
} ts_job_hooks;

/* Starts MPI if the launcher has started several ranks, and shares out the node. */
ts_status ts_start_job(const ts_launcher *launcher, const ts_job_hooks *hooks, ts_error *err);
extern ts_job_hooks ts_hooks;

/* Whether the last meeting failed, so that an error now is likely a consequence of another's. */
bool ts_ranks_have_parted(void);

/* Waits until every rank has reached the end of its script, and stops MPI. A rank that comes to a
 * collective operation meanwhile gets an error, and one that keeps coming ends the job. */
void ts_finish_job(void);

/* Of ranks that fail together, the first by this order speaks. */
typedef enum ts_failure {
    TS_FAILED_BY_INTERRUPT,
    TS_FAILED_FIRST_HAND,
    TS_FAILED_IN_CONSEQUENCE,
    TS_FAILED_BY_TERMINATION /* the launcher is ending the job already */
} ts_failure;

typedef struct ts_verdict {
    bool speaks; /* one rank does: it gives its message, then calls ts_abort_job */
    bool alone;  /* some ranks have not failed */
} ts_verdict;

/* For a rank that has failed. Returns within seconds, whatever the others are doing. */
ts_verdict ts_fail_job(ts_failure how);
void ts_abort_job(int exit_code);

/* The MPIs that this build can use, such as "Open MPI, MPICH"; "" for none. */
const char *ts_mpi_families(void);
#endif
