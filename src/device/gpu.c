/* The back end for CUDA's driver and for HIP. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/entries.h"
#include "device/gpu.h"
#include "device/gpu_api.h"
#include "device/symbols.h"

enum { LIBRARY_RESERVE = 512 << 20 }; /* for handles, workspaces and code */

static struct driver {
    TS_GPU_DRIVER_FUNCTIONS(TS_GPU_MEMBER)
} drivers[2];

static const struct constants {
    TS_GPU_DRIVER_CONSTANTS(TS_GPU_FIELD)
} constants[2] = TS_GPU_VALUES(TS_GPU_DRIVER_CONSTANTS);

static ts_vendor_library libraries[2] = {
    {.what = "NVIDIA's driver",
     .files = {"libcuda.so.1"},
     .functions = &drivers[TS_CUDA],
     .names = (const char *const[]){TS_GPU_DRIVER_FUNCTIONS(TS_CUDA_NAME) NULL}},
    {.what = "HIP, of ROCm,",
     .files = {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"},
     TS_HIP_LIBRARY(TS_GPU_DRIVER_FUNCTIONS, drivers)}};

static struct gpu {
    int id, major, minor;
    const ts_device *open;
} gpus[2][TS_MOST_DEVICES];

const char *ts_why_cuda_12;

static const struct driver *driver_of(const ts_device *device)
{
    return &drivers[device->facts.backend];
}

static const struct constants *constants_of(const ts_device *device)
{
    return &constants[device->facts.backend];
}

static struct gpu *gpu_of(const ts_device *device)
{
    return &gpus[device->facts.backend][device->ordinal];
}

static const char *message_of(const struct driver *driver, gpu_result code)
{
    const char *message = driver->message ? driver->message(code) : NULL;
    if (driver->write_message) driver->write_message(code, &message);
    return message ? message : "unknown error";
}

static ts_status check(const ts_device *device, gpu_result code, const char *doing, ts_error *err)
{
    if (code == 0) return TS_OK;
    if (code == constants_of(device)->out_of_memory)
        return TS_FAIL(err, TS_NO_MEMORY, "out of memory on %s, while %s", device->facts.name,
                       doing);
    return TS_FAIL(err, TS_DEVICE_FAILED, "%s failed while %s: %s (error %d)", device->facts.name,
                   doing, message_of(driver_of(device), code), code);
}

static gpu_result enter(const ts_device *device)
{
    const struct driver *driver = driver_of(device);
    return driver->set_context ? driver->set_context(device->context)
                               : driver->set_device(device->ordinal);
}

/* Calls the driver with the device current, and yields the first failure. */
#define ON(device, call) (enter(device) ?: driver_of(device)->call)

ts_status ts_gpu_enter(const ts_device *device, ts_error *err)
{
    return check(device, enter(device), "becoming current", err);
}

static gpu_result describe(ts_backend backend, int ordinal, ts_device_facts *facts)
{
    const struct driver *driver = &drivers[backend];
    const struct constants *k = &constants[backend];
    struct gpu *gpu = &gpus[backend][ordinal];
    const int asked[] = {k->units, k->largest_group, k->local_bytes, k->major, k->minor};
    int answers[5] = {0};
    size_t memory = 0;
    gpu_result code = driver->get(&gpu->id, ordinal);
    if (!code) code = driver->total_memory(&memory, gpu->id);
    for (int i = 0; i < 5 && !code; i++) code = driver->attribute(&answers[i], asked[i], gpu->id);
    gpu->major = answers[3], gpu->minor = answers[4];
    *facts = (ts_device_facts){.memory = memory,
                               .largest_buffer = memory,
                               .units = answers[0],
                               .largest_group = answers[1],
                               .local_bytes = answers[2],
                               .has_tensor_cores =
                                   backend == TS_CUDA ? gpu->major >= 7 : gpu->major != 10};
    return code ? code : driver->name(facts->model, sizeof facts->model - 1, gpu->id);
}

/* A machine may have both toolkits, and the newer fails late and obscurely where it does not fit.
 */
static ts_status choose_toolkit(int count, ts_error *err)
{
    int version = 0;
    drivers[TS_CUDA].version(&version);
    if (version < 12000)
        return TS_FAIL(err, TS_DEVICE_FAILED,
                       "NVIDIA's driver is too old: it is for CUDA %d.%d, and 12 is needed",
                       version / 1000, version % 1000 / 10);
    if (version < 13000) ts_why_cuda_12 = ", and NVIDIA's driver is too old for CUDA 13";
    for (const struct gpu *gpu = gpus[TS_CUDA]; gpu < gpus[TS_CUDA] + count; gpu++)
        if (10 * gpu->major + gpu->minor < 75)
            ts_why_cuda_12 = ", and the GPU is too old for CUDA 13";
    return TS_OK;
}

static ts_status list(ts_backend backend, ts_device *devices, int *count, ts_error *err)
{
    const struct driver *driver = &drivers[backend];
    const ts_status status = ts_vendor_load(&libraries[backend], err);
    if (status) return status;
    gpu_result code = driver->init(0);
    if (!code) code = driver->count(count);
    if (*count > TS_MOST_DEVICES) *count = TS_MOST_DEVICES;
    for (int i = 0; i < *count && !code; i++) code = describe(backend, i, &devices[i].facts);
    if (!code && *count) return backend == TS_CUDA ? choose_toolkit(*count, err) : TS_OK;
    return TS_FAIL(err, TS_DEVICE_FAILED, "%s finds no GPU%s%s",
                   backend == TS_CUDA ? "NVIDIA's driver" : "HIP", code ? ": " : "",
                   code ? message_of(driver, code) : "");
}

/* Where this fails, copies between the two still work, by way of the host. */
static void reach(const ts_device *device, const ts_device *peer)
{
    const struct driver *driver = driver_of(device);
    int possible = 0;
    if (ON(device, reaches(&possible, gpu_of(device)->id, gpu_of(peer)->id)) || !possible) return;
    if (driver->reach_context)
        driver->reach_context(peer->context, 0);
    else
        driver->reach_device(peer->ordinal, 0);
}

/* The primary context is the one that the vendor's libraries and MPI use. */
static ts_status open_device(ts_device *device, ts_error *err)
{
    const struct driver *driver = driver_of(device);
    struct gpu *gpu = gpu_of(device);
    if (gpu->open) return TS_OK;
    int version;
    ts_status status = ts_gpu_compiler_version(device->facts.backend, &version, err);
    if (!status && driver->retain_context)
        status = check(device, driver->retain_context(&device->context, gpu->id), "starting", err);
    if (status) return status;
    for (int i = 0; i < TS_MOST_DEVICES; i++) {
        const ts_device *peer = gpus[device->facts.backend][i].open;
        if (peer) reach(device, peer), reach(peer, device);
    }
    gpu->open = device;
    return TS_OK;
}

static uint64_t free_memory(ts_device *device)
{
    size_t unused = 0, total = 0;
    if (ON(device, memory(&unused, &total))) return 0;
    const size_t reserve = total / 8 < LIBRARY_RESERVE ? total / 8 : LIBRARY_RESERVE;
    return unused > reserve ? unused - reserve : 0;
}

/* Under HIP, a running kernel sees the host's writes only to pinned memory that is mapped. */
static ts_status allocate(ts_buffer *buffer, bool pinned, ts_error *err)
{
    const ts_device *device = buffer->device;
    const struct constants *k = constants_of(device);
    const gpu_result code =
        pinned ? ON(device, pin(&buffer->host, buffer->bytes, k->portable | k->mapped))
               : ON(device, allocate(&buffer->handle, buffer->bytes));
    return check(device, code, pinned ? "pinning the host's" : "allocating", err);
}

static void release(ts_buffer *buffer)
{
    (void)(buffer->host ? ON(buffer->device, unpin(buffer->host))
                        : ON(buffer->device, release(buffer->handle)));
}

static ts_status stream_new(ts_stream *stream, ts_error *err)
{
    const ts_device *device = stream->device;
    int least, greatest = 0;
    gpu_result code = stream->urgent ? ON(device, priorities(&least, &greatest)) : 0;
    if (!code)
        code =
            ON(device, stream_new(&stream->handle, constants_of(device)->non_blocking, greatest));
    return check(device, code, "making a stream", err);
}

static void stream_free(ts_stream *stream)
{
    if (enter(stream->device)) return;
    ts_gpu_close_libraries(stream);
    driver_of(stream->device)->stream_free(stream->handle);
}

static ts_status stream_wait(ts_stream *stream, ts_error *err)
{
    const ts_device *device = stream->device;
    return check(device, ON(device, stream_wait(stream->handle)), "running its work", err);
}

static ts_status record(ts_stream *stream, ts_event *event, ts_error *err)
{
    const ts_device *device = stream->device;
    gpu_result code = ON(device, event_new(&event->handle, constants_of(device)->untimed));
    if (!code && (code = driver_of(device)->record(event->handle, stream->handle)))
        driver_of(device)->event_free(event->handle);
    return check(device, code, "marking a stream", err);
}

static ts_status test(ts_event *event, bool *done, ts_error *err)
{
    const ts_device *device = event->device;
    const gpu_result code = ON(device, test(event->handle));
    *done = code == 0;
    return check(device, code == constants_of(device)->not_ready ? 0 : code, "running its work",
                 err);
}

static ts_status wait_for(ts_event *event, ts_error *err)
{
    return check(event->device, ON(event->device, wait(event->handle)), "running its work", err);
}

static ts_status follow(ts_stream *stream, ts_event *event, ts_error *err)
{
    const ts_device *device = stream->device;
    return check(device, ON(device, follow(stream->handle, event->handle, 0)),
                 "ordering its streams", err);
}

static void event_free(ts_event *event)
{
    (void)ON(event->device, event_free(event->handle));
}

static char *address_of(ts_end end)
{
    return (end.host ? end.host : (char *)end.buffer->handle) + end.offset;
}

static ts_cuda_end cuda_end(ts_end end, int64_t pitch)
{
    const struct constants *k = &constants[TS_CUDA];
    if (end.host)
        return (ts_cuda_end){.memory = k->from_host, .host = address_of(end), .pitch = pitch};
    return (ts_cuda_end){.memory = k->by_address, .address = address_of(end), .pitch = pitch};
}

/* The host and every device share one space of addresses, so these tell the direction. */
static gpu_result queue_copy(ts_stream *stream, ts_end to, ts_end from, ts_extent e)
{
    const struct driver *driver = driver_of(stream->device);
    const gpu_direction direction = constants_of(stream->device)->by_address;
    void *target = address_of(to), *source = address_of(from), *queue = stream->handle;
    if (e.runs == 1)
        return driver->copy ? driver->copy(target, source, e.width, queue)
                            : driver->directed_copy(target, source, e.width, direction, queue);
    if (driver->directed_runs)
        return driver->directed_runs(target, e.to_pitch, source, e.from_pitch, e.width, e.runs,
                                     direction, queue);
    const gpu_runs runs = {cuda_end(from, e.from_pitch), cuda_end(to, e.to_pitch), e.width, e.runs};
    return driver->copy_runs(&runs, queue);
}

static ts_status copy(ts_stream *stream, ts_end to, ts_end from, ts_extent extent, ts_error *err)
{
    const ts_device *device = stream->device;
    return check(device, enter(device) ?: queue_copy(stream, to, from, extent), "copying", err);
}

static ts_status zero(ts_stream *stream, ts_place to, int64_t bytes, ts_error *err)
{
    const ts_device *device = stream->device;
    return check(device, ON(device, fill(ts_device_address(to), 0, bytes, stream->handle)),
                 "clearing memory", err);
}

static ts_status load(ts_device *device, ts_bytes code, void **module, ts_error *err)
{
    const gpu_result result = ON(device, load(module, code.data));
    return check(device, result, "loading a kernel", err);
}

static ts_status build(ts_device *device, const char *text, bool fused, void **module,
                       ts_error *err)
{
    const ts_device_facts *facts = &device->facts;
    char architecture[32];
    snprintf(architecture, sizeof architecture, "sm_%d%d", gpu_of(device)->major,
             gpu_of(device)->minor);
    const ts_gpu_target target = {facts->backend, facts->backend == TS_CUDA ? architecture : NULL,
                                  fused};
    int version;
    ts_status status = ts_gpu_compiler_version(facts->backend, &version, err);
    if (status || (status = ts_gpu_enter(device, err))) return status;
    const uint64_t kind = XXH3_64bits_withSeed(facts->model, strlen(facts->model),
                                               XXH3_64bits(architecture, strlen(architecture)));
    const ts_entry_name name = ts_entry_name_of(text, strlen(text), kind + fused, version);
    ts_bytes code = {0};
    if (!ts_cache_fetch(&name, &code) || load(device, code, module, err)) {
        free(code.data);
        status = ts_gpu_compile(target, text, &code, err);
        if (!status) status = load(device, code, module, err);
        if (!status) ts_cache_store(&name, code);
    }
    /* HIP may go on reading a module's image. */
    if (status || facts->backend == TS_CUDA) free(code.data);
    return status; /* NOLINT(clang-analyzer-unix.Malloc) */
}

static ts_status find_kernel(void *module, ts_device_kernel *kernel, ts_error *err)
{
    const ts_device *device = kernel->device;
    int group = 0;
    gpu_result code = ON(device, find(&kernel->handle, module, kernel->name));
    if (!code)
        code = ON(device,
                  function_attribute(&group, constants_of(device)->kernel_group, kernel->handle));
    kernel->largest_group = group;
    return check(device, code, "looking for a kernel in its text", err);
}

static ts_status launch(ts_stream *stream, ts_device_kernel *kernel, const ts_grid *grid, int count,
                        const ts_argument *arguments, ts_error *err)
{
    static void *const nowhere = NULL;
    const void *values[TS_MOST_KERNEL_ARGUMENTS];
    for (int i = 0; i < count; i++) {
        const ts_argument *a = &arguments[i];
        values[i] = a->value ? a->value : a->buffer ? &a->buffer->handle : &nowhere;
    }
    const int64_t *groups = grid->groups, *group = grid->group;
    const gpu_result code =
        ON(stream->device, launch(kernel->handle, groups[0], groups[1], groups[2], group[0],
                                  group[1], group[2], 0, stream->handle, (void **)values, NULL));
    return check(stream->device, code, "launching a kernel", err);
}

const ts_operations ts_gpu_operations = {
    list,        open_device, free_memory, allocate, release,         stream_new, stream_free,
    stream_wait, record,      test,        wait_for, follow,          event_free, copy,
    zero,        build,       find_kernel, launch,   &ts_gpu_routines};
