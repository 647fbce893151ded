#include "linalg/precision.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool parse_bands(const char *text, ts_precision *out)
{
    static const char letters[] = "DSHB"; /* in ts_dtype's order */
    for (char *end; out->band_count < TS_MOST_BANDS; text = end + 2) {
        if (!isdigit((unsigned char)*text)) return false;
        const double percent = (double)strtol(text, &end, 10);
        const char *letter = *end ? strchr(letters, toupper((unsigned char)*end)) : NULL;
        if (!letter) return false;
        out->bands[out->band_count].dtype = (ts_dtype)(letter - letters);
        out->bands[out->band_count++].percent = percent;
        if (end[1] != ':') return end[1] == '\0';
    }
    return false;
}

ts_status ts_parse_precision(const char *text, ts_precision *out, ts_error *err)
{
    *out = (ts_precision){0};
    if (strcasecmp(text, "auto") == 0) return TS_OK;
    for (int dtype = 0; dtype < TS_FLOAT_TYPES; dtype++) {
        if (strcasecmp(text, ts_dtype_names[dtype]) != 0) continue;
        *out = ts_uniform_precision((ts_dtype)dtype);
        return TS_OK;
    }
    if (!parse_bands(text, out))
        return TS_FAIL(err, TS_INVALID,
                       "unknown precision '%.60s': use \"auto\", \"f64\", \"f32\", \"f16\", "
                       "\"bf16\", or up to %d bands in whole percent such as \"10D:30S:60H\" "
                       "(Double, Single, Half, Bf16)",
                       text, TS_MOST_BANDS);
    double total = 0;
    for (int i = 0; i < out->band_count; i++) total += out->bands[i].percent;
    if (total == 100) return TS_OK;
    return TS_FAIL(err, TS_INVALID, "the bands of precision '%.60s' add up to %g%%, not 100%%",
                   text, total);
}

bool ts_has_low_bands(const ts_precision *precision)
{
    for (int i = 0; i < precision->band_count; i++)
        if (precision->bands[i].dtype != TS_F64 && precision->bands[i].percent > 0) return true;
    return false;
}

static ts_dtype type_of_diagonal(const ts_precision *precision, const ts_matrix *a, int64_t away)
{
    double left = 100 * (double)away / (double)a->tile_rows;
    int band = 0;
    for (; band + 1 < precision->band_count && left >= precision->bands[band].percent; band++)
        left -= precision->bands[band].percent;
    return precision->bands[band].dtype;
}

void ts_apply_bands(const ts_precision *precision, const ts_matrix *a)
{
    for (int64_t away = 0; a->f32_diagonals && away < a->tile_rows + a->tile_columns; away++)
        a->f32_diagonals[away] = type_of_diagonal(precision, a, away) != TS_F64;
    for (ts_walk w = ts_tiles(a); ts_next(&w);) {
        w.tile->block.dtype = type_of_diagonal(precision, a, llabs(w.i - w.j));
        w.tile->adaptive = false;
        w.tile->weight = 1;
        w.tile->allowance = 0;
    }
}

void ts_forget_bands(const ts_matrix *a)
{
    if (a->f32_diagonals) memset(a->f32_diagonals, 0, (size_t)(a->tile_rows + a->tile_columns));
}
