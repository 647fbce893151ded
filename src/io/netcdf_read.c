#include "io/netcdf_read.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/interrupt.h"
#include "base/memory.h"
#include "io/netcdf_classic.h"
#include "io/netcdf_decode.h"
#include "io/netcdf_library.h"

enum { MAX_GROUP_DEPTH = 32, PIECE_ELEMENTS = 1 << 22 };

static ts_status check(const char *path, int code, ts_error *err)
{
    if (!code) return TS_OK;
    if (code == NC_ENOTNC) return TS_FAIL(err, TS_IO, "%s is not a NetCDF file", path);
    return TS_FAIL(err, TS_IO, "cannot read '%s'%s: %s", path,
                   code == NC_EHDFERR ? ", which may be truncated, damaged or being written" : "",
                   ts_nc.strerror(code));
}

static ts_status check_open(const ts_netcdf *file, ts_error *err)
{
    return file->path ? TS_OK : TS_FAIL(err, TS_INVALID, "the file is closed");
}

/* The library takes a path with "://" for a URL. A resolved path starts with "/" and has no "//".
 */
static ts_status resolve_local(const char *path, char resolved[PATH_MAX], ts_netcdf *out,
                               ts_error *err)
{
    struct stat facts;
    if (!realpath(path, resolved) || stat(resolved, &facts))
        return TS_FAIL(err, TS_IO, "cannot open '%s': %s", path,
                       strstr(path, "://") ? "only local files are read, not URLs"
                                           : strerror(errno));
    if (!S_ISREG(facts.st_mode))
        return TS_FAIL(err, TS_IO, "cannot open '%s': it is not a regular file", path);
    out->device = facts.st_dev;
    out->inode = facts.st_ino;
    FILE *file = fopen(resolved, "rbe");
    if (!file) return TS_FAIL(err, TS_IO, "cannot open '%s': %s", path, strerror(errno));
    const ts_status status = ts_netcdf_check_classic(file, facts.st_size, path, err);
    fclose(file);
    return status;
}

/* Counts the variables of a group and those below it, and lists them once there is room. */
static int list_variables(ts_netcdf *file, int group, int depth) /* NOLINT(misc-no-recursion) */
{
    int count, code;
    if ((code = ts_nc.inq_nvars(group, &count))) return code;
    for (int id = 0; file->variables && id < count; id++)
        file->variables[file->variable_count + id] = (struct ts_netcdf_address){group, id};
    file->variable_count += count;
    if ((code = ts_nc.inq_grps(group, &count, NULL)) || !count) return code;
    if (depth == MAX_GROUP_DEPTH) return NC_EBADGRPID;
    int *groups = calloc((size_t)count, sizeof *groups);
    code = groups ? ts_nc.inq_grps(group, NULL, groups) : NC_ENOMEM;
    for (int i = 0; !code && i < count; i++) code = list_variables(file, groups[i], depth + 1);
    free(groups);
    return code;
}

static ts_netcdf *open_files;

/* HDF5 crashes on a file's text once one of several ids for the file has been closed, so those who
 * have a NetCDF-4 file open share one id. A classic file may have grown, and is opened anew. */
static const ts_netcdf *find_twin(const ts_netcdf *file)
{
    int format;
    for (const ts_netcdf *other = open_files; other; other = other->next_open)
        if (other->device == file->device && other->inode == file->inode &&
            !ts_nc.inq_format(other->id, &format) &&
            (format == NC_FORMAT_NETCDF4 || format == NC_FORMAT_NETCDF4_CLASSIC))
            return other;
    return NULL;
}

static int take_id(ts_netcdf *file, const char *resolved)
{
    const ts_netcdf *twin = find_twin(file);
    if (twin) file->id = twin->id;
    const int code = twin ? NC_NOERR : ts_nc.open(resolved, NC_NOWRITE, &file->id);
    if (code) return code;
    file->next_open = open_files;
    open_files = file;
    return NC_NOERR;
}

static void give_up_id(const ts_netcdf *file)
{
    ts_netcdf **link = &open_files;
    while (*link != file) link = &(*link)->next_open;
    *link = file->next_open;
    if (!find_twin(file)) ts_nc.close(file->id);
}

ts_status ts_netcdf_open(const char *path, ts_netcdf *out, ts_error *err)
{
    *out = (ts_netcdf){0};
    char resolved[PATH_MAX];
    ts_status status;
    if ((status = resolve_local(path, resolved, out, err)) || (status = ts_netcdf_load(err)) ||
        (status = check(path, take_id(out, resolved), err)))
        return status;
    int code = list_variables(out, out->id, 0);
    out->variables = calloc((size_t)out->variable_count + 1, sizeof *out->variables);
    out->variable_count = 0;
    if (!code) code = out->variables ? list_variables(out, out->id, 0) : NC_ENOMEM;
    if (!code && !(out->path = strdup(path))) code = NC_ENOMEM;
    if (code) {
        give_up_id(out);
        ts_netcdf_close(out);
    }
    return check(path, code, err);
}

