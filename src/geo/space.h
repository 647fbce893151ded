/* The variables that a fit searches over.
 *
 * The variance and the trend are profiled out. What is left is the logarithms of the range and the
 * smoothness, and log(noise + offset). The noise is the nugget over the variogram at a short lag,
 * which the data pin down far better than the variance; the offset lets it reach zero.
 *
 * Further parameters add a variable each. Where one of them ties the covariance to the values'
 * unit, the variance is searched for too. */
#ifndef TS_SPACE_H
#define TS_SPACE_H
#include "geo/model.h"
#include "geo/newton.h"

/* NaN leaves a choice to the fit. Equal bounds fix a parameter. */
typedef struct ts_constraints {
    ts_parameters start, lower, upper;
} ts_constraints;

typedef struct ts_space {
    const ts_model *model;
    ts_parameters lower, upper;
    int count;
    int variable_of[TS_MOST_PARAMETERS]; /* -1 for none; the nugget's is the noise's */
    double least_ratio, most_ratio;
    double lag, offset;
    bool scales;           /* the covariance is the variance times a function of the shape */
    double further_offset; /* of a further nugget, over its typical value */
} ts_space;

/* The variance and the nugget must each be fixed or have no bounds. */
void ts_space_init(ts_space *space, const ts_model *model, const ts_constraints *constraints);

/* Keeps the nugget above this fraction of the variance; false if it already is, or cannot be. */
bool ts_space_raise_ratio(ts_space *space, double ratio);

/* Suits the variables to the neighbourhood of a shape, at which a typical conditional variance is
 * this fraction of the field's variance. Points found before no longer mean the same. */
void ts_space_adapt(ts_space *space, const ts_shape *shape, double conditional);

/* What turns the model's distances into typical values of the range p. */
double ts_space_range_unit(const ts_space *space, int p);

/* Sets the problem's count and bounds. */
void ts_space_bounds(const ts_space *space, ts_problem *problem);

ts_shape ts_space_shape(const ts_space *space, const double *x);

/* The point within the bounds that is nearest to the shape. */
void ts_space_point(const ts_space *space, const ts_shape *shape, double *x);

/* A start for the further parameters, in proportion to the shape's range and variance. */
void ts_space_suggest(const ts_space *space, const ts_parameters *given, double variance,
                      ts_shape *shape);

/* The ratio of nugget to variance at which the noise is 1. */
double ts_space_noise_unit(const ts_space *space, const ts_shape *shape);
#endif
