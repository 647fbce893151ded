/* The one interface to CUDA, HIP and OpenCL. Where a device is optional, NULL stands for the CPU.
 * Any thread may call these, but a stream takes work from one thread at a time. */
#ifndef TS_DEVICE_DEVICE_H
#define TS_DEVICE_DEVICE_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

typedef struct ts_device ts_device; /* lives as long as the process */
typedef struct ts_buffer ts_buffer;
typedef struct ts_stream ts_stream;
typedef struct ts_event ts_event;
typedef struct ts_device_kernel ts_device_kernel; /* lives as long as the process */

typedef enum ts_backend { TS_CUDA, TS_HIP, TS_OPENCL } ts_backend;
enum { TS_BACKENDS = TS_OPENCL + 1, TS_MOST_DEVICES = 16 };

typedef struct ts_device_facts {
    char name[16];   /* "opencl:1" */
    char model[128]; /* the vendor's name for it */
    ts_backend backend;
    int index;       /* below TS_MOST_DEVICES, and unique among the open devices */
    uint64_t memory; /* bytes to plan for: this rank's share, within TESSERA_DEVICE_MEMORY */
    uint64_t largest_buffer;
    int64_t units, largest_group, local_bytes;
    bool is_cpu, has_tensor_cores;
} ts_device_facts;

const ts_device_facts *ts_device_facts_of(const ts_device *device);

/* Opens "cuda", "hip:1" or "opencl:0". "cpu" gives NULL, and so does "auto" without a GPU. An
 * absent device is TS_DEVICE_FAILED, and the message says what is missing. */
ts_status ts_device_find(const char *name, ts_device **out, ts_error *err);

/* Whether a name has one of those forms. Opens nothing. */
bool ts_is_device_name(const char *name);

/* The devices that a back end has, none of which this opens. With none, `err` says why. */
int ts_backend_devices(ts_backend backend, const ts_device_facts *out[TS_MOST_DEVICES],
                       ts_error *err);
extern const char *const ts_backend_names[TS_BACKENDS];

/* Loads its compiler and libraries, or names the first that is missing. */
ts_status ts_backend_libraries(ts_backend backend, ts_error *err);

/* Tells which of a node's ranks this is, so that they divide its devices, or a device's memory.
 * Call it before the first choice. A device that is named by number is taken as named. */
ts_status ts_device_share(int local_rank, int local_count, ts_error *err);

/* Chooses where new arrays and tile work go, by any name above. At first that is the CPU. */
ts_status ts_device_select(const char *name, ts_error *err);

/* Where new arrays go: the first of the chosen devices. */
ts_device *ts_default_device(void);

/* What tile work and device = "all" spread over: all of this process's devices of the chosen
 * back end, or the one that was named. None on the CPU. */
int ts_chosen_devices(ts_device *out[TS_MOST_DEVICES]);

/* Memory. A freed buffer is kept for reuse, and may still have work queued on the main stream, but
 * on no other. A new one is ready for any stream. */
typedef struct ts_place {
    ts_buffer *buffer;
    int64_t offset; /* bytes */
} ts_place;

ts_status ts_buffer_new(ts_device *device, uint64_t bytes, ts_buffer **out, ts_error *err);
void ts_buffer_free(ts_buffer *buffer);          /* accepts NULL */
uint64_t ts_device_available(ts_device *device); /* counts what is kept for reuse */

/* Called, with no lock held, before ts_buffer_new fails for lack of memory. True if it freed any.
 */
void ts_device_when_short(bool (*make_way)(ts_device *device));

ts_device *ts_buffer_device(const ts_buffer *buffer);

/* The address that a GPU-aware MPI takes; NULL on OpenCL, which has none. */
void *ts_device_address(ts_place place);

/* Host memory that the device can reach while the host works on. It too is kept for reuse, so free
 * it only once its transfers are done. */
ts_status ts_pinned_new(ts_device *device, uint64_t bytes, void **out, ts_error *err);
void ts_pinned_free(ts_device *device, void *bytes); /* accepts NULL */

/* Streams run their work in order. */
ts_stream *ts_main_stream(ts_device *device);
ts_status ts_stream_new(ts_device *device, ts_stream **out, ts_error *err);
ts_status ts_urgent_stream_new(ts_device *device, ts_stream **out, ts_error *err); /* goes first */
void ts_stream_free(ts_stream *stream); /* waits for it first; accepts NULL */
ts_device *ts_stream_device(const ts_stream *stream);
ts_status ts_stream_wait(ts_stream *stream, ts_error *err);
ts_status ts_devices_wait(ts_error *err); /* for every stream of every open device */
void ts_devices_finish(void); /* the same before exit, which drivers at work do not survive */

/* An event marks the work queued so far, and starts it. */
ts_status ts_event_record(ts_stream *stream, ts_event **out, ts_error *err);
ts_status ts_event_test(ts_event *event, bool *done, ts_error *err);
ts_status ts_event_wait(ts_event *event, ts_error *err);
ts_status ts_stream_follow(ts_stream *stream, ts_event *event, ts_error *err); /* one back end's */
void ts_event_free(ts_event *event);                                           /* accepts NULL */

/* `runs` runs of `width` bytes, which start a pitch apart on each side. */
typedef struct ts_extent {
    int64_t width, runs, to_pitch, from_pitch;
} ts_extent;

static inline ts_extent ts_bytes_extent(int64_t bytes)
{
    return (ts_extent){bytes, 1, bytes, bytes};
}

/* These only queue: host memory must stay as it is until the stream has passed them. A copy may be
 * between two devices of one back end. */
ts_status ts_upload(ts_stream *stream, ts_place to, const void *from, ts_extent extent,
                    ts_error *err);
ts_status ts_download(ts_stream *stream, void *to, ts_place from, ts_extent extent, ts_error *err);
ts_status ts_device_copy(ts_stream *stream, ts_place to, ts_place from, ts_extent extent,
                         ts_error *err);
ts_status ts_device_zero(ts_stream *stream, ts_place to, int64_t bytes, ts_error *err);

/* A kernel in a text that follows kernels/device_prelude.h. A text is compiled once a process, and
 * found again by its hash. */
ts_status ts_device_compile(ts_device *device, const char *text, const char *name,
                            ts_device_kernel **out, ts_error *err);
int64_t ts_device_kernel_largest_group(const ts_device_kernel *kernel);

/* A buffer, which the kernel takes as a TS_GLOBAL pointer to its start (null for NULL); or a value.
 */
typedef struct ts_argument {
    const ts_buffer *buffer;
    const void *value;
    size_t bytes;
} ts_argument;
#define TS_BUFFER_ARGUMENT(b) ((ts_argument){.buffer = (b)})
#define TS_VALUE_ARGUMENT(v) ((ts_argument){.value = &(v), .bytes = sizeof(v)})

/* Zeros count as 1. The first dimension takes any number of groups, but under HIP only
 * TS_MOST_ITEMS work items; the others take 65,535 groups. */
#define TS_MOST_ITEMS INT64_C(0xffffffff)
typedef struct ts_grid {
    int64_t groups[3], group[3];
} ts_grid;

/* A grid for a kernel whose body is TS_FOR(i, n). */
ts_grid ts_grid_for(const ts_device_kernel *kernel, int64_t n);

enum { TS_MOST_KERNEL_ARGUMENTS = 512 };

ts_status ts_device_launch(ts_stream *stream, ts_device_kernel *kernel, ts_grid grid, int count,
                           const ts_argument *arguments, ts_error *err);
#endif