void ts_netcdf_close(ts_netcdf *file)
{
    if (file->path) give_up_id(file);
    free(file->path);
    free(file->variables);
    *file = (ts_netcdf){0};
}

static const char *type_name(const ts_netcdf_variable *v)
{
    static const char *const names[NC_STRING + 1] = {"other", "i8",  "text", "i16", "i32",
                                                     "f32",   "f64", "u8",   "u16", "u32",
                                                     "i64",   "u64", "text"};
    static const char *const unsigned_names[NC_STRING + 1] = {
        [NC_BYTE] = "u8", [NC_SHORT] = "u16", [NC_INT] = "u32", [NC_INT64] = "u64"};
    if (v->type > NC_STRING) return names[0];
    return unsigned_names[v->type] && ts_netcdf_is_unsigned(v) ? unsigned_names[v->type]
                                                               : names[v->type];
}

static int name_variable(ts_netcdf_variable *v, const char *name)
{
    size_t length;
    char group[sizeof v->name - TS_NETCDF_NAME];
    int code = ts_nc.inq_grpname_full(v->group, &length, NULL);
    if (!code)
        code = length < sizeof group ? ts_nc.inq_grpname_full(v->group, NULL, group) : NC_EMAXNAME;
    if (!code) snprintf(v->name, sizeof v->name, "%s%s%s", group + 1, length > 1 ? "/" : "", name);
    return code;
}

static int describe(ts_netcdf_variable *v)
{
    char name[TS_NETCDF_NAME];
    int dimensions[NC_MAX_VAR_DIMS], code;
    size_t length = 1;
    if ((code = ts_nc.inq_var(v->group, v->id, name, &v->type, &v->rank, dimensions, NULL)) ||
        (code = name_variable(v, name)))
        return code;
    v->type_name = type_name(v);
    v->has_character_axis = v->type == NC_CHAR && v->rank;
    if (v->has_character_axis) code = ts_nc.inq_dim(v->group, dimensions[--v->rank], NULL, &length);
    v->characters = (int64_t)length;
    for (int axis = 0; !code && axis < v->rank && v->rank <= TS_MAX_RANK; axis++) {
        code =
            ts_nc.inq_dim(v->group, dimensions[v->rank - 1 - axis], v->dimensions[axis], &length);
        v->shape[axis] = (int64_t)length;
    }
    return code;
}

static ts_status locate(const ts_netcdf *file, int variable, struct ts_netcdf_address *out,
                        ts_error *err)
{
    if (check_open(file, err)) return TS_INVALID;
    if (variable < TS_NETCDF_GLOBAL || variable >= file->variable_count)
        return TS_FAIL(err, TS_INVALID, "%s has no variable number %d", file->path, variable);
    *out =
        variable < 0 ? (struct ts_netcdf_address){file->id, NC_GLOBAL} : file->variables[variable];
    return TS_OK;
}

ts_status ts_netcdf_describe(const ts_netcdf *file, int variable, ts_netcdf_variable *out,
                             ts_error *err)
{
    struct ts_netcdf_address at;
    if (locate(file, variable, &at, err)) return TS_INVALID;
    *out = (ts_netcdf_variable){.group = at.group, .id = at.id};
    return check(file->path, describe(out), err);
}

/* Room for a list of texts, followed by their bytes, which it returns. */
static char *allocate_texts(ts_netcdf_list *list, int64_t count, double bytes, ts_error *err)
{
    const double size = (double)count * sizeof(ts_text) + bytes;
    *list = (ts_netcdf_list){TS_NETCDF_TEXTS, count, NULL};
    if (ts_memory_require(3 * size, "the text", err)) return NULL; /* the caller copies it too */
    list->items = ts_allocate((int64_t)size, 1, "the text", err);
    return list->items ? (char *)((ts_text *)list->items + count) : NULL;
}

/* Points each text at its fixed-width cell, without the padding. */
static void split_characters(ts_netcdf_list *list, const char *bytes, size_t width, bool trim)
{
    ts_text *texts = list->items;
    for (int64_t i = 0; i < list->count; i++, bytes += width) {
        texts[i] = (ts_text){bytes, strnlen(bytes, width)};
        while (trim && texts[i].length && bytes[texts[i].length - 1] == ' ') texts[i].length--;
    }
}

