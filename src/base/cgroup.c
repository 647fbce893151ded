#include "base/cgroup.h"

#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Where a version 1 controller, or all of version 2 if `name` is empty, keeps a limit. */
typedef struct controller {
    const char *name;
    double (*left_in)(const char *folder);
} controller;

static FILE *open_in(const char *folder, const char *file)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s", folder, file) >= PATH_MAX) return NULL;
    return fopen(path, "re");
}

double ts_kernel_value(const char *folder, const char *file, const char *key, double absent)
{
    FILE *stream = open_in(folder, file);
    if (!stream) return absent;
    double value = absent;
    for (char line[256]; fgets(line, sizeof line, stream);) {
        if (strncmp(line, key, strlen(key)) != 0) continue;
        char *end;
        const double number = strtod(line + strlen(key), &end);
        if (end != line + strlen(key)) value = number;
        break;
    }
    fclose(stream);
    return value;
}

static double number_in(const char *folder, const char *file, double absent)
{
    return ts_kernel_value(folder, file, "", absent);
}

/* The word after `skipped` others on a file's first line, as a number; NaN if it is none. */
static double field_in(const char *folder, const char *file, int skipped)
{
    FILE *stream = open_in(folder, file);
    if (!stream) return NAN;
    char line[256], *rest, *word = fgets(line, sizeof line, stream);
    fclose(stream);
    if (word) word = strtok_r(line, " /", &rest);
    while (word && skipped-- > 0) word = strtok_r(NULL, " /", &rest);
    const double number = word ? strtod(word, &rest) : NAN;
    return word && rest != word ? number : NAN;
}

/* Cached files count as used, but the kernel drops them before it kills anything. */
static double memory_left(const char *folder, double limit, const char *usage, const char *active,
                          const char *inactive)
{
    if (limit >= 0x1p62) return INFINITY;
    return limit - number_in(folder, usage, 0) + ts_kernel_value(folder, "memory.stat", active, 0) +
           ts_kernel_value(folder, "memory.stat", inactive, 0);
}

static double memory_left_v1(const char *folder)
{
    return memory_left(folder, number_in(folder, "memory.limit_in_bytes", INFINITY),
                       "memory.usage_in_bytes", "total_active_file ", "total_inactive_file ");
}

static double memory_left_v2(const char *folder)
{
    return memory_left(folder, number_in(folder, "memory.max", INFINITY), "memory.current",
                       "active_file ", "inactive_file ");
}

static double cores_v1(const char *folder)
{
    const double quota = number_in(folder, "cpu.cfs_quota_us", -1);
    return quota > 0 ? quota / number_in(folder, "cpu.cfs_period_us", 1e5) : INFINITY;
}

static double cores_v2(const char *folder)
{
    const double quota = number_in(folder, "cpu.max", -1);
    return quota > 0 ? quota / field_in(folder, "cpu.max", 1) : INFINITY;
}

static double tasks_left(const char *folder)
{
    const double limit = number_in(folder, "pids.max", INFINITY);
    return isinf(limit) ? limit : limit - number_in(folder, "pids.current", 0);
}

static double left_along_path(const controller *c, const char *root, const char *group)
{
    char folder[PATH_MAX];
    const int length = snprintf(folder, sizeof folder, "%s/sys/fs/cgroup%s%s%s/", root,
                                *c->name ? "/" : "", c->name, group);
    if (length >= PATH_MAX) return INFINITY;
    char *const below_mount = folder + length - strlen(group) - 1;
    double left = INFINITY;
    for (char *slash; (slash = strrchr(below_mount, '/'));) {
        *slash = '\0';
        left = fmin(left, c->left_in(folder));
    }
    return left;
}

/* Whether a list such as "cpu,cpuacct:" has the name. */
static bool lists(const char *names, const char *name)
{
    for (size_t length;; names += length + 1) {
        length = strcspn(names, ",:");
        if (length == strlen(name) && strncmp(names, name, length) == 0) return true;
        if (names[length] != ',') return false;
    }
}

/* Each line of /proc/self/cgroup is "number:controllers:group". */
static double tightest(const char *root, controller v1, controller v2)
{
    FILE *groups = open_in(root, "proc/self/cgroup");
    if (!groups) return INFINITY;
    double left = INFINITY;
    for (char line[PATH_MAX]; fgets(line, sizeof line, groups);) {
        line[strcspn(line, "\n")] = '\0';
        const char *names = strchr(line, ':'), *group = names ? strchr(names + 1, ':') : NULL;
        if (!group) continue;
        if (lists(names + 1, v1.name)) left = fmin(left, left_along_path(&v1, root, group + 1));
        if (lists(names + 1, v2.name)) left = fmin(left, left_along_path(&v2, root, group + 1));
    }
    fclose(groups);
    return left;
}

double ts_cgroup_memory_left(const char *root)
{
    return tightest(root, (controller){"memory", memory_left_v1}, (controller){"", memory_left_v2});
}

double ts_cgroup_cores(const char *root)
{
    return tightest(root, (controller){"cpu", cores_v1}, (controller){"", cores_v2});
}

double ts_cgroup_tasks_left(const char *root)
{
    return tightest(root, (controller){"pids", tasks_left}, (controller){"", tasks_left});
}

double ts_system_tasks(void)
{
    return field_in("/proc", "loadavg", 4);
}
