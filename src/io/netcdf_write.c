#include "io/netcdf_write.h"

#include <math.h>
#include <stdlib.h>

#include "base/each_cpu.h"
#include "base/interrupt.h"
#include "base/memory.h"
#include "io/netcdf_library.h"

enum { DEFLATE_LEVEL = 1, FILL_CANDIDATES = 64, CHUNK_ELEMENTS = 1 << 16 };

typedef struct variable {
    const ts_netcdf_definition *definition;
    int id;
    size_t start[TS_MAX_RANK], count[TS_MAX_RANK]; /* slowest axis first */
} variable;

typedef struct extent {
    double least, most;
    bool has_nan, has_sought;
} extent;

static ts_status check(const ts_netcdf_writer *w, const char *subject, int code, ts_error *err)
{
    if (!code) return ts_poll_interrupt(err);
    return TS_FAIL(err, TS_IO, "cannot write '%s' to '%s': %s%s", subject, w->output.path,
                   ts_nc.strerror(code), code == NC_EHDFERR ? " (is the disk full?)" : "");
}

static ts_status check_open(const ts_netcdf_writer *w, ts_error *err)
{
    return w->open ? TS_OK : TS_FAIL(err, TS_INVALID, "the file is closed");
}

ts_status ts_netcdf_create(const char *path, bool growing, ts_netcdf_writer *out, ts_error *err)
{
    ts_status status;
    if ((status = ts_netcdf_load(err)) || (status = ts_output_begin(&out->output, path, true, err)))
        return status;
    const int format = growing ? NC_64BIT_DATA : NC_NETCDF4;
    const int code = ts_nc.create(out->output.temporary, format | NC_CLOBBER, &out->id);
    out->growing = growing;
    out->open = !code;
    return code ? ts_output_end(&out->output, check(out, "the header", code, err), err) : TS_OK;
}

ts_status ts_netcdf_finish(ts_netcdf_writer *w, ts_status status, ts_error *err)
{
    if (!w->open) return status;
    w->open = false;
    const int code = ts_nc.close(w->id);
    return ts_output_end(&w->output, status ? status : check(w, "the data", code, err), err);
}

ts_status ts_netcdf_put_dimension(ts_netcdf_writer *w, const char *name, int64_t length,
                                  ts_error *err)
{
    int id;
    if (check_open(w, err)) return TS_INVALID;
    return check(w, name, ts_nc.def_dim(w->id, name, (size_t)length, &id), err);
}

/* Numbers get a checksum, so that damage to them is an error when they are read. */
static int define(const ts_netcdf_writer *w, variable *v, nc_type type, int64_t elements)
{
    const ts_netcdf_definition *d = v->definition;
    int dimensions[TS_MAX_RANK], code;
    double cells = 1;
    for (int k = 0; k < d->rank; k++) {
        if ((code = ts_nc.inq_dimid(w->id, d->dimensions[d->rank - 1 - k], &dimensions[k])) ||
            (code = ts_nc.inq_dim(w->id, dimensions[k], NULL, &v->count[k])))
            return code;
        cells *= (double)v->count[k];
    }
    if (cells != (double)elements) return NC_EEDGE;
    code = ts_nc.def_var(w->id, d->name, type, d->rank, dimensions, &v->id);
    if (code || !d->rank || type == NC_STRING || w->growing) return code;
    if (d->compress && (code = ts_nc.def_var_deflate(w->id, v->id, 1, 1, DEFLATE_LEVEL)))
        return code;
    return ts_nc.def_var_fletcher32(w->id, v->id, NC_FLETCHER32);
}

FOR_EACH_CPU static void widen_extent(const double *values, int64_t count, double sought, extent *e)
{
    double least = e->least, most = e->most;
    int64_t nans = 0, found = 0;
#pragma omp simd reduction(min : least) reduction(max : most) reduction(| : nans, found)
    for (int64_t i = 0; i < count; i++) {
        least = values[i] < least ? values[i] : least;
        most = values[i] > most ? values[i] : most;
        nans |= values[i] != values[i];
        found |= values[i] == sought;
    }
    *e = (extent){least, most, e->has_nan || nans, e->has_sought || found};
}