/* Copies the library's strings, if reading them succeeded, and frees them. */
static ts_status take_strings(char **strings, int64_t count, ts_status status, ts_netcdf_list *out,
                              ts_error *err)
{
    double size = 0;
    for (int64_t i = 0; i < count; i++) size += strings[i] ? (double)strlen(strings[i]) : 0;
    char *bytes = status ? NULL : allocate_texts(out, count, size, err);
    for (int64_t i = 0; bytes && i < count; i++) {
        const ts_text text = ts_text_of(strings[i] ? strings[i] : "");
        ((ts_text *)out->items)[i] = (ts_text){bytes, text.length};
        bytes = mempcpy(bytes, text.text, text.length);
    }
    ts_nc.free_string((size_t)count, strings);
    free((void *)strings);
    return status || bytes ? status : TS_NO_MEMORY;
}

static ts_status read_attribute(const char *path, struct ts_netcdf_address at, const char *name,
                                ts_netcdf_list *out, ts_error *err)
{
    nc_type type;
    size_t length;
    if (check(path, ts_nc.inq_att(at.group, at.id, name, &type, &length), err)) return TS_IO;
    if (type > NC_STRING) return TS_OK;
    if (type == NC_CHAR) {
        char *bytes = allocate_texts(out, 1, (double)length, err);
        if (!bytes) return TS_NO_MEMORY;
        if (check(path, ts_nc.get_att_text(at.group, at.id, name, bytes), err)) return TS_IO;
        split_characters(out, bytes, length, false);
        return TS_OK;
    }
    void *items = ts_allocate_zeroed((int64_t)length, sizeof(double), name, err);
    if (!items) return TS_NO_MEMORY;
    if (type == NC_STRING) {
        const int code = ts_nc.get_att_string(at.group, at.id, name, (char **)items);
        return take_strings((char **)items, (int64_t)length, check(path, code, err), out, err);
    }
    *out = (ts_netcdf_list){TS_NETCDF_INTEGERS, (int64_t)length, items};
    if (type != NC_FLOAT && type != NC_DOUBLE &&
        !ts_nc.get_att_longlong(at.group, at.id, name, items))
        return TS_OK;
    out->kind = TS_NETCDF_REALS;
    return check(path, ts_nc.get_att_double(at.group, at.id, name, items), err);
}

ts_status ts_netcdf_attribute(const ts_netcdf *file, int variable, int attribute,
                              char name[TS_NETCDF_NAME], ts_netcdf_list *out, ts_error *err)
{
    *out = (ts_netcdf_list){0};
    *name = '\0';
    struct ts_netcdf_address at;
    int count;
    if (locate(file, variable, &at, err)) return TS_INVALID;
    if (check(file->path, ts_nc.inq_varnatts(at.group, at.id, &count), err)) return TS_IO;
    if (attribute >= count) return TS_OK;
    if (check(file->path, ts_nc.inq_attname(at.group, at.id, attribute, name), err)) return TS_IO;
    return read_attribute(file->path, at, name, out, err);
}

/* A slab in the library's order, slowest axis first. */
typedef struct region {
    size_t start[TS_MAX_RANK + 1], count[TS_MAX_RANK + 1];
    ptrdiff_t stride[TS_MAX_RANK + 1];
    int64_t cells;
} region;

static ts_status find_region(const ts_netcdf *file, const ts_netcdf_variable *v,
                             const ts_netcdf_slab *slab, region *out, ts_error *err)
{
    if (check_open(file, err)) return TS_INVALID;
    if (v->rank > TS_MAX_RANK)
        return TS_FAIL(err, TS_INVALID, "'%s' has %d dimensions, but an array has at most %d",
                       v->name, v->rank, TS_MAX_RANK);
    double cells = 1;
    for (int axis = 0; axis < v->rank; axis++) {
        const int64_t first = slab->first[axis], count = slab->count[axis], step = slab->step[axis];
        if (first < 0 || count < 0 || step < 1 ||
            (count && (first >= v->shape[axis] || count - 1 > (v->shape[axis] - 1 - first) / step)))
            return TS_FAIL(err, TS_INVALID, "the subset lies outside '%s'", v->dimensions[axis]);
        const int k = v->rank - 1 - axis;
        out->start[k] = (size_t)first;
        out->count[k] = (size_t)count;
        out->stride[k] = count > 1 ? step : 1;
        cells *= (double)count;
    }
    out->start[v->rank] = 0;
    out->count[v->rank] = (size_t)v->characters;
    out->stride[v->rank] = 1;
    if (ts_memory_require(8 * cells, v->name, err)) return TS_NO_MEMORY;
    out->cells = (int64_t)cells;
    return TS_OK;
}

/* A chunk's extent along the slowest axis; 1 if there are no chunks. */
static size_t chunk_depth(const ts_netcdf_variable *v)
{
    int storage;
    size_t extents[TS_MAX_RANK] = {0};
    const int code = ts_nc.inq_var_chunking(v->group, v->id, &storage, extents);
    return !code && storage == NC_CHUNKED && extents[0] ? extents[0] : 1;
}

