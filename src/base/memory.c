#include "base/memory.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/cgroup.h"
#include "base/threads.h"

enum {
    HUGE_PAGE = 2 << 20,
    UNCHECKED_BYTES = 32 << 20 /* below this, reading the limits costs more than filling the room */
};

static int ranks_on_node = 1;
static double rank_allowance; /* of resident bytes */

static double address_space_left(int resource, const char *used_key)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) || limit.rlim_cur == RLIM_INFINITY) return INFINITY;
    return (double)limit.rlim_cur - 1024 * ts_kernel_value("/proc/self", "status", used_key, 0);
}

double ts_address_space_left(void)
{
    return fmin(address_space_left(RLIMIT_AS, "VmSize:"),
                address_space_left(RLIMIT_DATA, "VmData:"));
}

static double free_on_node(void)
{
    return fmin(1024 * ts_kernel_value("/proc", "meminfo", "MemAvailable:", INFINITY),
                ts_cgroup_memory_left(""));
}

static double resident(void)
{
    return 1024 * ts_kernel_value("/proc/self", "status", "VmRSS:", 0);
}

void ts_share_memory(int ranks)
{
    ranks_on_node = ranks;
    if (ranks > 1) rank_allowance = resident() + free_on_node() / ranks;
}

/* A rank that comes late must not lose its part to those that have just taken theirs. */
double ts_memory_available(void)
{
    double bytes = free_on_node();
    if (ranks_on_node > 1)
        bytes = fmin(bytes, fmax(bytes / ranks_on_node, rank_allowance - resident()));
    bytes = fmin(bytes, ts_address_space_left() - ts_thread_stack_bytes());
    return fmax(bytes, 0);
}

ts_size_text ts_describe_size(double bytes)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < sizeof units / sizeof *units; unit++) bytes /= 1024;
    ts_size_text size;
    snprintf(size.text, sizeof size.text, bytes < 1024 ? "%.1f %s" : "%.3g %s", bytes, units[unit]);
    return size;
}

ts_status ts_memory_require(double bytes, const char *what, ts_error *err)
{
    if (bytes < UNCHECKED_BYTES) return TS_OK;
    const double available = fmin(ts_memory_available(), (double)(PTRDIFF_MAX / 2));
    if (bytes <= available) return TS_OK;
    return TS_FAIL(err, TS_NO_MEMORY, "%s needs %s of memory, but only %s is available", what,
                   ts_describe_size(bytes).text, ts_describe_size(available).text);
}

void *ts_allocate(int64_t count, size_t size, const char *what, ts_error *err)
{
    const double wanted = (double)(uint64_t)count * (double)size;
    if (ts_memory_require(wanted, what, err)) return NULL;
    const size_t bytes = (size_t)count * size;
    const size_t alignment = bytes >= 2 * (size_t)HUGE_PAGE ? HUGE_PAGE : TS_ALIGNMENT;
    void *room = NULL;
    if (posix_memalign(&room, alignment, bytes ? bytes : 1)) {
        ts_error_format(err, "%s needs %s of memory, which the system refused", what,
                        ts_describe_size(wanted).text);
        return NULL;
    }
    if (alignment == HUGE_PAGE) madvise(room, bytes, MADV_HUGEPAGE);
    return room;
}

void *ts_allocate_zeroed(int64_t count, size_t size, const char *what, ts_error *err)
{
    void *room = ts_allocate(count, size, what, err);
    if (room) memset(room, 0, (size_t)count * size);
    return room;
}