static ts_status survey(const ts_netcdf_source *source, double sought, extent *out, ts_error *err)
{
    *out = (extent){INFINITY, -INFINITY, false, false};
    ts_status status = TS_OK;
    for (ts_netcdf_part part = {0}; ts_netcdf_next_part(source, TS_F64, &part, &status, err);)
        widen_extent(ts_array_acquire(&part.values, TS_READ), ts_array_count(&part.values), sought,
                     out);
    return status;
}

/* How a variable's numbers are stored. */
typedef struct encoding {
    nc_type type;
    bool has_fill;
    double fill, scale, offset;
} encoding;

static ts_status choose_packing(const ts_netcdf_definition *d, extent e, encoding *out,
                                ts_error *err)
{
    if (e.least > e.most) e.least = e.most = isnan(d->scale) ? 0 : d->offset;
    *out = (encoding){NC_SHORT, true, INT16_MIN, d->scale, d->offset};
    if (isnan(d->scale)) {
        out->offset = e.least / 2 + e.most / 2;
        out->scale = fmax(e.most - out->offset, out->offset - e.least) / INT16_MAX;
        if (!isnormal(out->scale)) out->scale = 1;
    }
    const double low = rint((e.least - out->offset) / out->scale);
    const double high = rint((e.most - out->offset) / out->scale);
    if (fabs(low) <= INT16_MAX && fabs(high) <= INT16_MAX) return TS_OK;
    out->type = NC_INT;
    out->fill = INT32_MIN;
    if (fabs(low) <= INT32_MAX && fabs(high) <= INT32_MAX) return TS_OK;
    return TS_FAIL(err, TS_INVALID, "cannot pack '%s': its values, from %g to %g, %s", d->name,
                   e.least, e.most,
                   isfinite(e.least) && isfinite(e.most)
                       ? "do not fit 32 bits with this scale_factor and add_offset"
                       : "must be finite or NaN");
}

static nc_type stored_type(ts_dtype dtype)
{
    switch (dtype) {
    case TS_F64: return NC_DOUBLE;
    case TS_I64: return NC_INT64;
    case TS_I32: return NC_INT;
    case TS_U8:
    case TS_BOOL: return NC_UBYTE;
    default: return NC_FLOAT;
    }
}

static ts_status fail_fill(const char *name, double fill, ts_dtype dtype, ts_error *err)
{
    return TS_FAIL(err, TS_INVALID, "the _FillValue of '%s', %g, does not fit %s", name, fill,
                   ts_dtype_names[dtype]);
}

/* Readers take the default fill value for missing unless another is declared, so data that hold it
 * get one that they do not hold. */
static ts_status choose_plain(const ts_netcdf_definition *d, const ts_netcdf_source *source,
                              extent e, encoding *out, ts_error *err)
{
    const ts_dtype dtype = source->values->dtype;
    *out = (encoding){stored_type(dtype), !isnan(d->fill), d->fill, 1, 0};
    const bool single = out->type == NC_FLOAT;
    const double lowest = single ? (float)d->valid[0] : d->valid[0];
    const double highest = single ? (float)d->valid[1] : d->valid[1];
    if (e.least < lowest || e.most > highest)
        return TS_FAIL(err, TS_INVALID,
                       "'%s' runs from %g to %g, but its valid_range, valid_min or valid_max would "
                       "make values outside %g to %g read as missing",
                       d->name, e.least, e.most, lowest, highest);
    if (out->has_fill && dtype > TS_BF16 && d->fill != trunc(d->fill))
        return fail_fill(d->name, d->fill, dtype, err);
    if (out->has_fill) return TS_OK;
    out->has_fill = e.has_nan || e.has_sought;
    if (!out->has_fill || dtype <= TS_BF16) return TS_OK;
    for (int i = 0; i < FILL_CANDIDATES; i++) {
        out->fill = INT32_MIN + 4099 * i;
        const ts_status status = survey(source, out->fill, &e, err);
        if (status || !e.has_sought) return status;
    }
    return TS_FAIL(err, TS_INVALID, "give '%s' a _FillValue that is not among its values", d->name);
}

static int put_encoding(const ts_netcdf_writer *w, const variable *v, const encoding *e)
{
    int code = NC_NOERR;
    if (e->has_fill) code = ts_nc.put_att_double(w->id, v->id, "_FillValue", e->type, 1, &e->fill);
    if (code || !v->definition->pack) return code;
    code = ts_nc.put_att_double(w->id, v->id, "scale_factor", NC_DOUBLE, 1, &e->scale);
    return code ? code : ts_nc.put_att_double(w->id, v->id, "add_offset", NC_DOUBLE, 1, &e->offset);
}

