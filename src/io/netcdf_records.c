#include "io/netcdf_records.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "io/lock.h"
#include "io/netcdf_library.h"

static const char MAGIC[4] = {'C', 'D', 'F', 5}; /* the count follows, in 64 big-endian bits */

/* The library's buffer. It is read and written whole at each append, so it follows their size. */
enum { LEAST_BUFFER = 1 << 13, LARGEST_BUFFER = 1 << 18, BUFFERS_PER_RECORD = 16 };

/* A killed process loses nothing. This bounds what a machine that fails can lose. */
static const double SECONDS_BETWEEN_SYNCS = 1;

/* The library's codes are negative, and it words errno's too. */
static ts_status check(const char *path, int code, ts_error *err)
{
    if (!code) return TS_OK;
    return TS_FAIL(err, TS_IO, "cannot write '%s': %s", path, ts_nc.strerror(code));
}

static ts_dtype dtype_of(nc_type type, ts_dtype given)
{
    switch (type) {
    case NC_DOUBLE: return TS_F64;
    case NC_FLOAT: return TS_F32;
    case NC_INT64: return TS_I64;
    case NC_INT: return TS_I32;
    default: return given == TS_BOOL ? TS_BOOL : TS_U8;
    }
}

/* The variable and one record's extents, slowest first, if they are those of the field. */
static int locate(int id, const ts_netcdf_field *field, int *variable, nc_type *type, size_t *count)
{
    int rank, dimensions[NC_MAX_VAR_DIMS], code;
    if ((code = ts_nc.inq_varid(id, field->name, variable)) ||
        (code = ts_nc.inq_var(id, *variable, NULL, type, &rank, dimensions, NULL)))
        return code;
    if (rank < 1 || rank > TS_MAX_RANK) return NC_EMAXDIMS;
    if (*type != NC_UBYTE && dtype_of(*type, TS_U8) == TS_U8) return NC_EBADTYPE;
    double cells = 1;
    count[0] = 1;
    for (int k = 1; k < rank; k++) {
        if ((code = ts_nc.inq_dim(id, dimensions[k], NULL, &count[k]))) return code;
        cells *= (double)count[k];
    }
    return cells == (double)ts_array_count(field->source.values) ? NC_NOERR : NC_EEDGE;
}

static ts_status put_field(int id, const char *path, int64_t index, const ts_netcdf_field *field,
                           ts_error *err)
{
    size_t start[TS_MAX_RANK] = {(size_t)index}, count[TS_MAX_RANK];
    int variable = 0;
    nc_type type = NC_NAT;
    ts_status status = check(path, locate(id, field, &variable, &type, count), err);
    const ts_dtype dtype = dtype_of(type, field->source.values->dtype);
    for (ts_netcdf_part part = {0};
         ts_netcdf_next_part(&field->source, dtype, &part, &status, err);) {
        if (field->source.fetch) start[1] = (size_t)part.first, count[1] = (size_t)part.count;
        const void *bytes = ts_array_acquire(&part.values, TS_READ);
        status = check(path, ts_nc.put_vara(id, variable, start, count, bytes), err);
    }
    return status;
}

ts_status ts_netcdf_put_record(int id, const char *path, int64_t index, ts_netcdf_record record,
                               ts_error *err)
{
    ts_status status = TS_OK;
    for (int64_t i = 0; !status && i < record.count; i++)
        status = put_field(id, path, index, &record.fields[i], err);
    return status;
}

ts_status ts_netcdf_claim(const char *path, ts_netcdf_appender *out, ts_netcdf_finding *found,
                          ts_error *err)
{
    *out = (ts_netcdf_appender){.path = path, .synced = ts_seconds()};
    *found = TS_NETCDF_ABSENT;
    struct stat file;
    const ts_status status = ts_netcdf_load(err);
    if (status || stat(path, &file)) return status;
    if (!S_ISREG(file.st_mode))
        return TS_FAIL(err, TS_IO, "cannot write '%s': it is not a regular file", path);
    if (!realpath(path, out->resolved) || (out->descriptor = open(path, O_RDWR | O_CLOEXEC)) < 0)
        return check(path, errno, err);
    out->claimed = ts_claim_file(out->descriptor);
    if (!out->claimed) close(out->descriptor);
    *found = !out->claimed ? TS_NETCDF_TAKEN : file.st_size ? TS_NETCDF_PRESENT : TS_NETCDF_ABSENT;
    return TS_OK;
}

