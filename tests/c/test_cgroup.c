/* Control groups, on mock copies of /proc and /sys. */
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cgroup.h"
#include "check.h"

static char root[] = "/tmp/tessera-cgroup-XXXXXX";

static void put(const char *file, const char *text)
{
    char path[256];
    snprintf(path, sizeof path, "%s/%s", root, file);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *stream = fopen(path, "w");
    if (!CHECK(stream)) return;
    fputs(text, stream);
    fclose(stream);
}

static void has_no_limit_without_groups(void)
{
    CHECK(isinf(ts_cgroup_memory_left(root)));
}

static void takes_the_tightest_ancestor_in_version_2(void)
{
    put("proc/self/cgroup", "0::/job/step\n");
    put("sys/fs/cgroup/job/step/memory.max", "max\n");
    CHECK(isinf(ts_cgroup_memory_left(root)));
    put("sys/fs/cgroup/job/memory.max", "1000000\n");
    put("sys/fs/cgroup/job/memory.current", "700000\n");
    put("sys/fs/cgroup/job/memory.stat", "anon 5\ninactive_file 40000\nactive_file 2000\n");
    CHECK(ts_cgroup_memory_left(root) == 342000);
}

static void reads_version_1(void)
{
    put("proc/self/cgroup", "5:cpu:/other\n4:memory:/batch\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    put("sys/fs/cgroup/memory/batch/memory.limit_in_bytes", "8000\n");
    put("sys/fs/cgroup/memory/batch/memory.usage_in_bytes", "3000\n");
    CHECK(ts_cgroup_memory_left(root) == 5000);
}

static void reads_cpu_quotas(void)
{
    put("proc/self/cgroup", "0::/job/step\n");
    put("sys/fs/cgroup/job/step/cpu.max", "max 100000\n");
    CHECK(isinf(ts_cgroup_cores(root)));
    put("sys/fs/cgroup/job/cpu.max", "125000 50000\n");
    CHECK(ts_cgroup_cores(root) == 2.5);
    put("proc/self/cgroup", "6:cpuset:/tight\n5:cpuacct,cpu:/batch\n");
    put("sys/fs/cgroup/cpu/tight/cpu.cfs_quota_us", "1000\n");
    put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    put("sys/fs/cgroup/cpu/batch/cpu.cfs_quota_us", "60000\n");
    put("sys/fs/cgroup/cpu/batch/cpu.cfs_period_us", "20000\n");
    CHECK(ts_cgroup_cores(root) == 3);
}

static void counts_the_tasks_left(void)
{
    put("proc/self/cgroup", "0::/job/step\n");
    put("sys/fs/cgroup/job/step/pids.max", "max\n");
    CHECK(isinf(ts_cgroup_tasks_left(root)));
    put("sys/fs/cgroup/job/pids.max", "50\n");
    put("sys/fs/cgroup/job/pids.current", "43\n");
    CHECK(ts_cgroup_tasks_left(root) == 7);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

int main(void)
{
    if (!mkdtemp(root)) return 2;
    RUN(has_no_limit_without_groups);
    RUN(takes_the_tightest_ancestor_in_version_2);
    RUN(reads_version_1);
    RUN(reads_cpu_quotas);
    RUN(counts_the_tasks_left);
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return check_summary();
}
