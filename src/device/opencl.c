/* The OpenCL back end. It takes one platform's devices, which share a context, so that events and
 * copies can pass between them. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "device/backend.h"
#include "device/opencl_api.h"
#include "device/symbols.h"

enum { MOST_PLATFORMS = 16, LARGEST_GROUP = 1024 };

static struct {
    TS_OPENCL_FUNCTIONS(TS_CL_MEMBER)
} cl;

static ts_vendor_library library = {.what = "the OpenCL loader (Debian's ocl-icd-libopencl1)",
                                    .files = {"libOpenCL.so.1"},
                                    .names =
                                        (const char *const[]){TS_OPENCL_FUNCTIONS(TS_CL_NAME) NULL},
                                    .functions = &cl};

static struct {
    cl_platform_id id;
    cl_device_id devices[TS_MOST_DEVICES];
    cl_command_queue mapping[TS_MOST_DEVICES]; /* idle, so that pinning waits for no work */
    int count;
    cl_context context;
} platform;

static ts_status check(const ts_device *device, cl_int code, const char *doing, ts_error *err)
{
    if (code == 0) return TS_OK;
    if (code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY ||
        code == CL_INVALID_BUFFER_SIZE)
        return TS_FAIL(err, TS_NO_MEMORY, "out of memory on %s, while %s", device->facts.name,
                       doing);
    return TS_FAIL(err, TS_DEVICE_FAILED, "%s failed while %s: OpenCL error %d%s",
                   device->facts.name, doing, code,
                   code == CL_OUT_OF_RESOURCES ? " (out of resources)" : "");
}

/* For answers of any width: the bytes that the driver leaves stay zero. */
static uint64_t number(cl_device_id id, cl_uint what)
{
    union {
        uint64_t wide;
        uint32_t narrow;
    } answer = {0};
    size_t size = 0;
    cl.clGetDeviceInfo(id, what, sizeof answer, &answer, &size);
    return size == sizeof answer.narrow ? answer.narrow : answer.wide;
}

static void describe(cl_device_id id, bool is_cpu, ts_device *device)
{
    const uint64_t group = number(id, CL_DEVICE_MAX_WORK_GROUP_SIZE);
    device->handle = id;
    device->facts =
        (ts_device_facts){.memory = number(id, CL_DEVICE_GLOBAL_MEM_SIZE),
                          .largest_buffer = number(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
                          .units = (int64_t)number(id, CL_DEVICE_MAX_COMPUTE_UNITS),
                          .largest_group = group < LARGEST_GROUP ? (int64_t)group : LARGEST_GROUP,
                          .local_bytes = (int64_t)number(id, CL_DEVICE_LOCAL_MEM_SIZE),
                          .is_cpu = is_cpu};
    char model[1024] = "";
    cl.clGetDeviceInfo(id, CL_DEVICE_NAME, sizeof model, model, NULL);
    snprintf(device->facts.model, sizeof device->facts.model, "%.127s", model);
}

/* Returns how many there are, with or without f64. */
static int take_devices(cl_platform_id id, cl_ulong type, ts_device *devices)
{
    cl_device_id ids[TS_MOST_DEVICES];
    cl_uint count = 0;
    if (cl.clGetDeviceIDs(id, type, TS_MOST_DEVICES, ids, &count)) return 0;
    platform.id = id;
    for (cl_uint i = 0; i < count && i < TS_MOST_DEVICES; i++) {
        if (!number(ids[i], CL_DEVICE_DOUBLE_FP_CONFIG)) continue;
        describe(ids[i], type == CL_DEVICE_TYPE_CPU, &devices[platform.count]);
        platform.devices[platform.count++] = ids[i];
    }
    return (int)count;
}

static ts_status list(ts_backend backend, ts_device *devices, int *count, ts_error *err)
{
    (void)backend;
    const ts_status status = ts_vendor_load(&library, err);
    if (status) return status;
    cl_platform_id ids[MOST_PLATFORMS];
    cl_uint platforms = 0;
    if (cl.clGetPlatformIDs(MOST_PLATFORMS, ids, &platforms)) platforms = 0;
    const cl_ulong types[] = {CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ACCELERATOR, CL_DEVICE_TYPE_CPU};
    int seen = 0;
    for (int t = 0; t < 3; t++)
        for (cl_uint p = 0; p < platforms && p < MOST_PLATFORMS && !platform.count; p++)
            seen += take_devices(ids[p], types[t], devices);
    if ((*count = platform.count)) return TS_OK;
    return TS_FAIL(err, TS_DEVICE_FAILED, "%s",
                   seen
                       ? "none of OpenCL's devices has double precision"
                       : "no OpenCL driver has one (the GPU's vendor supplies the driver; Debian's "
                         "pocl-opencl-icd runs on the CPU)");
}

static ts_status open_device(ts_device *device, ts_error *err)
{
    const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (intptr_t)platform.id, 0};
    cl_int code = 0;
    if (!platform.context)
        platform.context =
            cl.clCreateContext(properties, platform.count, platform.devices, NULL, NULL, &code);
    device->context = platform.context;
    if (!code && !platform.mapping[device->ordinal])
        platform.mapping[device->ordinal] =
            cl.clCreateCommandQueue(device->context, device->handle, 0, &code);
    return check(device, code, "starting", err);
}

