#ifndef TS_DEVICE_FFT_H
#define TS_DEVICE_FFT_H
#include "base/dtype.h"
#include "device/device.h"

/* Fourier transforms along the middle axis of a contiguous inner by length by outer array. */
typedef struct ts_device_transform {
    ts_dtype dtype; /* c128 or c64 */
    bool inverse;   /* the exponent's sign is +; nothing is scaled */
    int64_t inner, length, outer;
    ts_place data; /* overwritten */
} ts_device_transform;

ts_status ts_device_fft(ts_stream *stream, const ts_device_transform *transform, ts_error *err);
#endif
