#include "comm/launcher.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char CLAIM[] = "TESSERA_PARENT_RANK";

static int number_in(const char *variable, int otherwise)
{
    const char *text = getenv(variable);
    return text ? (int)strtol(text, NULL, 10) : otherwise;
}

static const char *text_in(const char *variable)
{
    const char *text = getenv(variable);
    return text ? text : "";
}

/* Tells this launch from one that a rank starts in turn. False if its socket has been closed. */
static bool identify_launch(char *text, size_t size)
{
    struct stat socket = {0};
    const int descriptor = number_in("PMI_FD", -1);
    const bool open = descriptor < 0 || (!fstat(descriptor, &socket) && S_ISSOCK(socket.st_mode));
    snprintf(text, size, "%s/%s/%s/%llu", text_in("PMIX_NAMESPACE"), text_in("SLURM_STEP_ID"),
             text_in("PMI_PORT"), (unsigned long long)socket.st_ino);
    return open;
}

static bool is_claimed(void)
{
    char launch[512];
    const char *claim = getenv(CLAIM);
    return claim && (!identify_launch(launch, sizeof launch) || strcmp(claim, launch) == 0);
}

void ts_claim_launch(void)
{
    char launch[512];
    identify_launch(launch, sizeof launch);
    setenv(CLAIM, launch, true);
}

/* An sbatch script has Slurm's job variables but no step's, and a shell under `srun --pty` has a
 * terminal's port. An mpirun started from either brings variables of its own. */
static ts_launcher read_environment(void)
{
    const bool in_shell = getenv("SLURM_PTY_PORT");
    const int tasks = number_in("SLURM_STEP_NUM_TASKS", 0);
    if (getenv("OMPI_COMM_WORLD_SIZE"))
        return (ts_launcher){TS_LAUNCHER_OPEN_MPI, number_in("OMPI_COMM_WORLD_RANK", 0),
                             number_in("OMPI_COMM_WORLD_SIZE", 1)};
    if (in_shell && !getenv("MPI_LOCALNRANKS")) return (ts_launcher){TS_NO_LAUNCHER, 0, 1};
    if (getenv("PMI_RANK") || getenv("PMI_ID"))
        return (ts_launcher){TS_LAUNCHER_PMI, number_in("PMI_RANK", number_in("PMI_ID", 0)),
                             number_in("PMI_SIZE", 0)};
    if (getenv("PMIX_RANK"))
        return (ts_launcher){TS_LAUNCHER_PMIX, number_in("PMIX_RANK", 0), tasks};
    if (tasks > 1) return (ts_launcher){TS_LAUNCHER_BARE_SRUN, number_in("SLURM_PROCID", 0), tasks};
    return (ts_launcher){TS_NO_LAUNCHER, 0, 1};
}

ts_launcher ts_find_launcher(void)
{
    const ts_launcher found = read_environment();
    if (found.kind && (is_claimed() || strcmp(text_in("TESSERA_MPI"), "none") == 0))
        return (ts_launcher){TS_NO_LAUNCHER, 0, 1};
    return found;
}