/* OpenCL does not tell what other processes hold. */
static uint64_t free_memory(ts_device *device)
{
    const double own = (double)device->whole_memory;
    return (uint64_t)(device->facts.is_cpu ? fmin(own, ts_memory_available()) : own);
}

static ts_status allocate(ts_buffer *buffer, bool pinned, ts_error *err)
{
    const ts_device *device = buffer->device;
    if (device->facts.is_cpu && ts_memory_require((double)buffer->bytes, "a buffer", err))
        return TS_NO_MEMORY;
    cl_int code;
    const cl_ulong flags = CL_MEM_READ_WRITE | (pinned ? CL_MEM_ALLOC_HOST_PTR : 0);
    buffer->handle = cl.clCreateBuffer(device->context, flags, buffer->bytes, NULL, &code);
    if (!code && pinned) {
        buffer->host = cl.clEnqueueMapBuffer(platform.mapping[device->ordinal], buffer->handle, 1,
                                             CL_MAP_READ | CL_MAP_WRITE, 0, buffer->bytes, 0, NULL,
                                             NULL, &code);
        if (code) cl.clReleaseMemObject(buffer->handle);
    }
    return check(device, code, "allocating", err);
}

static void release(ts_buffer *buffer)
{
    if (buffer->host) {
        cl_command_queue queue = platform.mapping[buffer->device->ordinal];
        cl.clEnqueueUnmapMemObject(queue, buffer->handle, buffer->host, 0, NULL, NULL);
        cl.clFinish(queue);
    }
    cl.clReleaseMemObject(buffer->handle);
}

static ts_status stream_new(ts_stream *stream, ts_error *err)
{
    const ts_device *device = stream->device;
    cl_int code;
    stream->handle = cl.clCreateCommandQueue(device->context, device->handle, 0, &code);
    return check(device, code, "making a stream", err);
}

static void stream_free(ts_stream *stream)
{
    cl.clReleaseCommandQueue(stream->handle);
}

static ts_status stream_wait(ts_stream *stream, ts_error *err)
{
    return check(stream->device, cl.clFinish(stream->handle), "running its work", err);
}

static ts_status record(ts_stream *stream, ts_event *event, ts_error *err)
{
    cl_int code = cl.clEnqueueMarkerWithWaitList(stream->handle, 0, NULL, &event->handle);
    if (!code && (code = cl.clFlush(stream->handle))) cl.clReleaseEvent(event->handle);
    return check(stream->device, code, "marking a stream", err);
}

static ts_status test(ts_event *event, bool *done, ts_error *err)
{
    cl_int state = 0;
    const cl_int code = cl.clGetEventInfo(event->handle, CL_EVENT_COMMAND_EXECUTION_STATUS,
                                          sizeof state, &state, NULL);
    *done = !code && state == CL_COMPLETE;
    return check(event->device, state < 0 ? state : code, "running its work", err);
}

static ts_status wait_for(ts_event *event, ts_error *err)
{
    return check(event->device, cl.clWaitForEvents(1, &event->handle), "running its work", err);
}

static ts_status follow(ts_stream *stream, ts_event *event, ts_error *err)
{
    const cl_int code = cl.clEnqueueBarrierWithWaitList(stream->handle, 1, &event->handle, NULL);
    return check(stream->device, code, "ordering its streams", err);
}

static void event_free(ts_event *event)
{
    cl.clReleaseEvent(event->handle);
}

static cl_int copy_run(cl_command_queue queue, ts_end to, ts_end from, size_t bytes)
{
    if (to.host)
        return cl.clEnqueueReadBuffer(queue, from.buffer->handle, 0, from.offset, bytes,
                                      to.host + to.offset, 0, NULL, NULL);
    if (from.host)
        return cl.clEnqueueWriteBuffer(queue, to.buffer->handle, 0, to.offset, bytes,
                                       from.host + from.offset, 0, NULL, NULL);
    return cl.clEnqueueCopyBuffer(queue, from.buffer->handle, to.buffer->handle, from.offset,
                                  to.offset, bytes, 0, NULL, NULL);
}

static cl_int copy_runs(cl_command_queue queue, ts_end to, ts_end from, ts_extent e)
{
    const size_t region[3] = {e.width, e.runs, 1};
    const size_t target[3] = {to.offset % e.to_pitch, to.offset / e.to_pitch, 0};
    const size_t source[3] = {from.offset % e.from_pitch, from.offset / e.from_pitch, 0};
    if (to.host)
        return cl.clEnqueueReadBufferRect(queue, from.buffer->handle, 0, source, target, region,
                                          e.from_pitch, 0, e.to_pitch, 0, to.host, 0, NULL, NULL);
    if (from.host)
        return cl.clEnqueueWriteBufferRect(queue, to.buffer->handle, 0, target, source, region,
                                           e.to_pitch, 0, e.from_pitch, 0, from.host, 0, NULL,
                                           NULL);
    return cl.clEnqueueCopyBufferRect(queue, from.buffer->handle, to.buffer->handle, source, target,
                                      region, e.from_pitch, 0, e.to_pitch, 0, 0, NULL, NULL);
}

