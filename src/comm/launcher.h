/* What the environment says of the launcher, before MPI starts. */
#ifndef TS_LAUNCHER_H
#define TS_LAUNCHER_H
#include <stdbool.h>

typedef enum ts_launcher_kind {
    TS_NO_LAUNCHER,
    TS_LAUNCHER_OPEN_MPI,
    TS_LAUNCHER_PMI,       /* MPICH's mpiexec, or srun --mpi=pmi2 */
    TS_LAUNCHER_PMIX,      /* srun --mpi=pmix */
    TS_LAUNCHER_BARE_SRUN, /* with no process manager that we recognise */
} ts_launcher_kind;

typedef struct ts_launcher {
    ts_launcher_kind kind;
    int rank, count; /* count is 0 where only MPI can tell */
} ts_launcher;

/* One rank of one, without a launcher. */
ts_launcher ts_find_launcher(void);

/* Keeps the processes that this one starts from taking themselves for ranks of its job. */
void ts_claim_launch(void);
#endif
