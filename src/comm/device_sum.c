#include "comm/device_sum.h"

#include <stdlib.h>
#include <string.h>

#include "comm/comm.h"
#include "comm/nccl_api.h"
#include "device/gpu.h"
#include "device/symbols.h"

#define TYPE(name, type) typedef type name;
#define CONSTANT(name, value) name = (value),
#define POINTER(result, name, ...)                                                                 \
    result (*name)(__VA_ARGS__); /* NOLINT(bugprone-macro-parentheses) */
#define NAME(result, name, ...) #name,
TS_NCCL_TYPES(TYPE)
enum { TS_NCCL_CONSTANTS(CONSTANT) };

static struct {
    TS_NCCL_FUNCTIONS(POINTER)
} nccl;
static const char *const names[] = {TS_NCCL_FUNCTIONS(NAME) NULL};

static ts_vendor_library libraries[] = {
    [TS_CUDA] =
        {"NCCL", {"libnccl.so.2"}, "NCCL_HOME", "/usr/local/cuda", names, .functions = &nccl},
    [TS_HIP] = {"RCCL", {"librccl.so.1"}, "ROCM_PATH", "/opt/rocm", names, .functions = &nccl}};

static bool tried;
static ts_device *joined;
static ncclComm_t communicator;

static bool on_all_ranks(bool here)
{
    int32_t all = here;
    ts_allreduce(&all, 1, TS_I32, TS_BY_MIN);
    return all;
}

static bool load(const ts_device *device)
{
    const char *setting = getenv("TESSERA_NCCL");
    const ts_backend backend = ts_device_facts_of(device)->backend;
    ts_error unused;
    return backend != TS_OPENCL && !(setting && strcmp(setting, "0") == 0) &&
           !ts_vendor_load(&libraries[backend], &unused) && !ts_gpu_enter(device, &unused);
}

/* The library refuses ranks that share a GPU, which then use MPI. */
static bool join(const ts_device *device)
{
    ncclUniqueId id = {0};
    if (!on_all_ranks(load(device))) return false;
    if (!on_all_ranks(ts_rank() > 0 || nccl.ncclGetUniqueId(&id) == ncclSuccess)) return false;
    ts_broadcast(&id, sizeof id, 0);
    return on_all_ranks(nccl.ncclCommInitRank(&communicator, ts_rank_count(), id, ts_rank()) ==
                        ncclSuccess);
}

bool ts_can_sum_on_device(ts_device *device)
{
    if (!tried && join(device)) joined = device;
    tried = true;
    return joined && on_all_ranks(device == joined);
}

ts_status ts_sum_on_device(ts_place values, int count, ts_error *err)
{
    ts_stream *stream = ts_main_stream(joined);
    void *address = ts_device_address(values);
    const ts_status status = ts_gpu_enter(joined, err);
    if (status) return status;
    const ncclResult_t code = nccl.ncclAllReduce(address, address, (size_t)count, ncclFloat64,
                                                 ncclSum, communicator, stream->handle);
    if (code == ncclSuccess) return ts_queued(stream, TS_OK);
    return TS_FAIL(err, TS_DEVICE_FAILED, "%s failed in a sum over the ranks: %s",
                   ts_device_facts_of(joined)->name, nccl.ncclGetErrorString(code));
}