static ts_status copy(ts_stream *stream, ts_end to, ts_end from, ts_extent extent, ts_error *err)
{
    const cl_int code = extent.runs == 1 ? copy_run(stream->handle, to, from, extent.width)
                                         : copy_runs(stream->handle, to, from, extent);
    return check(stream->device, code, "copying", err);
}

static ts_status zero(ts_stream *stream, ts_place to, int64_t bytes, ts_error *err)
{
    static const uint64_t pattern = 0;
    const size_t width = (to.offset | bytes) % sizeof pattern ? 1 : sizeof pattern;
    const cl_int code = cl.clEnqueueFillBuffer(stream->handle, to.buffer->handle, &pattern, width,
                                               to.offset, bytes, 0, NULL, NULL);
    return check(stream->device, code, "clearing memory", err);
}

static ts_status report_build(const ts_device *device, cl_program program, ts_error *err)
{
    size_t size = 0;
    cl.clGetProgramBuildInfo(program, device->handle, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = calloc(size + 1, 1);
    if (log)
        cl.clGetProgramBuildInfo(program, device->handle, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    ts_error_format(err, "a kernel does not compile for %s: %s", device->facts.name,
                    log ? log : "");
    free(log);
    return TS_DEVICE_FAILED;
}

static ts_status build(ts_device *device, const char *text, bool fused, void **module,
                       ts_error *err)
{
    const bool rounds =
        number(device->handle, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    char options[128];
    snprintf(options, sizeof options, "-cl-std=CL1.2 -w%s%s", fused ? " -DTS_MAY_FUSE" : "",
             rounds ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
    cl_int code;
    *module = cl.clCreateProgramWithSource(device->context, 1, &text, NULL, &code);
    if (!code) code = cl.clBuildProgram(*module, 1, &device->handle, options, NULL, NULL);
    const ts_status status = code == CL_BUILD_PROGRAM_FAILURE
                                 ? report_build(device, *module, err)
                                 : check(device, code, "compiling", err);
    if (status && *module) cl.clReleaseProgram(*module);
    return status;
}

static ts_status find_kernel(void *module, ts_device_kernel *kernel, ts_error *err)
{
    const ts_device *device = kernel->device;
    cl_int code;
    kernel->handle = cl.clCreateKernel(module, kernel->name, &code);
    if (code) return check(device, code, "looking for a kernel in its text", err);
    size_t group = 1;
    cl_ulong local = 0;
    cl.clGetKernelWorkGroupInfo(kernel->handle, device->handle, CL_KERNEL_WORK_GROUP_SIZE,
                                sizeof group, &group, NULL);
    cl.clGetKernelWorkGroupInfo(kernel->handle, device->handle, CL_KERNEL_LOCAL_MEM_SIZE,
                                sizeof local, &local, NULL);
    kernel->largest_group = group < LARGEST_GROUP ? (int64_t)group : LARGEST_GROUP;
    if (local <= (cl_ulong)device->facts.local_bytes) return TS_OK;
    cl.clReleaseKernel(kernel->handle);
    return TS_FAIL(err, TS_INVALID, "a group needs %s of local memory, but %s has %s",
                   ts_describe_size((double)local).text, device->facts.name,
                   ts_describe_size((double)device->facts.local_bytes).text);
}

static ts_status launch(ts_stream *stream, ts_device_kernel *kernel, const ts_grid *grid, int count,
                        const ts_argument *arguments, ts_error *err)
{
    size_t global[3], local[3];
    for (int d = 0; d < 3; d++) {
        local[d] = grid->group[d];
        global[d] = local[d] * grid->groups[d];
    }
    cl_int code = 0;
    pthread_mutex_lock(&kernel->lock);
    for (int i = 0; i < count && !code; i++) {
        const ts_argument *a = &arguments[i];
        cl_mem memory = a->buffer ? a->buffer->handle : NULL;
        code = a->value ? cl.clSetKernelArg(kernel->handle, i, a->bytes, a->value)
                        : cl.clSetKernelArg(kernel->handle, i, sizeof memory, &memory);
    }
    if (!code)
        code = cl.clEnqueueNDRangeKernel(stream->handle, kernel->handle, 3, NULL, global, local, 0,
                                         NULL, NULL);
    pthread_mutex_unlock(&kernel->lock);
    return check(stream->device, code, "launching a kernel", err);
}

const ts_operations ts_opencl_operations = {.list = list,
                                            .open = open_device,
                                            .free_memory = free_memory,
                                            .allocate = allocate,
                                            .release = release,
                                            .stream_new = stream_new,
                                            .stream_free = stream_free,
                                            .stream_wait = stream_wait,
                                            .record = record,
                                            .test = test,
                                            .wait = wait_for,
                                            .follow = follow,
                                            .event_free = event_free,
                                            .copy = copy,
                                            .zero = zero,
                                            .build = build,
                                            .find_kernel = find_kernel,
                                            .launch = launch,
                                            .routines = &ts_opencl_routines};
