/* The ranks of one node divide its cores and its memory. */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cgroup.h"
#include "base/memory.h"
#include "base/threads.h"
#include "comm/library.h"

static bool crowded;

bool ts_node_is_crowded(void)
{
    return crowded;
}

/* Open MPI binds a rank to one core or one socket unless told otherwise, which suits programs
 * without threads. It passes on what the user has told it in these variables. */
static bool is_bound_by_default(void)
{
    static const char *const choices[] = {"OMPI_MCA_hwloc_base_binding_policy",
                                          "OMPI_MCA_rmaps_base_mapping_policy",
                                          "OMPI_MCA_hwloc_base_cpu_list",
                                          "OMPI_MCA_hwloc_base_cpu_set",
                                          "OMPI_MCA_rmaps_base_cpus_per_rank",
                                          "OMPI_MCA_rmaps_base_cpus_per_proc",
                                          "OMPI_MCA_orte_rankfile",
                                          "OMPI_MCA_rmaps_rank_file_path",
                                          "OMP_PLACES",
                                          "OMP_PROC_BIND"};
    for (size_t i = 0; i < sizeof choices / sizeof *choices; i++)
        if (getenv(choices[i])) return false;
    return getenv("OMPI_MCA_orte_bound_at_launch");
}

/* The launcher gives each rank a process group, whose leader may be a wrapper script. */
static bool find_launcher_cores(cpu_set_t *cores)
{
    char leader[32];
    snprintf(leader, sizeof leader, "/proc/%d", (int)getpgrp());
    const pid_t launcher = (pid_t)ts_kernel_value(leader, "status", "PPid:", 0);
    return launcher > 0 && !sched_getaffinity(launcher, sizeof *cores, cores);
}

/* This rank's part of its cores, which others on the node may have too; at least 1. Collective. */
static int share_of(const cpu_set_t *mine)
{
    const int ranks = ts_node_rank_count();
    int sharers = 1, before = 0;
    cpu_set_t *all = ranks > 1 ? malloc((size_t)ranks * sizeof *all) : NULL;
    if (all) {
        ts_message step = ts_the_mpi->allgather(TS_LANE_NODE, mine, sizeof *mine, all);
        ts_await(&step, 0);
    }
    for (int other = 0; all && other < ranks; other++) {
        CPU_AND(&all[other], &all[other], mine);
        if (other == ts_node_rank() || CPU_COUNT(&all[other]) == 0) continue;
        sharers++;
        before += other < ts_node_rank();
    }
    free(all);
    crowded = sharers > CPU_COUNT(mine);
    const int share = (CPU_COUNT(mine) + sharers - 1 - before) / sharers;
    return share > 0 ? share : 1;
}

void ts_share_node(void)
{
    const int ranks = ts_node_rank_count();
    cpu_set_t mine, whole;
    CPU_ZERO(&mine);
    sched_getaffinity(0, sizeof mine, &mine);
    const int bound = share_of(&mine);
    ts_share_memory(ranks);
    if (!is_bound_by_default() || !find_launcher_cores(&whole)) {
        ts_share_cores(bound, ranks);
        return;
    }
    const int even = CPU_COUNT(&whole) / ranks;
    ts_share_cores(even > bound ? even : bound, ranks);
    if (ts_thread_count() > bound) sched_setaffinity(0, sizeof whole, &whole);
}
