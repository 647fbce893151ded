#include "comm/job.h"

#include <stdlib.h>
#include <string.h>

#include "comm/library.h"

const ts_mpi *ts_the_mpi;
ts_job_hooks ts_hooks;

static int rank, rank_count = 1, node_rank, node_rank_count = 1;

int ts_rank(void)
{
    return rank;
}

int ts_rank_count(void)
{
    return rank_count;
}

int ts_node_rank(void)
{
    return node_rank;
}

int ts_node_rank_count(void)
{
    return node_rank_count;
}

bool ts_mpi_reads_device_memory(const char *backend)
{
    return ts_the_mpi && ts_the_mpi->reads_device_memory(backend);
}

const char *ts_mpi_version(void)
{
    return ts_the_mpi ? ts_the_mpi->version() : NULL;
}

const char *ts_mpi_families(void)
{
    if (!ts_mpich_library.start) return ts_open_mpi_library.start ? "Open MPI" : "";
    return ts_open_mpi_library.start ? "Open MPI, MPICH" : "MPICH";
}

static const char *setting(const char *variable)
{
    const char *text = getenv(variable);
    return text && *text ? text : NULL;
}

static ts_status choose_mpi(ts_launcher_kind kind, const ts_mpi **chosen, ts_error *err)
{
    const char *wish = setting("TESSERA_MPI");
    if (wish && strcmp(wish, "openmpi") != 0 && strcmp(wish, "mpich") != 0)
        return TS_FAIL(err, TS_INVALID, "TESSERA_MPI takes openmpi, mpich or none, not '%s'", wish);
    if (!wish && kind == TS_LAUNCHER_BARE_SRUN)
        return TS_FAIL(err, TS_INVALID,
                       "srun has started several tasks with no way to reach each other; give it "
                       "--mpi=pmix for Open MPI or --mpi=pmi2 for MPICH, or set TESSERA_MPI=none "
                       "to run separate copies");
    /* Each family's own mpirun works with no other; only under srun is there a choice. */
    bool open = kind != TS_LAUNCHER_PMI;
    if (kind == TS_LAUNCHER_PMIX) open = ts_open_mpi_library.start || !ts_mpich_library.start;
    if (wish && kind != TS_LAUNCHER_OPEN_MPI && !getenv("MPI_LOCALNRANKS")) open = *wish == 'o';
    *chosen = open ? &ts_open_mpi_library : &ts_mpich_library;
    if ((*chosen)->start) return TS_OK;
    const char *built = ts_mpi_families();
    return TS_FAIL(
        err, TS_INVALID,
        "this launcher needs %s, but Tessera was built %s%s; %sinstall %s and build again",
        open ? "Open MPI" : "MPICH", *built ? "against " : "without MPI", built,
        *built ? "use that MPI's launcher, or " : "", open ? "libopenmpi-dev" : "libmpich-dev");
}

static ts_status start_mpi(const ts_launcher *launcher, ts_error *err)
{
    const ts_mpi *mpi;
    ts_status status;
    if ((status = choose_mpi(launcher->kind, &mpi, err))) return status;
    if ((status = mpi->start(setting("TESSERA_MPI_LIBRARY"), err))) return status;
    mpi->place(TS_LANE_DATA, &rank, &rank_count);
    mpi->place(TS_LANE_NODE, &node_rank, &node_rank_count);
    if (rank != launcher->rank || (launcher->count && rank_count != launcher->count))
        return TS_FAIL(err, TS_INVALID,
                       "the launcher has started several ranks, but %s does not find the others; "
                       "use the launcher that belongs to it",
                       mpi->version());
    ts_the_mpi = mpi;
    return TS_OK;
}

ts_status ts_start_job(const ts_launcher *launcher, const ts_job_hooks *hooks, ts_error *err)
{
    if (!launcher->kind) return TS_OK;
    ts_hooks = *hooks;
    ts_claim_launch();
    const ts_status status = launcher->count == 1 ? TS_OK : start_mpi(launcher, err);
    if (!status) ts_share_node();
    return status;
}
