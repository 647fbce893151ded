#include "io/journal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/memory.h"
#include "comm/comm.h"
#include "io/lock.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "rows are stored as they lie in memory");

enum { LINE_BYTES = 96, ROW_BYTES = (TS_JOURNAL_WIDEST + 1) * sizeof(double) };

/* A killed process loses nothing. This bounds what a machine that fails can lose. */
static const double SECONDS_BETWEEN_SYNCS = 1;

typedef struct opening {
    char bytes[LINE_BYTES + ROW_BYTES];
    size_t version_at, heading_at, size;
} opening;

static size_t row_bytes(int width)
{
    return (size_t)(width + 1) * sizeof(double);
}

static void seal(const double *numbers, int width, char *row)
{
    const size_t size = (size_t)width * sizeof *numbers;
    const uint64_t hash = XXH3_64bits(numbers, size);
    memcpy(mempcpy(row, numbers, size), &hash, sizeof hash);
}

static bool is_sealed(const double *row, int width)
{
    uint64_t hash;
    memcpy(&hash, row + width, sizeof hash);
    return hash == XXH3_64bits(row, (size_t)width * sizeof *row);
}

static ts_status failure(const ts_journal *j, const char *verb, int code, ts_error *err)
{
    return TS_FAIL(err, TS_IO, "cannot %s the %s '%s': %s", verb, j->kind, j->path, strerror(code));
}

static ts_status read_at(const ts_journal *j, void *out, size_t size, int64_t at, ts_error *err)
{
    const ssize_t got = pread(j->descriptor, out, size, at);
    return got == (ssize_t)size ? TS_OK : failure(j, "read", got < 0 ? errno : EIO, err);
}

static ts_status write_at_end(ts_journal *j, const char *bytes, size_t size, ts_error *err)
{
    if (j->unwritable) return failure(j, "write", j->unwritable, err);
    for (size_t done = 0; done < size;) {
        const ssize_t count =
            pwrite(j->descriptor, bytes + done, size - done, j->end + (off_t)done);
        if (count < 0) return failure(j, "write", errno, err);
        done += (size_t)count;
    }
    j->end += (int64_t)size;
    if (ts_seconds() < j->synced + SECONDS_BETWEEN_SYNCS) return TS_OK;
    if (fdatasync(j->descriptor) && errno != EINVAL) return failure(j, "write", errno, err);
    j->synced = ts_seconds();
    return TS_OK;
}

static ts_status open_file(ts_journal *j, int64_t *size, ts_error *err)
{
    struct stat file;
    if (!stat(j->path, &file) && !S_ISREG(file.st_mode))
        return TS_FAIL(err, TS_IO, "the %s '%s' is not a regular file", j->kind, j->path);
    if ((j->descriptor = open(j->path, O_RDWR | O_CREAT | O_CLOEXEC, 0666)) < 0) {
        j->unwritable = errno;
        if ((j->descriptor = open(j->path, O_RDONLY | O_CLOEXEC)) < 0)
            return failure(j, "open", j->unwritable, err);
    } else if (!ts_claim_file(j->descriptor)) {
        return TS_FAIL(err, TS_IO, "the %s '%s' is in use by another process", j->kind, j->path);
    }
    if (fstat(j->descriptor, &file)) return failure(j, "open", errno, err);
    *size = file.st_size;
    return TS_OK;
}

static opening opening_of(const ts_journal_format *format)
{
    opening o;
    o.version_at = (size_t)snprintf(o.bytes, LINE_BYTES, "tessera %.64s ", format->kind);
    o.heading_at =
        o.version_at + (size_t)snprintf(o.bytes + o.version_at, LINE_BYTES - o.version_at, "%d\n",
                                        format->version);
    seal(format->heading, format->heading_width, o.bytes + o.heading_at);
    o.size = o.heading_at + row_bytes(format->heading_width);
    return o;
}

