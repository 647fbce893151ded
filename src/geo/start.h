/* Where a fit's search may begin. */
#ifndef TS_START_H
#define TS_START_H
#include "geo/space.h"

enum { TS_MOST_STARTS = 10 };

/* Samples a coarse grid of rough and smooth fields, short and long ranges, and little and much
 * noise. Keeps the best noise for each field and range, likeliest first. A parameter that is given
 * takes the place of its grid. Further parameters are varied at the likeliest start. */
ts_status ts_find_starts(const ts_space *space, const ts_parameters *given,
                         const ts_problem *problem, ts_sample *starts, int *count, ts_error *err);

/* A climb seldom changes which summand has which scale. So this sets out->x to a start like one of
 * those, but in which summand k has the first one's variance and ranges, and the reverse. False if
 * the two are alike, or one is a function. */
bool ts_trade_scales(const ts_space *space, const ts_parameters *given, const ts_sample *start,
                     int k, ts_sample *out);
#endif
