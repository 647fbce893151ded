#include "geo/covariance.h"

#include <math.h>

ts_covariance ts_matern_covariance(void)
{
    enum { NONE = TS_NO_PARAMETER };
    const ts_summand matern = {.variance = {TS_VARIANCE, NONE},
                               .smoothness = {TS_SMOOTHNESS, NONE},
                               .correlation = NONE,
                               .range = {TS_RANGE, TS_RANGE, TS_RANGE},
                               .angle = NONE,
                               .time_range = NONE,
                               .time_smoothness = NONE,
                               .interaction = NONE};
    return (ts_covariance){.count = TS_USUAL_PARAMETERS,
                           .summand_count = 1,
                           .kinds = {{TS_A_VARIANCE, NAN},
                                     {TS_A_LENGTH, 1},
                                     {TS_A_POSITIVE, 0.5, .lower = 0.02, .upper = 30},
                                     {TS_A_NOISE}},
                           .summands = {matern},
                           .second_nugget = NONE,
                           .location = NONE,
                           .g = NONE,
                           .h = NONE};
}

bool ts_is_matern(const ts_covariance *covariance)
{
    return covariance->count == TS_USUAL_PARAMETERS && covariance->summands[0].family == TS_MATERN;
}

ts_shape ts_shape_of(const ts_covariance *covariance, const ts_parameters *parameters)
{
    const double variance = parameters->of[TS_VARIANCE];
    ts_shape shape = {.least_variance = variance, .most_variance = variance};
    for (int p = 0; p < covariance->count; p++)
        shape.of[p] = parameters->of[p] / (ts_is_variance(covariance, p) ? variance : 1);
    return shape;
}

ts_parameters ts_parameters_of(const ts_covariance *covariance, const ts_shape *shape,
                               double variance)
{
    ts_parameters parameters = {{0}};
    for (int p = 0; p < covariance->count; p++)
        parameters.of[p] = shape->of[p] * (ts_is_variance(covariance, p) ? variance : 1);
    return parameters;
}