static ts_status put_encoded(const ts_netcdf_writer *w, const variable *v, const encoding *e,
                             const ts_array *reals, ts_error *err)
{
    const int64_t count = ts_array_count(reals);
    const double *values = ts_array_acquire(reals, TS_READ);
    double *stored = ts_allocate(count, sizeof *stored, v->definition->name, err);
    if (!stored) return TS_NO_MEMORY;
    for (int64_t i = 0; i < count; i++) {
        stored[i] = v->definition->pack ? rint((values[i] - e->offset) / e->scale) : values[i];
        if (isnan(values[i])) stored[i] = e->fill;
    }
    int code = ts_nc.put_vara_double(w->id, v->id, v->start, v->count, stored);
    if (code == NC_ERANGE && e->type == NC_FLOAT) code = NC_NOERR; /* its word for an infinity */
    free(stored);
    return check(w, v->definition->name, code, err);
}

static ts_status put_values(const ts_netcdf_writer *w, variable *v, const encoding *e,
                            const ts_netcdf_source *source, ts_error *err)
{
    const ts_dtype given = source->values->dtype;
    const bool encodes = v->definition->pack || (given <= TS_BF16 && !isnan(e->fill));
    const ts_dtype dtype = encodes ? TS_F64 : given == TS_F16 || given == TS_BF16 ? TS_F32 : given;
    ts_status status = TS_OK;
    for (ts_netcdf_part part = {0}; ts_netcdf_next_part(source, dtype, &part, &status, err);) {
        if (source->fetch) v->start[0] = (size_t)part.first, v->count[0] = (size_t)part.count;
        const void *bytes = ts_array_acquire(&part.values, TS_READ);
        status = encodes ? put_encoded(w, v, e, &part.values, err)
                         : check(w, v->definition->name,
                                 ts_nc.put_vara(w->id, v->id, v->start, v->count, bytes), err);
    }
    return status;
}

/* The library's own chunks are so large that each pass over one, to copy, compress or checksum it,
 * goes to main memory, and a reader of one value must take in millions. These are halved along
 * their longest axis until they fit in the cache. None spans two parts, so each is written once,
 * and the library need keep none. */
static int choose_chunks(const ts_netcdf_writer *w, variable v, const ts_netcdf_source *source)
{
    const int rank = v.definition->rank;
    if (w->growing || !rank || !ts_array_count(source->values)) return NC_NOERR;
    if (source->fetch) v.count[0] = (size_t)ts_netcdf_part_length(source);
    for (;;) {
        size_t elements = 1, *longest = NULL;
        for (int k = 0; k < rank; k++) {
            elements *= v.count[k];
            const bool can_halve = k > 0 || !source->fetch || v.count[k] % 2 == 0;
            if (can_halve && v.count[k] > (longest ? *longest : 1)) longest = &v.count[k];
        }
        if (elements <= CHUNK_ELEMENTS || !longest) break;
        *longest -= *longest / 2;
    }
    const int code = ts_nc.def_var_chunking(w->id, v.id, NC_CHUNKED, v.count);
    return code ? code : ts_nc.set_var_chunk_cache(w->id, v.id, 1, 1, 1);
}

static ts_status refuse_complex(const char *name, const ts_array *values, ts_error *err)
{
    if (values->dtype != TS_C128 && values->dtype != TS_C64) return TS_OK;
    return TS_FAIL(err, TS_INVALID, "'%s' is complex; write its real and imaginary parts apart",
                   name);
}

