#include "base/cgroup.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct memory_controller {
    const char *tag; /* as /proc/self/cgroup spells it */
    const char *mount, *limit, *usage, *active_cache, *inactive_cache;
} memory_controller;

static const memory_controller controllers[] = {
    {"::", "/sys/fs/cgroup", "memory.max", "memory.current", "active_file ", "inactive_file "},
    {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
     "total_active_file ", "total_inactive_file "},
};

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

/* Cached files count as used, but the kernel drops them before it kills anything. */
static double left_in_group(const memory_controller *c, const char *folder)
{
    const double limit = ts_kernel_value(folder, c->limit, "", INFINITY);
    if (limit >= 0x1p62) return INFINITY;
    return limit - ts_kernel_value(folder, c->usage, "", 0) +
           ts_kernel_value(folder, "memory.stat", c->active_cache, 0) +
           ts_kernel_value(folder, "memory.stat", c->inactive_cache, 0);
}

static double left_along_path(const memory_controller *c, const char *root, const char *group)
{
    char folder[PATH_MAX];
    if (snprintf(folder, sizeof folder, "%s%s%s/", root, c->mount, group) >= PATH_MAX)
        return INFINITY;
    char *const below_mount = folder + strlen(root) + strlen(c->mount);
    double left = INFINITY;
    for (char *slash; (slash = strrchr(below_mount, '/'));) {
        *slash = '\0';
        left = fmin(left, left_in_group(c, folder));
    }
    return left;
}

double ts_cgroup_memory_left(const char *root)
{
    FILE *groups = open_in(root, "proc/self/cgroup");
    if (!groups) return INFINITY;
    double left = INFINITY;
    for (char line[PATH_MAX]; fgets(line, sizeof line, groups);) {
        line[strcspn(line, "\n")] = '\0';
        const char *tag = line + strcspn(line, ":");
        for (size_t i = 0; i < sizeof controllers / sizeof *controllers; i++) {
            const memory_controller *c = &controllers[i];
            if (strncmp(tag, c->tag, strlen(c->tag)) == 0)
                left = fmin(left, left_along_path(c, root, tag + strlen(c->tag)));
        }
    }
    fclose(groups);
    return left;
}
