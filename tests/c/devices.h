/* For tests that run on the devices of TESSERA_DEVICE, or else on OpenCL's. */
#ifndef TS_TEST_DEVICES_H
#define TS_TEST_DEVICES_H
#include <stdlib.h>
#include <string.h>

#include "check.h"
#include "device/device.h"

static ts_error err;
static ts_device *devices[TS_MOST_DEVICES];
static int device_count;
static ts_stream *stream; /* the first device's main one */

#define OK(call) check_that(!(call), err.message, __FILE__, __LINE__)
#define REFUSED(status, words, call) CHECK((call) == (status) && strstr(err.message, words))

/* Only the lack of OpenCL, where no device was asked for, is a skip. */
static inline void open_devices(void)
{
    setenv("POCL_DEVICES", "pthread pthread", 0);
    const char *name = getenv("TESSERA_DEVICE");
    const bool asked = name && *name && strcmp(name, "cpu") != 0;
    if (ts_device_select(asked ? name : "opencl", &err)) {
        printf("%s %s\n", asked ? "not ok" : "ok # SKIP", err.message);
        exit(asked);
    }
    device_count = ts_chosen_devices(devices);
    stream = ts_main_stream(devices[0]);
}

static inline ts_place uploaded(const void *bytes, int64_t count)
{
    ts_place place = {0};
    OK(ts_buffer_new(devices[0], count, &place.buffer, &err));
    OK(ts_upload(stream, place, bytes, ts_bytes_extent(count), &err));
    OK(ts_stream_wait(stream, &err));
    return place;
}

static inline void download(void *bytes, ts_place place, int64_t count)
{
    OK(ts_download(stream, bytes, place, ts_bytes_extent(count), &err));
    OK(ts_stream_wait(stream, &err));
}
#endif
