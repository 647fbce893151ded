#include "io/netcdf_decode.h"

#include <math.h>

#include "array/convert.h"
#include "base/each_cpu.h"
#include "io/decimal.h"
#include "io/netcdf_library.h"

enum { MAX_WORD = 64 };

typedef struct numbers {
    double values[TS_MAX_MISSING_VALUES];
    int count;
    nc_type type;
} numbers;

/* A short text attribute; empty if there is none. */
static ts_text get_word(const ts_netcdf_variable *v, const char *name, char word[MAX_WORD])
{
    nc_type type;
    size_t length;
    char *string;
    memset(word, 0, MAX_WORD);
    if (ts_nc.inq_att(v->group, v->id, name, &type, &length)) return ts_text_of(word);
    if (type == NC_CHAR && length < MAX_WORD) ts_nc.get_att_text(v->group, v->id, name, word);
    if (type == NC_STRING && length == 1 && !ts_nc.get_att_string(v->group, v->id, name, &string)) {
        if (string) memcpy(word, string, strnlen(string, MAX_WORD - 1));
        ts_nc.free_string(1, &string);
    }
    return ts_text_of(word);
}

/* Older files spell some numbers as text. False if the attribute is there but holds no numbers. */
static bool get_numbers(const ts_netcdf_variable *v, const char *name, numbers *out)
{
    size_t length;
    out->count = 0;
    if (ts_nc.inq_att(v->group, v->id, name, &out->type, &length)) return true;
    if (out->type == NC_CHAR || out->type == NC_STRING) {
        char word[MAX_WORD];
        out->count = ts_parse_decimal(get_word(v, name, word), '.', out->values);
        return out->count;
    }
    if (length > TS_MAX_MISSING_VALUES || ts_nc.get_att_double(v->group, v->id, name, out->values))
        return false;
    out->count = (int)length;
    return true;
}

static bool is_real(nc_type type)
{
    return type == NC_FLOAT || type == NC_DOUBLE;
}

bool ts_netcdf_is_unsigned(const ts_netcdf_variable *variable)
{
    char word[MAX_WORD];
    return ts_text_is_word(get_word(variable, "_Unsigned", word), "true");
}

static double unsigned_wrap(const ts_netcdf_variable *v)
{
    if (!ts_netcdf_is_unsigned(v)) return 0;
    switch (v->type) {
    case NC_BYTE: return 0x1p8;
    case NC_SHORT: return 0x1p16;
    case NC_INT: return 0x1p32;
    case NC_INT64: return 0x1p64;
    default: return 0;
    }
}

/* An attribute's number as the variable would store it: -1e34 as a double is not -1e34f. */
static double as_stored(const ts_netcdf_variable *v, const ts_netcdf_coding *c, double value)
{
    if (v->type == NC_FLOAT) return (float)value;
    return value < 0 ? value + c->wrap : value;
}

static void find_missing(const ts_netcdf_variable *v, ts_netcdf_coding *c)
{
    numbers n;
    get_numbers(v, "_FillValue", &n);
    c->missing[c->missing_count++] =
        as_stored(v, c, n.count ? n.values[0] : ts_netcdf_default_fill(v->type));
    get_numbers(v, "missing_value", &n);
    for (int i = 0; i < n.count; i++) c->missing[c->missing_count++] = as_stored(v, c, n.values[i]);
}

/* Bounds are in stored units, except that real bounds on packed integers are unpacked ones. */
static void find_bound(const ts_netcdf_variable *v, int side, ts_netcdf_coding *c)
{
    numbers n;
    const bool ranged = get_numbers(v, "valid_range", &n) && n.count == 2;
    if (!ranged && !(get_numbers(v, side ? "valid_max" : "valid_min", &n) && n.count == 1)) return;
    const double bound = n.values[ranged ? side : 0];
    if (c->packed && is_real(n.type) && !is_real(v->type))
        c->value_range[side] = bound + (side ? 0.5 : -0.5) * fabs(c->scale);
    else
        c->stored_range[side] = as_stored(v, c, bound);
}

static ts_status find_factor(const ts_netcdf_variable *v, const char *name, double *factor,
                             ts_error *err)
{
    numbers n;
    if (!get_numbers(v, name, &n) || n.count > 1 || (n.count && !isfinite(n.values[0])))
        return TS_FAIL(err, TS_INVALID, "cannot unpack '%s': its %s is not one finite number",
                       v->name, name);
    if (n.count) *factor = n.values[0];
    return TS_OK;
}

ts_status ts_netcdf_find_coding(const ts_netcdf_variable *variable, ts_netcdf_coding *out,
                                ts_error *err)
{
    *out = (ts_netcdf_coding){.wrap = unsigned_wrap(variable),
                              .stored_range = {-INFINITY, INFINITY},
                              .value_range = {-INFINITY, INFINITY},
                              .scale = 1};
    if (find_factor(variable, "scale_factor", &out->scale, err) ||
        find_factor(variable, "add_offset", &out->offset, err))
        return TS_INVALID;
    out->packed = out->scale != 1 || out->offset != 0;
    find_missing(variable, out);
    find_bound(variable, 0, out);
    find_bound(variable, 1, out);
    return TS_OK;
}

/* Each loop vectorises. Adding -0 changes no value, not even a zero. */
FOR_EACH_CPU static void decode_strip(const ts_netcdf_coding *coding, double *values, int64_t count)
{
    const ts_netcdf_coding c = *coding;
    const double offset = c.packed ? c.offset : -0.0;
    for (int64_t i = 0; c.wrap > 0 && i < count; i++)
        if (values[i] < 0) values[i] += c.wrap;
    for (int k = 0; k < c.missing_count; k++) {
        const double code = c.missing[k];
#pragma omp simd
        for (int64_t i = 0; i < count; i++) values[i] = values[i] == code ? NAN : values[i];
    }
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
        const double stored = values[i], value = stored * c.scale + offset;
        const bool outside = (stored < c.stored_range[0]) | (stored > c.stored_range[1]) |
                             (value < c.value_range[0]) | (value > c.value_range[1]);
        values[i] = outside ? NAN : value;
    }
}

void ts_netcdf_decode(const ts_netcdf_coding *coding, double *values, int64_t count)
{
    for (int64_t done = 0; done < count; done += TS_STRIP)
        decode_strip(coding, values + done, count - done < TS_STRIP ? count - done : TS_STRIP);
}
