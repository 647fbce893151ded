/* What a back end supplies, and what this folder's files share. Arguments reach a back end checked,
 * and never empty. */
#ifndef TS_DEVICE_BACKEND_H
#define TS_DEVICE_BACKEND_H
#include <pthread.h>
#include <stdatomic.h>

#include "device/blas.h"
#include "device/device.h"
#include "device/fft.h"

typedef struct ts_operations ts_operations;
typedef struct ts_device_program ts_device_program;

struct ts_buffer {
    ts_device *device;
    void *handle;
    void *host; /* only for pinned memory */
    uint64_t bytes;
    uint64_t busy_until; /* the main stream's count when this was last freed */
};

typedef struct ts_buffer_list {
    ts_buffer **items; /* the oldest first */
    int count, room;
    uint64_t bytes;
} ts_buffer_list;

typedef struct ts_buffer_pool {
    ts_buffer_list kept;
    uint64_t used, peak;
} ts_buffer_pool;

enum { TS_PROGRAM_BUCKETS = 256 };

struct ts_device {
    ts_device_facts facts;
    const ts_operations *operations;
    int ordinal;
    void *handle, *context;
    uint64_t whole_memory, limit; /* what it has, and what a process may take */
    ts_stream *main_stream;       /* NULL until the device is open */
    pthread_mutex_t memory_lock, stream_lock, program_lock;
    ts_buffer_pool pool, pinned_pool;
    ts_buffer_list pinned;
    ts_stream *streams;
    ts_device_program *programs[TS_PROGRAM_BUCKETS];
};

struct ts_stream {
    ts_device *device;
    void *handle;
    void *libraries; /* the back end's */
    bool urgent;
    ts_stream *next;
    _Atomic uint64_t queued, finished;  /* counts of operations */
    uint64_t followed[TS_MOST_DEVICES]; /* how much of each main stream precedes new work here */
};

struct ts_event {
    ts_device *device;
    void *handle;
};

struct ts_device_kernel {
    ts_device *device;
    void *handle;
    int64_t largest_group;
    pthread_mutex_t lock; /* for a back end whose kernels hold their arguments */
    ts_device_kernel *next;
    char name[];
};

/* One end of a copy: host memory if there is no buffer. */
typedef struct ts_end {
    ts_buffer *buffer;
    char *host;
    int64_t offset;
} ts_end;

struct ts_operations {
    /* Fills in each device's facts but the name, back end and index. Finding none is a failure. */
    ts_status (*list)(ts_backend backend, ts_device *devices, int *count, ts_error *err);
    ts_status (*open)(ts_device *device, ts_error *err);
    uint64_t (*free_memory)(ts_device *device);

    ts_status (*allocate)(ts_buffer *buffer, bool pinned, ts_error *err);
    void (*release)(ts_buffer *buffer);

    ts_status (*stream_new)(ts_stream *stream, ts_error *err);
    void (*stream_free)(ts_stream *stream);
    ts_status (*stream_wait)(ts_stream *stream, ts_error *err);
    ts_status (*record)(ts_stream *stream, ts_event *event, ts_error *err);
    ts_status (*test)(ts_event *event, bool *done, ts_error *err);
    ts_status (*wait)(ts_event *event, ts_error *err);
    ts_status (*follow)(ts_stream *stream, ts_event *event, ts_error *err);
    void (*event_free)(ts_event *event);

    /* May refuse several runs, which then come one by one. */
    ts_status (*copy)(ts_stream *stream, ts_end to, ts_end from, ts_extent extent, ts_error *err);
    ts_status (*zero)(ts_stream *stream, ts_place to, int64_t bytes, ts_error *err);

    ts_status (*build)(ts_device *device, const char *text, bool fused, void **module,
                       ts_error *err);
    ts_status (*find_kernel)(void *module, ts_device_kernel *kernel, ts_error *err);
    ts_status (*launch)(ts_stream *stream, ts_device_kernel *kernel, const ts_grid *grid, int count,
                        const ts_argument *arguments, ts_error *err);

    const struct ts_routines *routines;
};

/* A back end's libraries, or else our own kernels. */
typedef struct ts_routines {
    ts_status (*gemm)(ts_stream *stream, const ts_device_product *p, int64_t count,
                      const ts_device_operands *places, ts_error *err);
    ts_status (*syrk)(ts_stream *stream, const ts_device_rank_update *u, ts_error *err);
    ts_status (*triangular)(ts_stream *stream, const ts_device_triangular *t, bool solves,
                            ts_error *err);
    ts_status (*potrf)(ts_stream *stream, ts_dtype dtype, int64_t n, ts_device_matrix a,
                       ts_place info, ts_error *err);
    ts_status (*fft)(ts_stream *stream, const ts_device_transform *t, ts_error *err);
    ts_status (*find_libraries)(ts_backend backend, ts_error *err);
} ts_routines;

extern const ts_operations ts_opencl_operations, ts_gpu_operations;
extern const ts_routines ts_opencl_routines, ts_gpu_routines;

int ts_open_devices(ts_device *out[TS_MOST_DEVICES]);

/* Precedes each operation on a buffer: checks that `bytes` lie at the place, on the stream's device
 * unless `anywhere`, and makes the stream follow what the buffer's last owner queued. */
ts_status ts_stream_use(ts_stream *stream, ts_place place, double bytes, bool anywhere,
                        ts_error *err);

/* Follows each operation, and passes on its status. */
static inline ts_status ts_queued(ts_stream *stream, ts_status status)
{
    stream->queued++;
    return status;
}

/* Gives the driver back what is kept for reuse. */
void ts_device_trim(ts_device *device);
#endif
