/* Which devices there are, and which of them this process works on. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "device/backend.h"

const char *const ts_backend_names[TS_BACKENDS] = {"cuda", "hip", "opencl"};

enum { CPU = -1, AUTO = -2, EVERY = -1 };

typedef struct request {
    int backend, ordinal;
} request;

typedef struct family {
    ts_device *devices;
    int count;
    ts_error absence;
} family;

typedef struct device_set {
    ts_device *items[TS_MOST_DEVICES];
    int count;
} device_set;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static family families[TS_BACKENDS];
static device_set opened, chosen;
static ts_device *_Atomic first_chosen;
static request choice = {CPU, EVERY};
static int local_rank = 0, local_ranks = 1;

static bool parse(const char *name, request *out)
{
    *out = (request){strcmp(name, "auto") == 0 ? AUTO : CPU, EVERY};
    if (out->backend == AUTO || strcmp(name, "cpu") == 0) return true;
    for (out->backend = 0; out->backend < TS_BACKENDS; out->backend++) {
        const size_t length = strlen(ts_backend_names[out->backend]);
        if (strncmp(name, ts_backend_names[out->backend], length) != 0) continue;
        if (name[length] != ':') return !name[length];
        const char *number = name + length + 1;
        const size_t digits = strspn(number, "0123456789");
        if (digits < 1 || digits > 6 || number[digits]) return false;
        out->ordinal = (int)strtol(number, NULL, 10);
        return true;
    }
    return false;
}

bool ts_is_device_name(const char *name)
{
    request ignored;
    return parse(name, &ignored);
}

static ts_status read_request(const char *name, request *out, ts_error *err)
{
    if (parse(name, out)) return TS_OK;
    return TS_FAIL(err, TS_INVALID,
                   "unknown device '%.60s'; the devices are cpu, auto, cuda, hip and opencl, the "
                   "last three with an optional number, as in cuda:1",
                   name);
}

static ts_status read_memory_cap(double *cap, ts_error *err)
{
    const char *text = getenv("TESSERA_DEVICE_MEMORY");
    *cap = INFINITY;
    if (!text || !*text) return TS_OK;
    static const char units[] = "KMGT";
    char *rest;
    *cap = strtod(text, &rest);
    rest += strspn(rest, " ");
    const char *unit = *rest ? strchr(units, *rest & ~0x20) : NULL;
    if (unit) *cap = ldexp(*cap, 10 * (int)(unit - units + 1)), rest++;
    if (*cap >= 1 && (!*rest || !strcasecmp(rest, "B") || (unit && !strcasecmp(rest, "iB"))))
        return TS_OK;
    return TS_FAIL(err, TS_INVALID,
                   "TESSERA_DEVICE_MEMORY must be a size such as 512M or 2G, not '%.60s'", text);
}

static const ts_operations *operations_of(ts_backend backend)
{
    return backend == TS_OPENCL ? &ts_opencl_operations : &ts_gpu_operations;
}

ts_status ts_backend_libraries(ts_backend backend, ts_error *err)
{
    return operations_of(backend)->routines->find_libraries(backend, err);
}

static family *family_of(ts_backend backend)
{
    family *f = &families[backend];
    if (f->devices) return f;
    const ts_operations *operations = operations_of(backend);
    ts_error_format(&f->absence, "out of memory");
    if (!(f->devices = calloc(TS_MOST_DEVICES, sizeof *f->devices))) return f;
    if (operations->list(backend, f->devices, &f->count, &f->absence)) f->count = 0;
    for (int i = 0; i < f->count; i++) {
        ts_device *device = &f->devices[i];
        snprintf(device->facts.name, sizeof device->facts.name, "%.6s:%d",
                 ts_backend_names[backend], i % TS_MOST_DEVICES);
        device->facts.backend = backend;
        device->operations = operations;
        device->ordinal = i;
        device->whole_memory = device->facts.memory;
        pthread_mutex_init(&device->memory_lock, NULL);
        pthread_mutex_init(&device->stream_lock, NULL);
        pthread_mutex_init(&device->program_lock, NULL);
    }
    return f;
}

int ts_backend_devices(ts_backend backend, const ts_device_facts *out[TS_MOST_DEVICES],
                       ts_error *err)
{
    pthread_mutex_lock(&lock);
    const family *f = family_of(backend);
    pthread_mutex_unlock(&lock);
    for (int i = 0; i < f->count; i++) out[i] = &f->devices[i].facts;
    if (!f->count) *err = f->absence;
    return f->count;
}

/* A share is no limit: a scheduler may show each rank a GPU of its own, under the same number. */
static ts_status set_memory(ts_device *device, int sharers, ts_error *err)
{
    double cap;
    const ts_status status = read_memory_cap(&cap, err);
    if (status) return status;
    if (getenv("SLURM_GPUS_PER_TASK")) sharers = 1;
    ts_device_facts *facts = &device->facts;
    facts->memory = (uint64_t)fmin(cap, (double)device->whole_memory / sharers);
    device->limit = (uint64_t)fmin(cap, (double)device->whole_memory);
    if (facts->largest_buffer > device->limit) facts->largest_buffer = device->limit;
    return TS_OK;
}

