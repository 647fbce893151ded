#include "plot/picture.h"

#include <stdlib.h>

#include "io/output.h"
#include "plot/cairo_library.h"
#include "plot/png.h"

static ts_status check(int status, ts_error *err)
{
    if (!status) return TS_OK;
    return TS_FAIL(err, TS_IO, "cairo could not draw: %s", ts_cairo.status_to_string(status));
}

static int append(void *stream, const unsigned char *data, unsigned length)
{
    return fwrite(data, 1, length, stream) == length ? 0 : TS_CAIRO_STATUS_WRITE_ERROR;
}

static double channel(uint32_t colour, int shift)
{
    return (colour >> shift & 0xFF) / 255.0;
}

static void set_colour(const ts_picture *p, uint32_t colour)
{
    ts_cairo.set_source_rgba(p->context, channel(colour, 16), channel(colour, 8),
                             channel(colour, 0), channel(colour, 24));
}

/* A desktop's settings may ask for coloured fringes, which suit only its own screen. */
static void use_grey_antialiasing(const ts_picture *p)
{
    void *options = ts_cairo.font_options_create();
    ts_cairo.font_options_set_antialias(options, TS_CAIRO_ANTIALIAS_GRAY);
    ts_cairo.set_font_options(p->context, options);
    ts_cairo.font_options_destroy(options);
}

ts_status ts_picture_open(ts_picture *p, ts_picture_format format, int width, int height,
                          double scale, ts_error *err)
{
    const ts_status status = ts_cairo_load(err);
    if (status) return status;
    p->format = format;
    p->encoded = open_memstream(&p->bytes, &p->size);
    if (!p->encoded) return TS_FAIL(err, TS_NO_MEMORY, "no memory for the picture");
    if (format == TS_PNG)
        p->surface = ts_cairo.image_surface_create(
            TS_CAIRO_FORMAT_RGB24, (int)lround(width * scale), (int)lround(height * scale));
    else if (format == TS_SVG)
        p->surface = ts_cairo.svg_surface_create_for_stream(append, p->encoded, width, height);
    else
        p->surface = ts_cairo.pdf_surface_create_for_stream(append, p->encoded, width, height);
    p->context = ts_cairo.create(p->surface);
    if (format == TS_PNG) ts_cairo.scale(p->context, scale, scale);
    set_colour(p, UINT32_MAX);
    ts_cairo.paint(p->context);
    ts_cairo.set_line_cap(p->context, TS_CAIRO_ROUND);
    ts_cairo.set_line_join(p->context, TS_CAIRO_ROUND);
    use_grey_antialiasing(p);
    return check(ts_cairo.status(p->context), err);
}

void ts_picture_close(ts_picture *p)
{
    if (p->context) ts_cairo.destroy(p->context);
    if (p->surface) ts_cairo.surface_destroy(p->surface);
    if (p->encoded) fclose(p->encoded);
    free(p->bytes);
    *p = (ts_picture){0};
}

static void disc(const ts_picture *p, ts_point centre, double radius)
{
    ts_cairo.arc(p->context, centre.x, centre.y, radius, 0, 2 * M_PI);
    ts_cairo.fill(p->context);
}

static bool is_break(const ts_point *points, int64_t count, int64_t i)
{
    return i < 0 || i >= count || isnan(points[i].x);
}

void ts_picture_path(const ts_picture *p, const ts_point *points, int64_t count, uint32_t colour,
                     double width)
{
    set_colour(p, colour);
    for (int64_t i = 0; i < count; i++) {
        if (is_break(points, count, i)) continue;
        const bool starts = is_break(points, count, i - 1);
        (starts ? ts_cairo.move_to : ts_cairo.line_to)(p->context, points[i].x, points[i].y);
    }
    ts_cairo.set_line_width(p->context, width);
    (width > 0 ? ts_cairo.stroke : ts_cairo.fill)(p->context);
    for (int64_t i = 0; i < count; i++) /* a piece of one point has no length to stroke */
        if (!isnan(points[i].x) && is_break(points, count, i - 1) && is_break(points, count, i + 1))
            disc(p, points[i], width);
}

