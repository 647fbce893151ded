/* What the files of the CUDA and HIP back end share. */
#ifndef TS_DEVICE_GPU_H
#define TS_DEVICE_GPU_H
#include "base/bytes.h"
#include "device/backend.h"

/* Makes a device this thread's current one. A library or MPI may change that at any time, so each
 * operation starts with this. */
ts_status ts_gpu_enter(const ts_device *device, ts_error *err);

/* Once the GPUs are listed: why CUDA 13's libraries cannot serve them, or NULL. */
extern const char *ts_why_cuda_12;

/* Releases what a stream holds of the libraries. */
void ts_gpu_close_libraries(ts_stream *stream);

typedef struct ts_gpu_target {
    ts_backend backend;
    const char *architecture; /* "sm_90" or "gfx90a"; NULL for HIP's current device */
    bool fused;
} ts_gpu_target;

/* Needs no device. The text is whole, with its prelude. */
ts_status ts_gpu_compile(ts_gpu_target target, const char *text, ts_bytes *code, ts_error *err);
ts_status ts_gpu_compiler_version(ts_backend backend, int *version, ts_error *err);
#endif
