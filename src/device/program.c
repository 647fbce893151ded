/* Kernels' texts, compiled once each, and their launches. */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/embed.h"
#include "base/memory.h"
#include "device/backend.h"

TS_EMBED(ts_device_prelude_text, "kernels/device_prelude.h");

enum { USUAL_GROUP = 256, MOST_USEFUL_GROUPS = 1 << 22, MOST_OUTER_GROUPS = 65535 };

struct ts_device_program {
    XXH128_hash_t hash;
    void *module;
    ts_device_kernel *kernels;
    ts_device_program *next;
};

static void keep_text(const char *text, XXH128_hash_t hash)
{
    const char *folder = getenv("TESSERA_DEVICE_TEXTS");
    if (!folder || !*folder) return;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%016" PRIx64 ".txt", folder, hash.high64);
    FILE *file = fopen(path, "wxe");
    if (!file) return;
    fputs(text, file);
    fclose(file);
}

static ts_status build(ts_device *device, const char *text, void **module, ts_error *err)
{
    const bool fused = strstr(text, "TS_CONTRACTED");
    char *whole;
    if (asprintf(&whole, "%s#line 1\n%s\n", ts_device_prelude_text, text) < 0)
        return TS_FAIL(err, TS_NO_MEMORY, "out of memory for a kernel's text");
    const ts_status status = device->operations->build(device, whole, fused, module, err);
    free(whole);
    return status;
}

static ts_status find_program(ts_device *device, const char *text, ts_device_program **out,
                              ts_error *err)
{
    const XXH128_hash_t hash = XXH3_128bits(text, strlen(text));
    ts_device_program **bucket = &device->programs[hash.low64 % TS_PROGRAM_BUCKETS];
    for (*out = *bucket; *out; *out = (*out)->next)
        if (XXH128_isEqual((*out)->hash, hash)) return TS_OK;
    ts_device_program *program = ts_allocate(1, sizeof *program, "a kernel", err);
    if (!program) return TS_NO_MEMORY;
    *program = (ts_device_program){.hash = hash, .next = *bucket};
    const ts_status status = build(device, text, &program->module, err);
    if (status) return free(program), status;
    keep_text(text, hash);
    *out = *bucket = program;
    return TS_OK;
}

static ts_status find_kernel(ts_device *device, ts_device_program *program, const char *name,
                             ts_device_kernel **out, ts_error *err)
{
    for (*out = program->kernels; *out; *out = (*out)->next)
        if (strcmp((*out)->name, name) == 0) return TS_OK;
    const size_t length = strlen(name) + 1;
    ts_device_kernel *kernel = ts_allocate(1, sizeof *kernel + length, "a kernel", err);
    if (!kernel) return TS_NO_MEMORY;
    *kernel = (ts_device_kernel){.device = device, .next = program->kernels};
    memcpy(kernel->name, name, length);
    const ts_status status = device->operations->find_kernel(program->module, kernel, err);
    if (status) return free(kernel), status;
    pthread_mutex_init(&kernel->lock, NULL);
    *out = program->kernels = kernel;
    return TS_OK;
}

static ts_status find(ts_device *device, const char *text, const char *name, ts_device_kernel **out,
                      ts_error *err)
{
    ts_device_program *program;
    const ts_status status = find_program(device, text, &program, err);
    return status ? status : find_kernel(device, program, name, out, err);
}

/* A driver takes memory for code and for threads' stacks, which the pool may be sitting on. */
static bool made_room(ts_device *device, ts_status status)
{
    if (status == TS_NO_MEMORY) ts_device_trim(device);
    return status == TS_NO_MEMORY;
}

ts_status ts_device_compile(ts_device *device, const char *text, const char *name,
                            ts_device_kernel **out, ts_error *err)
{
    *out = NULL;
    pthread_mutex_lock(&device->program_lock);
    ts_status status = find(device, text, name, out, err);
    if (made_room(device, status)) status = find(device, text, name, out, err);
    pthread_mutex_unlock(&device->program_lock);
    return status;
}

int64_t ts_device_kernel_largest_group(const ts_device_kernel *kernel)
{
    return kernel->largest_group;
}

ts_grid ts_grid_for(const ts_device_kernel *kernel, int64_t n)
{
    const int64_t group = kernel->largest_group < USUAL_GROUP ? kernel->largest_group : USUAL_GROUP;
    const int64_t groups = n > 0 ? (n - 1) / group + 1 : 1;
    return (ts_grid){{groups < MOST_USEFUL_GROUPS ? groups : MOST_USEFUL_GROUPS}, {group}};
}

/* But for HIP's own, the limits are the strictest back end's, so that what runs on one runs on all.
 */
static ts_status check_grid(const ts_device_kernel *kernel, ts_grid *grid, ts_error *err)
{
    double group = 1;
    for (int d = 0; d < 3; d++) {
        if (grid->groups[d] == 0) grid->groups[d] = 1;
        if (grid->group[d] == 0) grid->group[d] = 1;
        group *= (double)grid->group[d];
        if (grid->group[d] < 0 || grid->groups[d] < 0 ||
            grid->groups[d] > (d ? MOST_OUTER_GROUPS : INT32_MAX))
            return TS_FAIL(err, TS_INVALID, "%s cannot run %" PRId64 " groups along axis %d",
                           kernel->device->facts.name, grid->groups[d], d + 1);
    }
    if (group > (double)kernel->largest_group)
        return TS_FAIL(err, TS_INVALID,
                       "a group of %.0f is too large for this kernel on %s, which takes %" PRId64,
                       group, kernel->device->facts.name, kernel->largest_group);
    if (kernel->device->facts.backend == TS_HIP && grid->groups[0] * grid->group[0] > TS_MOST_ITEMS)
        return TS_FAIL(
            err, TS_INVALID,
            "%s cannot run 2^32 work items at once; work on a part of the array at a time",
            kernel->device->facts.name);
    return TS_OK;
}

ts_status ts_device_launch(ts_stream *stream, ts_device_kernel *kernel, ts_grid grid, int count,
                           const ts_argument *arguments, ts_error *err)
{
    if (kernel->device != stream->device)
        return TS_FAIL(err, TS_INVALID, "a kernel of %s cannot run on %s",
                       kernel->device->facts.name, stream->device->facts.name);
    if (count > TS_MOST_KERNEL_ARGUMENTS)
        return TS_FAIL(err, TS_INVALID, "a kernel takes %d arguments at most",
                       TS_MOST_KERNEL_ARGUMENTS);
    ts_status status = check_grid(kernel, &grid, err);
    for (int i = 0; i < count && !status; i++) {
        const ts_place start = {(ts_buffer *)arguments[i].buffer, 0};
        if (start.buffer) status = ts_stream_use(stream, start, 0, false, err);
    }
    if (status) return status;
    const ts_operations *operations = stream->device->operations;
    status = operations->launch(stream, kernel, &grid, count, arguments, err);
    if (made_room(stream->device, status))
        status = operations->launch(stream, kernel, &grid, count, arguments, err);
    return ts_queued(stream, status);
}
