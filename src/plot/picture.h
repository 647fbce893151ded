/* A drawing on white that becomes a PNG, SVG or PDF file. y points down, colours are 0xAARRGGBB
 * and text is UTF-8. A failure while drawing is kept, and reported on saving. */
#ifndef TS_PLOT_PICTURE_H
#define TS_PLOT_PICTURE_H
#include <stdio.h>

#include "plot/marks.h"

typedef enum ts_picture_format { TS_PNG, TS_SVG, TS_PDF } ts_picture_format;

/* Must not move while it is open. A zeroed one is closed. */
typedef struct ts_picture {
    void *surface, *context;
    ts_picture_format format;
    FILE *encoded; /* gathers the file in `bytes` */
    char *bytes;
    size_t size;
} ts_picture;

typedef struct ts_font {
    double size;
    bool bold;
} ts_font;

/* Levels row by row, each an index into 256 colours. */
typedef struct ts_image {
    const uint8_t *levels;
    const uint32_t *colours;
    int width, height;
} ts_image;

/* A PNG has `scale` pixels to the unit. The caller closes the picture after a failure too. */
ts_status ts_picture_open(ts_picture *p, ts_picture_format format, int width, int height,
                          double scale, ts_error *err);
void ts_picture_close(ts_picture *p);

/* Strokes the pieces between NaN points, or fills them if the width is 0. */
void ts_picture_path(const ts_picture *p, const ts_point *points, int64_t count, uint32_t colour,
                     double width);
void ts_picture_discs(const ts_picture *p, const ts_point *points, int64_t count, uint32_t colour,
                      double radius);
ts_status ts_picture_image(const ts_picture *p, const ts_image *image, ts_point corner,
                           ts_point size, ts_error *err);

double ts_picture_measure(const ts_picture *p, const char *text, ts_font font);

/* `start` is where the baseline begins; upright text runs from there to the top. */
void ts_picture_text(const ts_picture *p, const char *text, ts_font font, ts_point start,
                     bool upright, uint32_t colour);

/* Ends the drawing. The file appears whole or not at all. */
ts_status ts_picture_save(const ts_picture *p, const char *path, ts_error *err);
#endif