/* Reads some slices of the slowest axis at a time, so that an interrupt is heard. A piece ends
 * where a chunk does, since the library reads, checks and inflates all of each that it touches. */
static ts_status read_decoded(const char *path, const ts_netcdf_variable *v, region piece,
                              const ts_netcdf_coding *coding, double *values, ts_error *err)
{
    const size_t slices = piece.count[0], slice = (size_t)piece.cells / slices;
    const size_t most = PIECE_ELEMENTS / slice + 1, step = (size_t)piece.stride[0];
    const size_t depth = chunk_depth(v);
    for (size_t done = 0; done < slices; done += piece.count[0]) {
        const size_t last = piece.start[0] + (most - 1) * step;
        const size_t count = most + (depth - 1 - last % depth) / step;
        piece.count[0] = slices - done < count ? slices - done : count;
        double *part = values + done * slice;
        const int code =
            ts_nc.get_vars_double(v->group, v->id, piece.start, piece.count, piece.stride, part);
        if (check(path, code, err)) return TS_IO;
        ts_netcdf_decode(coding, part, (int64_t)(piece.count[0] * slice));
        if (ts_poll_interrupt(err)) return TS_INTERRUPTED;
        piece.start[0] += piece.count[0] * step;
    }
    return TS_OK;
}

/* Reads 64-bit integers again, as they are, if f64 has rounded any. */
static ts_status keep_all_digits(const ts_netcdf_variable *v, const region *r, ts_array *a,
                                 ts_error *err)
{
    const double *values = ts_array_acquire(a, TS_READ);
    bool rounded = false, fits = true;
    for (int64_t i = 0; i < r->cells; i++) {
        rounded |= fabs(values[i]) >= 0x1p53;
        fits &= values[i] <= 0x1p63;
    }
    if (!rounded) return TS_OK;
    a->dtype = TS_I64;
    if (fits && !ts_nc.get_vars_longlong(v->group, v->id, r->start, r->count, r->stride,
                                         ts_array_acquire(a, TS_WRITE)))
        return TS_OK;
    return TS_FAIL(err, TS_INVALID,
                   "'%s' has integers that f64 would round, beside missing or larger ones that i64 "
                   "cannot hold; read a subset without those",
                   v->name);
}

ts_status ts_netcdf_read_numbers(const ts_netcdf *file, const ts_netcdf_variable *variable,
                                 const ts_netcdf_slab *slab, ts_array *out, ts_error *err)
{
    region r;
    ts_netcdf_coding coding;
    ts_status status;
    *out = (ts_array){0};
    if ((status = find_region(file, variable, slab, &r, err))) return status;
    if (variable->type > NC_STRING)
        return TS_FAIL(err, TS_INVALID, "'%s' has a user-defined type, which no array can hold",
                       variable->name);
    if ((status = ts_netcdf_find_coding(variable, &coding, err))) return status;
    status = variable->rank ? ts_array_new(TS_F64, variable->rank, slab->count, out, err)
                            : ts_array_new(TS_F64, 1, &r.cells, out, err);
    if (status || !r.cells) return status;
    status = read_decoded(file->path, variable, r, &coding, ts_array_acquire(out, TS_WRITE), err);
    if (!status && !coding.packed && (variable->type == NC_INT64 || variable->type == NC_UINT64))
        status = keep_all_digits(variable, &r, out, err);
    if (status) ts_array_release(out);
    return status;
}

ts_status ts_netcdf_read_texts(const ts_netcdf *file, const ts_netcdf_variable *variable,
                               const ts_netcdf_slab *slab, ts_netcdf_list *out, ts_error *err)
{
    const int group = variable->group, id = variable->id;
    region r;
    *out = (ts_netcdf_list){0};
    const ts_status status = find_region(file, variable, slab, &r, err);
    if (status || !r.cells) return status;
    if (variable->type == NC_STRING) {
        char **strings = (char **)ts_allocate_zeroed(r.cells, sizeof(char *), variable->name, err);
        if (!strings) return TS_NO_MEMORY;
        const int code = ts_nc.get_vars_string(group, id, r.start, r.count, r.stride, strings);
        return take_strings(strings, r.cells, check(file->path, code, err), out, err);
    }
    char *bytes = allocate_texts(out, r.cells, (double)r.cells * (double)variable->characters, err);
    if (!bytes) return TS_NO_MEMORY;
    if (check(file->path, ts_nc.get_vars_text(group, id, r.start, r.count, r.stride, bytes), err))
        return TS_IO;
    split_characters(out, bytes, (size_t)variable->characters, true);
    return TS_OK;
}
