/* cairo, opened on first use. Its binary interface is stable, so the few calls that we make are
 * declared here, and a build needs none of its headers. Its objects are void * and its enums int.
 */
#ifndef TS_CAIRO_LIBRARY_H
#define TS_CAIRO_LIBRARY_H
#include "base/error.h"

enum {
    TS_CAIRO_FORMAT_ARGB32 = 0,
    TS_CAIRO_FORMAT_RGB24 = 1,
    TS_CAIRO_ROUND = 1, /* as a line's cap and as its join */
    TS_CAIRO_FILTER_NEAREST = 3,
    TS_CAIRO_ANTIALIAS_GRAY = 2,
    TS_CAIRO_STATUS_WRITE_ERROR = 11
};

typedef int ts_cairo_writer(void *closure, const unsigned char *data, unsigned length);

typedef struct ts_cairo_extents {
    double x_bearing, y_bearing, width, height, x_advance, y_advance;
} ts_cairo_extents;

/* clang-format off */
#define TS_CAIRO_FUNCTIONS(X) \
    X(void *, image_surface_create, int, int, int) \
    X(void *, svg_surface_create_for_stream, ts_cairo_writer *, void *, double, double) \
    X(void *, pdf_surface_create_for_stream, ts_cairo_writer *, void *, double, double) \
    X(unsigned char *, image_surface_get_data, void *) \
    X(int, image_surface_get_stride, void *) \
    X(int, image_surface_get_width, void *) \
    X(int, image_surface_get_height, void *) \
    X(void, surface_flush, void *) \
    X(void, surface_mark_dirty, void *) \
    X(void, surface_finish, void *) \
    X(void, surface_destroy, void *) \
    X(int, surface_status, void *) \
    X(void *, create, void *) \
    X(void, destroy, void *) \
    X(int, status, void *) \
    X(const char *, status_to_string, int) \
    X(void, save, void *) \
    X(void, restore, void *) \
    X(void, translate, void *, double, double) \
    X(void, scale, void *, double, double) \
    X(void, rotate, void *, double) \
    X(void, set_source_rgba, void *, double, double, double, double) \
    X(void, set_source_surface, void *, void *, double, double) \
    X(void *, get_source, void *) \
    X(void, pattern_set_filter, void *, int) \
    X(void, set_line_width, void *, double) \
    X(void, set_line_cap, void *, int) \
    X(void, set_line_join, void *, int) \
    X(void, new_path, void *) \
    X(void, move_to, void *, double, double) \
    X(void, line_to, void *, double, double) \
    X(void, arc, void *, double, double, double, double, double) \
    X(void, stroke, void *) \
    X(void, fill, void *) \
    X(void, paint, void *) \
    X(void *, font_options_create, void) \
    X(void, font_options_set_antialias, void *, int) \
    X(void, font_options_destroy, void *) \
    X(void, set_font_options, void *, const void *) \
    X(void, select_font_face, void *, const char *, int, int) \
    X(void, set_font_size, void *, double) \
    X(void, text_extents, void *, const char *, ts_cairo_extents *) \
    X(void, show_text, void *, const char *)

/* Those of zlib, which cairo brings with it. */
#define TS_ZLIB_FUNCTIONS(X) \
    X(unsigned long, compressBound, unsigned long) \
    X(int, compress2, void *, unsigned long *, const void *, unsigned long, int) \
    X(unsigned long, crc32, unsigned long, const void *, unsigned)
/* clang-format on */

/* ts_cairo.stroke is cairo_stroke, and so on, once ts_cairo_load has succeeded. */
typedef struct ts_cairo_library {
#define TS_CAIRO_MEMBER(result, name, ...) result (*(name))(__VA_ARGS__);
    TS_CAIRO_FUNCTIONS(TS_CAIRO_MEMBER)
    TS_ZLIB_FUNCTIONS(TS_CAIRO_MEMBER)
#undef TS_CAIRO_MEMBER
} ts_cairo_library;
extern ts_cairo_library ts_cairo;

ts_status ts_cairo_load(ts_error *err);
#endif