static size_t buffer_for(ts_netcdf_record record)
{
    size_t bytes = 0;
    for (int64_t i = 0; i < record.count; i++) {
        const ts_array *values = record.fields[i].source.values;
        bytes += (size_t)ts_array_count(values) * ts_dtype_size(values->dtype);
    }
    size_t buffer = LEAST_BUFFER;
    while (buffer < LARGEST_BUFFER && buffer < bytes / BUFFERS_PER_RECORD) buffer *= 2;
    return buffer;
}

static ts_status read_count(ts_netcdf_appender *a, ts_error *err)
{
    char magic[sizeof MAGIC] = {0};
    uint64_t count;
    if (pread(a->descriptor, &count, sizeof count, sizeof MAGIC) != sizeof count ||
        pread(a->descriptor, magic, sizeof magic, 0) < 0 || memcmp(magic, MAGIC, sizeof magic) != 0)
        return TS_FAIL(err, TS_INVALID, "cannot add to '%s': it is no longer in the CDF-5 format",
                       a->path);
    a->records = (int64_t)be64toh(count);
    return TS_OK;
}

/* Without filling, which would write each record twice. */
static ts_status open_library_file(ts_netcdf_appender *a, size_t buffer, ts_error *err)
{
    const ts_status status = read_count(a, err);
    if (status) return status;
    int code = ts_nc._open(a->resolved, NC_WRITE, &buffer, &a->id), old_mode;
    a->open = !code;
    if (!code) code = ts_nc.set_fill(a->id, NC_NOFILL, &old_mode);
    return check(a->path, code, err);
}

static bool put_count(const ts_netcdf_appender *a)
{
    const uint64_t count = htobe64((uint64_t)a->records);
    return pwrite(a->descriptor, &count, sizeof count, sizeof MAGIC) == sizeof count;
}

ts_status ts_netcdf_rewind(ts_netcdf_appender *a, int64_t records, ts_error *err)
{
    if (!a->claimed || a->open || records < 0)
        return TS_FAIL(err, TS_INVALID, "the file cannot be rewound now");
    const ts_status status = read_count(a, err);
    if (status || records >= a->records) return status;
    a->records = records;
    return check(a->path, put_count(a) ? NC_NOERR : errno, err);
}

/* The library counts a record as soon as it is begun, and has no way to take that back. */
static bool take_back(ts_netcdf_appender *a, off_t size)
{
    a->open = false;
    ts_nc.abort(a->id);
    return put_count(a) && !ftruncate(a->descriptor, size);
}

static int store(ts_netcdf_appender *a)
{
    const int code = ts_nc.sync(a->id);
    if (code || ts_seconds() < a->synced + SECONDS_BETWEEN_SYNCS) return code;
    if (fdatasync(a->descriptor) && errno != EINVAL) return errno;
    a->synced = ts_seconds();
    return NC_NOERR;
}

ts_status ts_netcdf_append(ts_netcdf_appender *a, ts_netcdf_record record, ts_error *err)
{
    if (!a->claimed) return TS_FAIL(err, TS_INVALID, "the file is closed");
    struct stat before;
    if (fstat(a->descriptor, &before)) return check(a->path, errno, err);
    if (before.st_nlink == 0)
        return TS_FAIL(err, TS_IO, "cannot write '%s': it has been removed or replaced", a->path);
    ts_status status = a->open ? TS_OK : open_library_file(a, buffer_for(record), err);
    if (status) return status;
    if (!(status = ts_netcdf_put_record(a->id, a->path, a->records, record, err)))
        status = check(a->path, store(a), err);
    if (!status) a->records++;
    if (!status || take_back(a, before.st_size)) return status;
    return TS_FAIL(err, TS_IO, "cannot write '%s', whose last record may be incomplete: %s",
                   a->path, strerror(errno));
}

ts_status ts_netcdf_release(ts_netcdf_appender *a, ts_error *err)
{
    if (!a->claimed) return TS_OK;
    int code = a->open ? ts_nc.close(a->id) : NC_NOERR;
    if (a->open && !code && fdatasync(a->descriptor) && errno != EINVAL) code = errno;
    close(a->descriptor);
    a->claimed = a->open = false;
    return check(a->path, code, err);
}
