/* The header is big-endian: magic, record count, then lists of dimensions, attributes and
 * variables. Sizes are summed as doubles, which cannot overflow. */
#include "io/netcdf_classic.h"

#include <math.h>
#include <netcdf.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum { TAG_BYTES = 4, DIMENSIONS = 10, VARIABLES = 11, ATTRIBUTES = 12 };

typedef struct header {
    FILE *file;
    int64_t left;
    int count_bytes, offset_bytes;
    bool damaged;
    int64_t dimensions;
    double *lengths;
    double fixed_end, first_record_end;
    double record_size, last_record_part; /* with and without padding */
    int64_t record_variables;
} header;

static uint64_t take(header *h, int bytes)
{
    uint64_t value = 0;
    h->damaged |= (h->left -= bytes) < 0;
    for (int i = 0; i < bytes && !h->damaged; i++) value = value << 8 | (uint8_t)getc(h->file);
    return value;
}

static int64_t take_at_most(header *h, int bytes, int64_t most)
{
    const uint64_t value = take(h, bytes);
    h->damaged |= most < 0 || value > (uint64_t)most;
    return h->damaged ? 0 : (int64_t)value;
}

static void skip_padded(header *h, int64_t bytes)
{
    bytes = (bytes + 3) / 4 * 4;
    h->left -= bytes;
    h->damaged |= h->left < 0 || fseek(h->file, bytes, SEEK_CUR);
}

static void skip_name(header *h)
{
    skip_padded(h, take_at_most(h, h->count_bytes, NC_MAX_NAME));
}

static int64_t take_list(header *h, uint64_t tag)
{
    const bool present = take(h, TAG_BYTES) == tag;
    return take_at_most(h, h->count_bytes, present ? h->left / 8 : 0);
}

static int64_t take_type_size(header *h)
{
    static const int8_t sizes[NC_UINT64 + 1] = {0, 1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8};
    const int64_t type = take_at_most(h, TAG_BYTES, NC_UINT64);
    h->damaged |= type == NC_NAT;
    return sizes[type];
}

static void skip_attributes(header *h)
{
    for (int64_t left = take_list(h, ATTRIBUTES); left && !h->damaged; left--) {
        skip_name(h);
        const int64_t size = take_type_size(h);
        skip_padded(h, size * take_at_most(h, h->count_bytes, h->left));
    }
}

static void measure_variable(header *h)
{
    skip_name(h);
    double size = 1;
    bool has_records = false;
    for (int64_t rank = take_at_most(h, h->count_bytes, NC_MAX_VAR_DIMS); rank; rank--) {
        const int64_t dimension = take_at_most(h, h->count_bytes, h->dimensions - 1);
        if (h->damaged) return;
        has_records |= h->lengths[dimension] == 0;
        size *= fmax(h->lengths[dimension], 1);
    }
    skip_attributes(h);
    size *= (double)take_type_size(h);
    take(h, h->count_bytes); /* the size again, which saturates */
    const double end = (double)take(h, h->offset_bytes) + size;
    double *farthest = has_records ? &h->first_record_end : &h->fixed_end;
    *farthest = fmax(*farthest, end);
    if (!has_records) return;
    h->record_variables++;
    h->record_size += 4 * ceil(size / 4);
    h->last_record_part = size;
}

ts_status ts_netcdf_check_classic(FILE *file, int64_t size, const char *path, ts_error *err)
{
    char magic[4];
    if (fread(magic, 1, 4, file) != 4 || memcmp(magic, "CDF", 3) != 0) return TS_OK;
    header h = {.file = file, .left = size - 4};
    h.count_bytes = magic[3] == 5 ? 8 : 4;
    h.offset_bytes = magic[3] == 1 ? 4 : 8;
    const double records = (double)take(&h, h.count_bytes);
    h.dimensions = take_list(&h, DIMENSIONS);
    h.lengths = ts_allocate(h.dimensions, sizeof *h.lengths, path, err);
    if (!h.lengths) return TS_NO_MEMORY;
    for (int64_t i = 0; i < h.dimensions && !h.damaged; i++) {
        skip_name(&h);
        h.lengths[i] = (double)take_at_most(&h, h.count_bytes, INT64_MAX);
    }
    skip_attributes(&h);
    for (int64_t left = take_list(&h, VARIABLES); left && !h.damaged; left--) measure_variable(&h);
    free(h.lengths);
    if (h.damaged) return TS_FAIL(err, TS_IO, "%s is truncated or damaged in its header", path);

    const double stride = h.record_variables == 1 ? h.last_record_part : h.record_size;
    const double needed =
        fmax(h.fixed_end, records > 0 ? h.first_record_end + (records - 1) * stride : 0);
    if (needed <= (double)size) return TS_OK;
    return TS_FAIL(err, TS_IO,
                   "%s is truncated or damaged: its header describes %.15g bytes, but it has %ld",
                   path, needed, size);
}
