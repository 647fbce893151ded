#include "plot/png.h"

#include <endian.h>
#include <stdbool.h>
#include <stdlib.h>

#include "base/memory.h"
#include "plot/cairo_library.h"

enum { BITS = 8, RGB = 2, AS_IT_IS = 0, FROM_ABOVE = 2, EFFORT = 4 };

static void write_chunk(FILE *stream, const char kind[4], const void *data, size_t size)
{
    const unsigned long sum = ts_cairo.crc32(ts_cairo.crc32(0, kind, 4), data, (unsigned)size);
    fwrite(&(uint32_t){htobe32((uint32_t)size)}, 4, 1, stream);
    fwrite(kind, 4, 1, stream);
    fwrite(data, 1, size, stream);
    fwrite(&(uint32_t){htobe32((uint32_t)sum)}, 4, 1, stream);
}

/* A plot has few colours, which repeat best as they are, unless the row is nearly the one above. */
static void filter_row(const uint32_t *row, const uint32_t *above, int width, uint8_t *out)
{
    int changes = above ? 0 : width;
    for (int i = 0; above && i < width; i++) changes += row[i] != above[i];
    const bool differences = above && changes < width / 8;
    *out++ = differences ? FROM_ABOVE : AS_IT_IS;
    for (int i = 0; i < width; i++, out += 3) {
        const uint32_t pixel = row[i], base = differences ? above[i] : 0;
        out[0] = (uint8_t)((pixel >> 16) - (base >> 16));
        out[1] = (uint8_t)((pixel >> 8) - (base >> 8));
        out[2] = (uint8_t)(pixel - base);
    }
}

ts_status ts_write_png(void *surface, FILE *stream, ts_error *err)
{
    const int width = ts_cairo.image_surface_get_width(surface);
    const int height = ts_cairo.image_surface_get_height(surface);
    const int64_t step = ts_cairo.image_surface_get_stride(surface) / (int64_t)sizeof(uint32_t);
    const size_t row_bytes = 1 + 3 * (size_t)width, size = row_bytes * (size_t)height;
    unsigned long packed_size = ts_cairo.compressBound(size);
    uint8_t *rows = ts_allocate((int64_t)(size + packed_size), 1, "the picture", err);
    if (!rows) return TS_NO_MEMORY;
    ts_cairo.surface_flush(surface);
    const uint32_t *row = (const uint32_t *)ts_cairo.image_surface_get_data(surface);
    for (int j = 0; j < height; j++, row += step)
        filter_row(row, j ? row - step : NULL, width, rows + (size_t)j * row_bytes);
    const bool failed = ts_cairo.compress2(rows + size, &packed_size, rows, size, EFFORT);
    if (!failed) {
        enum { HEADER_BYTES = 13 };
        const uint32_t header[] = {htobe32((uint32_t)width), htobe32((uint32_t)height),
                                   htole32(BITS | RGB << 8), 0};
        fputs("\x89PNG\r\n\x1a\n", stream);
        write_chunk(stream, "IHDR", header, HEADER_BYTES);
        write_chunk(stream, "IDAT", rows + size, packed_size);
        write_chunk(stream, "IEND", "", 0);
    }
    free(rows);
    return failed ? TS_FAIL(err, TS_NO_MEMORY, "no memory for the picture") : TS_OK;
}
