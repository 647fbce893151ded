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
enum { TS_MOST_DEVICES = 16 };

typedef struct ts_device_facts {
    char name[16];   /* "opencl:1" */
    char model[128]; /* the vendor's name for it */
    ts_backend backend;
    int index;       /* below TS_MOST_DEVICES, and unique among the open devices */
    uint64_t memory; /* bytes, after TESSERA_DEVICE_MEMORY */
    uint64_t largest_buffer;
    int64_t units, largest_group, local_bytes;
    bool is_cpu, has_tensor_cores;
} ts_device_facts;

const ts_device_facts *ts_device_facts_of(const ts_device *device);

/* Opens "cuda", "hip:1" or "opencl:0"; "cpu" gives NULL. A failure says what is missing. */
ts_status ts_device_find(const char *name, ts_device **out, ts_error *err);

/* Chooses where new arrays and tile work go: any name above, or "auto". */
ts_status ts_device_select(const char *name, ts_error *err);

/* Where new arrays go: the first of the chosen devices. */
ts_device *ts_default_device(void);

/* What tile work and device = "all" spread over: all of this process's devices of the chosen
 * back end, or the one that was named. None on the CPU. */
int ts_chosen_devices(ts_device *out[TS_MOST_DEVICES]);

/* Memory. A freed buffer is kept for reuse; work on it may be queued on the main stream only. */
typedef struct ts_place {
    ts_buffer *buffer;
    int64_t offset; /* bytes */
} ts_place;

ts_status ts_buffer_new(ts_device *device, uint64_t bytes, ts_buffer **out, ts_error *err);
void ts_buffer_free(ts_buffer *buffer);          /* accepts NULL */
uint64_t ts_device_available(ts_device *device); /* counts what is kept for reuse */

/* Host memory that the device can reach while the host works on. */
ts_status ts_pinned_new(ts_device *device, uint64_t bytes, void **out, ts_error *err);
void ts_pinned_free(ts_device *device, void *bytes); /* accepts NULL */

/* Streams run their work in order. */
ts_stream *ts_main_stream(ts_device *device);
ts_status ts_stream_new(ts_device *device, ts_stream **out, ts_error *err);
void ts_stream_free(ts_stream *stream); /* waits for it first; accepts NULL */
ts_device *ts_stream_device(const ts_stream *stream);
ts_status ts_stream_wait(ts_stream *stream, ts_error *err);
ts_status ts_devices_wait(ts_error *err); /* for every stream of every open device */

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

/* A buffer, which the kernel takes as a TS_GLOBAL pointer to its start; or else a value. */
typedef struct ts_argument {
    const ts_buffer *buffer;
    const void *value;
    size_t bytes;
} ts_argument;
#define TS_BUFFER_ARGUMENT(b) ((ts_argument){.buffer = (b)})
#define TS_VALUE_ARGUMENT(v) ((ts_argument){.value = &(v), .bytes = sizeof(v)})

/* Zeros count as 1. Any number of groups fits the first dimension; the others take 65,535. */
typedef struct ts_grid {
    int64_t groups[3], group[3];
} ts_grid;

ts_status ts_device_launch(ts_stream *stream, ts_device_kernel *kernel, ts_grid grid, int count,
                           const ts_argument *arguments, ts_error *err);
#endif
