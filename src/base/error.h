#ifndef TS_ERROR_H
#define TS_ERROR_H
#include <stdint.h>

typedef enum ts_status {
    TS_OK = 0,
    TS_INVALID, /* the caller's input */
    TS_NO_MEMORY,
    TS_NOT_POSITIVE_DEFINITE,
    TS_IO,
    TS_INTERRUPTED,
    TS_DEVICE_FAILED
} ts_status;

typedef struct ts_error {
    char message[768];
    int64_t index; /* with TS_NOT_POSITIVE_DEFINITE, the row that failed, from 0 */
} ts_error;

void ts_error_format(ts_error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Writes the message and yields the status. A macro, so that analysers see the value. */
#define TS_FAIL(err, status, ...) (ts_error_format(err, __VA_ARGS__), (status))
#endif