static ts_status open_device(ts_device *device, int sharers, ts_error *err)
{
    if (device->main_stream) return TS_OK;
    if (opened.count == TS_MOST_DEVICES)
        return TS_FAIL(err, TS_INVALID, "a process can use %d devices at most", TS_MOST_DEVICES);
    device->facts.index = opened.count;
    ts_status status = set_memory(device, sharers, err);
    if (!status) status = device->operations->open(device, err);
    if (!status) status = ts_stream_new(device, &device->main_stream, err);
    if (!status) opened.items[opened.count++] = device;
    return status;
}

static int backend_with_a_gpu(void)
{
    for (int backend = 0; backend < TS_BACKENDS; backend++) {
        const family *f = family_of(backend);
        if (f->count && !f->devices[0].facts.is_cpu) return backend;
    }
    return CPU;
}

/* Ranks take the devices in turn, or devices the ranks where those are more. */
static ts_status resolve(request r, int most, device_set *out, ts_error *err)
{
    out->count = 0;
    if (r.backend == AUTO) r.backend = backend_with_a_gpu();
    if (r.backend == CPU) return TS_OK;
    const family *f = family_of(r.backend);
    const char *name = ts_backend_names[r.backend];
    if (!f->count)
        return TS_FAIL(err, TS_DEVICE_FAILED, "there is no %s device: %s", name,
                       f->absence.message);
    if (r.ordinal >= f->count)
        return TS_FAIL(err, TS_DEVICE_FAILED, "there is no device %s:%d: the last is %s:%d", name,
                       r.ordinal, name, f->count - 1);
    const int first = r.ordinal == EVERY ? local_rank % f->count : r.ordinal;
    const int step = r.ordinal == EVERY ? local_ranks : f->count;
    const int sharers = r.ordinal == EVERY ? (local_ranks - first - 1) / f->count + 1 : 1;
    for (int i = first; i < f->count && out->count < most; i += step) {
        const ts_status status = open_device(&f->devices[i], sharers, err);
        if (status) return status;
        out->items[out->count++] = &f->devices[i];
    }
    return TS_OK;
}

ts_status ts_device_find(const char *name, ts_device **out, ts_error *err)
{
    *out = NULL;
    request r;
    ts_status status = read_request(name, &r, err);
    if (status || r.backend == CPU) return status;
    device_set found;
    pthread_mutex_lock(&lock);
    status = resolve(r, 1, &found, err);
    pthread_mutex_unlock(&lock);
    if (!status && found.count) *out = found.items[0];
    return status;
}

static ts_status choose(request r, ts_error *err)
{
    device_set found;
    pthread_mutex_lock(&lock);
    const ts_status status = resolve(r, TS_MOST_DEVICES, &found, err);
    if (!status) {
        choice = r;
        chosen = found;
        first_chosen = found.count ? found.items[0] : NULL;
    }
    pthread_mutex_unlock(&lock);
    return status;
}

ts_status ts_device_select(const char *name, ts_error *err)
{
    request r;
    const ts_status status = read_request(name, &r, err);
    return status ? status : choose(r, err);
}

ts_status ts_device_share(int rank, int count, ts_error *err)
{
    if (rank < 0 || rank >= count)
        return TS_FAIL(err, TS_INVALID, "there is no rank %d among %d on a node", rank, count);
    local_rank = rank;
    local_ranks = count;
    return choose(choice, err);
}

ts_device *ts_default_device(void)
{
    return first_chosen;
}

static int copy_set(const device_set *set, ts_device *out[TS_MOST_DEVICES])
{
    pthread_mutex_lock(&lock);
    const int count = set->count;
    for (int i = 0; i < count; i++) out[i] = set->items[i];
    pthread_mutex_unlock(&lock);
    return count;
}

int ts_chosen_devices(ts_device *out[TS_MOST_DEVICES])
{
    return first_chosen ? copy_set(&chosen, out) : 0;
}

int ts_open_devices(ts_device *out[TS_MOST_DEVICES])
{
    return copy_set(&opened, out);
}

const ts_device_facts *ts_device_facts_of(const ts_device *device)
{
    return &device->facts;
}
