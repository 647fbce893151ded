#include "io/netcdf_source.h"

#include "array/on_device.h"

enum { PART_ELEMENTS = 1 << 19 };

static int64_t length_of(const ts_array *a)
{
    return a->rank ? a->shape[a->rank - 1] : 1;
}

int64_t ts_netcdf_part_length(const ts_netcdf_source *source)
{
    const int64_t length = length_of(source->values), count = ts_array_count(source->values);
    if (!source->fetch || count <= PART_ELEMENTS) return length;
    const int64_t plane = count / length;
    return plane < PART_ELEMENTS ? PART_ELEMENTS / plane : 1;
}

bool ts_netcdf_next_part(const ts_netcdf_source *source, ts_dtype dtype, ts_netcdf_part *part,
                         ts_status *status, ts_error *err)
{
    ts_array_release(&part->values);
    part->first += part->count;
    const int64_t left = length_of(source->values) - part->first;
    if (*status || left <= 0 || ts_array_count(source->values) == 0) return false;
    part->count = ts_netcdf_part_length(source) < left ? ts_netcdf_part_length(source) : left;
    ts_array fetched = {0};
    if (source->fetch) *status = source->fetch(source, part->first, part->count, &fetched, err);
    if (!*status)
        *status = ts_array_contiguous(source->fetch ? &fetched : source->values, dtype,
                                      &part->values, err);
    ts_array_release(&fetched);
    if (!*status && (*status = ts_array_fetch(&part->values, err))) ts_array_release(&part->values);
    return !*status;
}
