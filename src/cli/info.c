#include <stdio.h>

#include "base/lapack.h"
#include "base/memory.h"
#include "base/threads.h"
#include "cli/cli.h"
#include "comm/job.h"
#include "device/device.h"
#include "jit/cache.h"
#include "tile/kernels.h"

static void print_devices(ts_backend backend)
{
    const ts_device_facts *facts[TS_MOST_DEVICES];
    ts_error absence;
    const int count = ts_backend_devices(backend, facts, &absence);
    if (!count) printf("%-12s none: %s\n", ts_backend_names[backend], absence.message);
    for (int i = 0; i < count; i++)
        printf("%-12s %s, %s%s\n", facts[i]->name, facts[i]->model,
               ts_describe_size((double)facts[i]->memory).text,
               facts[i]->is_cpu ? ", on the CPU" : "");
    if (count && ts_backend_libraries(backend, &absence))
        printf("%-12s %s\n", ts_backend_names[backend], absence.message);
}

void ts_print_info(void)
{
    printf("version      %s\n", TS_VERSION);
    printf("language     %s\n", LUA_RELEASE);
    printf("threads      %d\n", ts_thread_count());
    printf("memory       %.1f GiB available\n", ts_memory_available() / 0x1p30);
    printf("tile kernel  %s\n", ts_kernels()->name);
    printf("BLAS         %s\n", ts_lapack_description());
    printf("BLAS kernel  %s\n", ts_lapack_kernel());
    ts_cache_paths paths;
    ts_cache_locate(&paths);
    printf("compiler     %s\n", paths.compiler[0] ? paths.compiler : "none found");
    printf("cache        %s\n", paths.folder[0] ? paths.folder : "none");
    printf("MPI          %s\n", *ts_mpi_families() ? ts_mpi_families() : "none in this build");
    if (ts_rank_count() > 1)
        printf("ranks        %d, with %d on this node, through %s\n", ts_rank_count(),
               ts_node_rank_count(), ts_mpi_version());
    for (int backend = 0; backend < TS_BACKENDS; backend++) print_devices(backend);
}
