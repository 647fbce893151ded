/* Writes a PNG with zlib. cairo's own writer tries five filters on each row and then searches hard
 * for matches, which takes ten times as long for a file of about the same size. */
#ifndef TS_PLOT_PNG_H
#define TS_PLOT_PNG_H
#include <stdio.h>

#include "base/error.h"

/* `surface` is a cairo image of 24-bit colours. The caller checks the stream. */
ts_status ts_write_png(void *surface, FILE *stream, ts_error *err);
#endif