ts_status ts_netcdf_put_numbers(ts_netcdf_writer *w, const ts_netcdf_definition *definition,
                                const ts_netcdf_source *source, ts_error *err)
{
    const char *const name = definition->name;
    const ts_array *values = source->values;
    const int64_t count = ts_array_count(values);
    variable v = {.definition = definition};
    extent seen;
    encoding e;
    if (check_open(w, err) || refuse_complex(name, values, err)) return TS_INVALID;
    ts_status status =
        survey(source, ts_netcdf_default_fill(stored_type(values->dtype)), &seen, err);
    if (status) return status;
    status = definition->pack ? choose_packing(definition, seen, &e, err)
                              : choose_plain(definition, source, seen, &e, err);
    if (status || (status = check(w, name, define(w, &v, e.type, count), err)) ||
        (status = check(w, name, choose_chunks(w, v, source), err)))
        return status;
    const int code = put_encoding(w, &v, &e);
    status =
        code == NC_ERANGE ? fail_fill(name, e.fill, values->dtype, err) : check(w, name, code, err);
    if (status || !count) return status;
    /* The classic formats are either being defined or taking data. */
    if (w->growing && (status = check(w, name, ts_nc.enddef(w->id), err))) return status;
    status = put_values(w, &v, &e, source, err);
    return w->growing && !status ? check(w, name, ts_nc.redef(w->id), err) : status;
}

ts_status ts_netcdf_put_first_record(ts_netcdf_writer *w, ts_netcdf_record record, ts_error *err)
{
    if (check_open(w, err)) return TS_INVALID;
    int old_mode, code = ts_nc.set_fill(w->id, NC_NOFILL, &old_mode);
    if (!code) code = ts_nc.enddef(w->id);
    const ts_status status = check(w, "the header", code, err);
    return status ? status : ts_netcdf_put_record(w->id, w->output.path, 0, record, err);
}

ts_status ts_netcdf_put_texts(ts_netcdf_writer *w, const ts_netcdf_definition *definition,
                              const ts_text *texts, int64_t count, ts_error *err)
{
    if (check_open(w, err)) return TS_INVALID;
    for (int64_t i = 0; i < count; i++)
        if (ts_text_has(texts[i], '\0'))
            return TS_FAIL(err, TS_INVALID,
                           "item %ld of '%s' has a zero byte, which NetCDF text cannot hold", i + 1,
                           definition->name);
    const char **strings = (const char **)ts_allocate(count, sizeof(char *), definition->name, err);
    if (!strings) return TS_NO_MEMORY;
    for (int64_t i = 0; i < count; i++) strings[i] = texts[i].text;
    variable v = {.definition = definition};
    int code = define(w, &v, NC_STRING, count);
    if (!code && count) code = ts_nc.put_vara(w->id, v.id, v.start, v.count, (const void *)strings);
    free((void *)strings);
    return check(w, definition->name, code, err);
}

static bool takes_variable_type(const char *attribute)
{
    static const char *const names[] = {"missing_value", "valid_range", "valid_min", "valid_max",
                                        "flag_values",   "flag_masks",  "_FillValue"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (!strcmp(attribute, names[i])) return true;
    return false;
}

static ts_status put_number_attribute(const ts_netcdf_writer *w, int id, const char *name,
                                      const ts_array *numbers, ts_error *err)
{
    const bool whole = numbers->dtype > TS_BF16;
    nc_type type = whole ? NC_INT64 : NC_DOUBLE;
    if (id != NC_GLOBAL && takes_variable_type(name))
        ts_nc.inq_var(w->id, id, NULL, &type, NULL, NULL, NULL);
    ts_array wide;
    const ts_status status = ts_array_contiguous(numbers, whole ? TS_I64 : TS_F64, &wide, err);
    if (status) return status;
    const size_t count = (size_t)ts_array_count(&wide);
    const void *values = ts_array_acquire(&wide, TS_READ);
    const int code = whole ? ts_nc.put_att_longlong(w->id, id, name, type, count, values)
                           : ts_nc.put_att_double(w->id, id, name, type, count, values);
    ts_array_release(&wide);
    return check(w, name, code, err);
}

ts_status ts_netcdf_put_attribute(ts_netcdf_writer *w, const char *variable_name, const char *name,
                                  ts_text text, const ts_array *numbers, ts_error *err)
{
    int id = NC_GLOBAL;
    if (check_open(w, err) || (numbers && refuse_complex(name, numbers, err))) return TS_INVALID;
    const int code = variable_name ? ts_nc.inq_varid(w->id, variable_name, &id) : NC_NOERR;
    if (code) return check(w, name, code, err);
    if (numbers) return put_number_attribute(w, id, name, numbers, err);
    return check(w, name, ts_nc.put_att_text(w->id, id, name, text.length, text.text), err);
}
