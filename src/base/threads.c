#include "base/threads.h"

#include <ctype.h>
#include <malloc.h>
#include <math.h>
#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "base/cgroup.h"
#include "base/memory.h"

enum {
    SPARE_TASKS = 4,       /* for the C compiler, which runs programs of its own */
    SMALL_STACK = 1 << 16, /* of a thread that only waits */
    STACKS_SHARE = 4       /* stacks may take one part in this many of the address space */
};

static atomic_int team_size; /* 0 until chosen */
static int own_cores, ranks_on_node = 1;

static double count_in(const char *variable)
{
    const char *text = getenv(variable);
    const long count = text ? strtol(text, NULL, 10) : 0;
    return count > 0 ? (double)count : INFINITY;
}

static int wanted_threads(void)
{
    double count = omp_get_max_threads(); /* OMP_NUM_THREADS, else the affinity mask's cores */
    if (isinf(count_in("OMP_NUM_THREADS"))) {
        const double on_node = fmin(ceil(ts_cgroup_cores("")), count_in("SLURM_CPUS_ON_NODE"));
        if (own_cores) count = own_cores;
        count = fmin(count, fmax(1, floor(on_node / ranks_on_node)));
        count = fmin(count, count_in("SLURM_CPUS_PER_TASK"));
    }
    return (int)fmin(count, fmin(omp_get_thread_limit(), TS_MAX_THREADS));
}

/* OMP_STACKSIZE is in KiB unless it ends in B, K, M or G. */
static double one_stack(void)
{
    size_t standard = 0;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_getstacksize(&attributes, &standard);
    pthread_attr_destroy(&attributes);
    const char *chosen = getenv("OMP_STACKSIZE");
    if (!chosen) return (double)standard;
    char *unit;
    const double size = strtod(chosen, &unit);
    switch (toupper((unsigned char)unit[strspn(unit, " ")])) {
    case 'B': return size;
    case 'M': return size * 0x1p20;
    case 'G': return size * 0x1p30;
    default: return size > 0 ? size * 0x1p10 : (double)standard;
    }
}

static void *wait_at(void *gate)
{
    pthread_mutex_lock(gate);
    pthread_mutex_unlock(gate);
    return NULL;
}

/* How many of `wanted` threads can exist at once. The limit counts all of the user's processes, on
 * rules that differ between systems, so only a trial tells. */
static int try_threads(int wanted)
{
    pthread_t threads[2 * TS_MAX_THREADS + SPARE_TASKS];
    pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SMALL_STACK);
    pthread_mutex_lock(&gate);
    int started = 0;
    while (started < wanted && !pthread_create(&threads[started], &attributes, wait_at, &gate))
        started++;
    pthread_mutex_unlock(&gate);
    for (int i = 0; i < started; i++) pthread_join(threads[i], NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

static bool surely_has_room_for(int tasks)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NPROC, &limit) || ts_cgroup_tasks_left("") < tasks) return false;
    return limit.rlim_cur == RLIM_INFINITY || ts_system_tasks() + tasks < (double)limit.rlim_cur;
}

/* Each worker counts twice: when a team shrinks and grows, new threads start before the old end. */
static int within_process_limit(int count)
{
    const int tasks = 2 * (count - 1) + SPARE_TASKS;
    if (count == 1 || surely_has_room_for(tasks)) return count;
    const int room = try_threads(tasks) - SPARE_TASKS;
    return room > 0 ? 1 + room / 2 : 1;
}

static int within_address_space(int count)
{
    const double left = ts_address_space_left();
    if (isinf(left)) return count;
    mallopt(M_ARENA_MAX, 1); /* else each thread's first malloc reserves 64 MiB */
    return (int)fmin(count, 1 + fmax(left, 0) / STACKS_SHARE / one_stack());
}

int ts_thread_count(void)
{
    if (!team_size) ts_set_thread_count(wanted_threads());
    return team_size;
}

void ts_set_thread_count(int count)
{
    team_size = within_process_limit(within_address_space(count));
    omp_set_num_threads(team_size);
}

void ts_share_cores(int cores, int ranks)
{
    own_cores = cores;
    ranks_on_node = ranks;
}

double ts_thread_stack_bytes(void)
{
    return (ts_thread_count() - 1) * one_stack();
}
