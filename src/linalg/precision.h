#ifndef TS_PRECISION_H
#define TS_PRECISION_H
#include "tile/walk.h"

enum { TS_MOST_BANDS = 8 };

/* Bands of tiles from the diagonal outward. With none, the precision is "auto". */
typedef struct ts_precision {
    int band_count;
    struct {
        ts_dtype dtype;
        double percent;
    } bands[TS_MOST_BANDS];
} ts_precision;

static inline ts_precision ts_uniform_precision(ts_dtype dtype)
{
    return (ts_precision){1, {{dtype, 100}}};
}

/* "auto", a floating-point type's name, or bands such as "10D:30S:60H". */
ts_status ts_parse_precision(const char *text, ts_precision *out, ts_error *err);

/* Whether any band is less precise than f64. */
bool ts_has_low_bands(const ts_precision *precision);

/* Sets the tiles' types by the bands, and has their updates' arithmetic follow. */
void ts_apply_bands(const ts_precision *precision, const ts_matrix *a);

/* For a matrix whose updates now choose their own arithmetic. */
void ts_forget_bands(const ts_matrix *a);
#endif