void ts_picture_discs(const ts_picture *p, const ts_point *points, int64_t count, uint32_t colour,
                      double radius)
{
    set_colour(p, colour);
    for (int64_t i = 0; i < count; i++) disc(p, points[i], radius);
}

/* cairo's pixels hold their colour multiplied by their opacity. */
static void fill_pixels(void *surface, const ts_image *image)
{
    uint32_t pixels[256];
    for (int level = 0; level < 256; level++) {
        const uint32_t colour = image->colours[level], alpha = colour >> 24;
        pixels[level] = alpha << 24;
        for (int shift = 0; shift < 24; shift += 8)
            pixels[level] |= (uint32_t)lround(channel(colour, shift) * alpha) << shift;
    }
    unsigned char *data = ts_cairo.image_surface_get_data(surface);
    const int64_t stride = ts_cairo.image_surface_get_stride(surface);
    for (int64_t j = 0; j < image->height; j++) {
        uint32_t *row = (uint32_t *)(data + j * stride);
        for (int i = 0; i < image->width; i++) row[i] = pixels[image->levels[i + j * image->width]];
    }
    ts_cairo.surface_mark_dirty(surface);
}

ts_status ts_picture_image(const ts_picture *p, const ts_image *image, ts_point corner,
                           ts_point size, ts_error *err)
{
    void *source =
        ts_cairo.image_surface_create(TS_CAIRO_FORMAT_ARGB32, image->width, image->height);
    const ts_status status = check(ts_cairo.surface_status(source), err);
    if (!status) {
        fill_pixels(source, image);
        ts_cairo.save(p->context);
        ts_cairo.translate(p->context, corner.x, corner.y);
        ts_cairo.scale(p->context, size.x / image->width, size.y / image->height);
        ts_cairo.set_source_surface(p->context, source, 0, 0);
        ts_cairo.pattern_set_filter(ts_cairo.get_source(p->context), TS_CAIRO_FILTER_NEAREST);
        ts_cairo.paint(p->context);
        ts_cairo.restore(p->context);
    }
    ts_cairo.surface_destroy(source);
    return status;
}

static void set_font(const ts_picture *p, ts_font font)
{
    ts_cairo.select_font_face(p->context, "sans-serif", 0, font.bold);
    ts_cairo.set_font_size(p->context, font.size);
}

double ts_picture_measure(const ts_picture *p, const char *text, ts_font font)
{
    ts_cairo_extents extents = {0};
    set_font(p, font);
    ts_cairo.text_extents(p->context, text, &extents);
    return extents.x_advance;
}

void ts_picture_text(const ts_picture *p, const char *text, ts_font font, ts_point start,
                     bool upright, uint32_t colour)
{
    ts_cairo.save(p->context);
    set_font(p, font);
    set_colour(p, colour);
    ts_cairo.move_to(p->context, start.x, start.y);
    if (upright) ts_cairo.rotate(p->context, -M_PI / 2);
    ts_cairo.show_text(p->context, text);
    ts_cairo.new_path(p->context);
    ts_cairo.restore(p->context);
}

static ts_status encode(const ts_picture *p, ts_error *err)
{
    if (p->format == TS_PNG) return ts_write_png(p->surface, p->encoded, err);
    ts_cairo.surface_finish(p->surface);
    return check(ts_cairo.surface_status(p->surface), err);
}

ts_status ts_picture_save(const ts_picture *p, const char *path, ts_error *err)
{
    ts_status status;
    ts_output out;
    if ((status = check(ts_cairo.status(p->context), err))) return status;
    if ((status = encode(p, err))) return status;
    if (fflush(p->encoded) || ferror(p->encoded))
        return TS_FAIL(err, TS_NO_MEMORY, "no memory for the picture");
    if ((status = ts_output_begin(&out, path, false, err))) return status;
    if (fwrite(p->bytes, 1, p->size, out.stream) != p->size) status = ts_output_failure(&out, err);
    return ts_output_end(&out, status, err);
}