/* `found` is what the file has in place of the opening, with zeros after it. */
static ts_status refuse(const ts_journal *j, const ts_journal_format *format, const opening *wanted,
                        const char *found, ts_error *err)
{
    if (memcmp(found, wanted->bytes, wanted->version_at) != 0)
        return TS_FAIL(err, TS_INVALID, "'%s' is not a %s; name another file, or remove this one",
                       j->path, j->kind);
    const long version = strtol(found + wanted->version_at, NULL, 10);
    if (version > format->version)
        return TS_FAIL(err, TS_INVALID,
                       "the %s '%s' has format version %ld, from a newer Tessera; this one reads "
                       "up to version %d",
                       j->kind, j->path, version, format->version);
    const bool other = version >= 1 && version < format->version;
    double heading[TS_JOURNAL_WIDEST + 1];
    memcpy(heading, found + wanted->heading_at, row_bytes(format->heading_width));
    if (!other && (version != format->version || !is_sealed(heading, format->heading_width)))
        return TS_FAIL(err, TS_IO, "the %s '%s' is damaged at its start", j->kind, j->path);
    return TS_FAIL(
        err, TS_INVALID, "the %s '%s' was made with %s; name another file, or remove this one",
        j->kind, j->path,
        other ? "another model or other options" : format->difference(format->heading, heading));
}

/* A kill can tear only the last record. Damage before a whole one has another cause. */
static ts_status read_records(ts_journal *j, int64_t size, ts_error *err)
{
    const size_t bytes = row_bytes(j->width);
    const int64_t rows = (size - j->end) / (int64_t)bytes;
    if (!(j->records = ts_allocate(rows, bytes, j->path, err))) return TS_NO_MEMORY;
    const ts_status status = read_at(j, j->records, (size_t)rows * bytes, j->end, err);
    if (status) return status;
    for (int64_t i = 0; i < rows; i++) {
        if (!is_sealed(ts_journal_record(j, i), j->width)) continue;
        if (j->count < i)
            return TS_FAIL(err, TS_IO, "the %s '%s' is damaged in record %lld of %lld", j->kind,
                           j->path, (long long)j->count + 1, (long long)rows);
        j->count++;
    }
    j->end += j->count * (int64_t)bytes;
    return TS_OK;
}

static ts_status read_file(ts_journal *out, const ts_journal_format *format, ts_error *err)
{
    opening wanted = opening_of(format->earlier ? format->earlier : format);
    char found[sizeof wanted.bytes + 1] = {0};
    int64_t size = 0;
    ts_status status = open_file(out, &size, err);
    size_t present = (size_t)size < sizeof wanted.bytes ? (size_t)size : sizeof wanted.bytes;
    if (status || (status = read_at(out, found, present, 0, err))) return status;
    if (format->earlier && memcmp(found, wanted.bytes, wanted.heading_at) == 0)
        format = format->earlier;
    wanted = opening_of(format);
    out->version = format->version;
    out->width = format->record_width;
    if (present > wanted.size) present = wanted.size;
    if (memcmp(found, wanted.bytes, present) != 0) return refuse(out, format, &wanted, found, err);
    if (present < wanted.size) return write_at_end(out, wanted.bytes, wanted.size, err);
    out->end = (int64_t)present;
    return read_records(out, size, err);
}

static ts_status share_records(ts_journal *j, ts_error *err)
{
    ts_broadcast(&j->version, sizeof j->version, 0);
    ts_broadcast(&j->width, sizeof j->width, 0);
    const size_t bytes = row_bytes(j->width);
    ts_broadcast(&j->count, sizeof j->count, 0);
    if (!j->records) j->records = ts_allocate(j->count, bytes, j->path, err);
    const ts_status status = ts_agree(j->records ? TS_OK : TS_NO_MEMORY, err);
    if (!status) ts_broadcast(j->records, j->count * (int64_t)bytes, 0);
    return status;
}

ts_status ts_journal_open(const char *path, const ts_journal_format *format, ts_journal *out,
                          ts_error *err)
{
    *out = (ts_journal){path, format->kind, .descriptor = -1};
    const opening heading = opening_of(format);
    const uint64_t digest =
        XXH3_64bits(path, strlen(path)) ^ XXH3_64bits(heading.bytes, heading.size);
    ts_status status;
    if ((status = ts_meet(format->kind, digest, err))) return status;
    if ((status = ts_agree(ts_rank() == 0 ? read_file(out, format, err) : TS_OK, err)))
        return status;
    return share_records(out, err);
}

void ts_journal_close(ts_journal *journal)
{
    if (journal->descriptor >= 0) close(journal->descriptor);
    free(journal->records);
    *journal = (ts_journal){.descriptor = -1};
}

ts_status ts_journal_append(ts_journal *journal, const double *record, ts_error *err)
{
    char row[ROW_BYTES];
    seal(record, journal->width, row);
    const size_t size = row_bytes(journal->width);
    return ts_agree(ts_rank() == 0 ? write_at_end(journal, row, size, err) : TS_OK, err);
}
