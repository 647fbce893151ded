/* Events gather in one buffer. Each batch is written with the closing brackets after it, and the
 * next overwrites those, so the file is whole JSON however the process ends. */
#include "cli/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <omp.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/trace.h"

enum { BATCH_BYTES = 1 << 16, EVENT_BYTES = 256, FIRST_TRACK = 10000 };

static const double SECONDS_BETWEEN_WRITES = 0.5;
static const char OPENING[] = "{\"traceEvents\":[\n{\"name\":\"process_name\",\"ph\":\"M\","
                              "\"pid\":1,\"tid\":1,\"args\":{\"name\":\"tessera\"}}";
static const char CLOSING[] = "\n]}\n";

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    const char *path;
    pid_t owner; /* a forked child leaves the file alone */
    int descriptor, failure;
    bool rewinds; /* a pipe cannot, and gets the brackets once */
    off_t closing_at;
    double origin, due;
    size_t used;
    char batch[BATCH_BYTES + 2 * EVENT_BYTES + sizeof CLOSING];
} trace;

static bool write_all(const char *bytes, size_t count)
{
    while (count > 0) {
        const ssize_t written = write(trace.descriptor, bytes, count);
        if (written < 0 && errno == EINTR) continue;
        if (written < 0) return false;
        bytes += written;
        count -= (size_t)written;
    }
    return true;
}

/* A disk that fills leaves the file as it was after the batch before. */
static void write_batch(bool last)
{
    const size_t events = trace.used, closing = trace.rewinds || last ? strlen(CLOSING) : 0;
    trace.used = 0;
    if (trace.failure || getpid() != trace.owner) return;
    memcpy(trace.batch + events, CLOSING, sizeof CLOSING);
    if (write_all(trace.batch, events + closing))
        trace.closing_at += (off_t)events;
    else
        trace.failure = errno;
    if (!trace.rewinds) return;
    lseek(trace.descriptor, trace.closing_at, SEEK_SET);
    if (trace.failure && !ftruncate(trace.descriptor, trace.closing_at))
        write_all(CLOSING, closing);
}

/* Holds the lock. A device's stream is shown as a thread, which is named before its first event. */
static void name_track(const ts_track *track)
{
    static uint64_t named;
    if (!track || (named >> track->number & 1)) return;
    named |= (uint64_t)1 << track->number;
    trace.used += (size_t)snprintf(trace.batch + trace.used, EVENT_BYTES,
                                   ",\n{\"name\":\"thread_name\",\"ph\":\"M\",\"pid\":1,\"tid\":%d,"
                                   "\"args\":{\"name\":\"%s %s\"}}",
                                   FIRST_TRACK + track->number, track->device, track->stream);
}

/* Times are in microseconds. Kinds are the core's own words, which need no escapes. */
static void record(const char *kind, double started)
{
    const double now = ts_seconds();
    const long long begin = (long long)(1e9 * (started - trace.origin));
    const long long length = (long long)(1e9 * (now - trace.origin)) - begin;
    const int thread =
        ts_tracing_on ? FIRST_TRACK + ts_tracing_on->number : omp_get_thread_num() + 1;
    char event[EVENT_BYTES];
    const int size =
        snprintf(event, sizeof event,
                 ",\n{\"name\":\"%.64s\",\"ph\":\"X\",\"pid\":1,\"tid\":%d,"
                 "\"ts\":%lld.%03lld,\"dur\":%lld.%03lld}",
                 kind, thread, begin / 1000, begin % 1000, length / 1000, length % 1000);
    pthread_mutex_lock(&lock);
    name_track(ts_tracing_on);
    memcpy(trace.batch + trace.used, event, (size_t)size);
    trace.used += (size_t)size;
    if (trace.used >= BATCH_BYTES || now >= trace.due) {
        write_batch(false);
        trace.due = now + SECONDS_BETWEEN_WRITES;
    }
    pthread_mutex_unlock(&lock);
}

static void finish(void)
{
    write_batch(true);
    if (trace.failure && getpid() == trace.owner)
        fprintf(stderr, "tessera: the trace in '%s' ends early: %s\n", trace.path,
                strerror(trace.failure));
}

/* With its value forgotten, the option would take the script's name. */
static bool is_other_file(const char *path)
{
    struct stat file;
    const char *suffix = strrchr(path, '.');
    return !stat(path, &file) && S_ISREG(file.st_mode) && file.st_size > 0 &&
           !(suffix && strcasecmp(suffix, ".json") == 0);
}

ts_status ts_start_trace(const char *path, ts_error *err)
{
    if (trace.path) return TS_FAIL(err, TS_INVALID, "--trace is given twice");
    if (is_other_file(path))
        return TS_FAIL(err, TS_INVALID, "--trace would overwrite '%s'; give it a FILE.json", path);
    trace.path = path;
    trace.owner = getpid();
    trace.descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    trace.failure = trace.descriptor < 0 ? errno : 0;
    trace.rewinds = !trace.failure && lseek(trace.descriptor, 0, SEEK_CUR) == 0;
    trace.used = (size_t)snprintf(trace.batch, sizeof trace.batch, "%s", OPENING);
    write_batch(false);
    if (trace.failure)
        return TS_FAIL(err, TS_IO, "cannot write the trace '%s': %s", path,
                       strerror(trace.failure));
    trace.origin = ts_seconds();
    ts_tracing = record;
    atexit(finish);
    return TS_OK;
}
