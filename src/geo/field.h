/* A model at one shape, in the form that every method works on.
 *
 * The covariance matrix is variance total W^-1 A W^-1, where A has a unit diagonal and W is the
 * diagonal matrix of the points' weights. A method needs only A and `columns`. */
#ifndef TS_FIELD_H
#define TS_FIELD_H
#include "geo/correlation.h"
#include "geo/model.h"

/* Points as a field's tables take them. */
typedef struct ts_placed {
    ts_points points;
    const double *priors; /* a target's noise-free variance over variance total, if they differ */
    double *storage;
} ts_placed;

typedef struct ts_field {
    const ts_model *model;
    ts_shape shape;
    double signal, total; /* the summands' variances over the first, without and with the nugget */
    ts_placed sites;
    const double *columns; /* the trend's basis, transformed and weighted: whiten these */
    double log_jacobian;   /* of that change to the values */

    /* A's entries off the diagonal are `table` at the squared distances of the placed points, which
     * have at most three axes and no weights. So it is for most covariances of one summand. */
    bool plain;
    ts_correlation_table table;

    ts_summand_tables summands[TS_MOST_SUMMANDS];
    ts_coverage covered[TS_MOST_SUMMANDS][TS_SUMMAND_TABLES];
    ts_reach reach; /* of the tables */
    double *own_columns;
} ts_field;

/* Starts from a zeroed field or an earlier shape's, and keeps what still holds. Not collective.
 * `reach` may be NULL; otherwise the tables also cover those targets (see ts_model_reach).
 * TS_NOT_POSITIVE_DEFINITE says that the shape is not a covariance. */
ts_status ts_field_set(ts_field *field, const ts_model *model, const ts_shape *shape,
                       const ts_reach *reach, ts_error *err);
void ts_field_release(ts_field *field); /* accepts a zeroed one */

/* Arranges targets, and sets the field to cover their lags from each other too. Release *arranged
 * after a failure too. */
ts_status ts_field_set_with(ts_field *field, const ts_model *model, const ts_shape *shape,
                            const ts_coordinates *targets, ts_sites *arranged, ts_error *err);

/* Places targets that ts_model_arrange made. Frees what *out held. */
ts_status ts_field_place(const ts_field *field, const ts_sites *targets, ts_placed *out,
                         ts_error *err);
void ts_placed_release(ts_placed *placed);

/* Targets may coincide, or be too smooth a field for f64. Each gets a noise of its own: this part
 * of its variance, which grows with each failure. */
enum { TS_JITTER_TRIES = 3 };
double ts_jitter(int tries);

/* The nugget of point i's variable, over the first variance. */
double ts_nugget_at(const ts_field *field, const ts_points *points, int64_t i);

static inline double ts_weight_at(const ts_points *points, int64_t i)
{
    return points->weights ? points->weights[i] : 1;
}

/* Maps points of the model's axes to where Euclidean distance follows the first summand's
 * correlation, so that neighbours are best sought there. out[axis * stride + i] is point i's. */
void ts_field_stretch(const ts_field *field, const ts_points *points, int64_t count, double *out,
                      int64_t stride);

/* out_ij <- the correlation of placed points a_i and b_j, without noise. Writes whole multiples of
 * TS_THIN rows. */
void ts_field_block(const ts_field *field, const ts_points *a, const ts_points *b,
                    const ts_block *out);

/* The same for any pairs of placed points. */
void ts_field_pairs(const ts_field *field, const ts_pairs *pairs, double *out);

/* A on TS_THIN sets of `size` sites at once. sets[lane] lists a set; a negative member is padding,
 * independent of the rest. Entry (i, j <= i) goes to out[(i (i + 1) / 2 + j) TS_THIN + lane]. */
ts_status ts_field_sets(const ts_field *field, const int32_t *const sets[TS_THIN], int size,
                        double *out, ts_error *err);

/* Bounds the correlations, even conditional ones, of two boxes of the model's axes. */
double ts_field_bound(const ts_field *field, const ts_box *a, const ts_box *b);

/* The correlations of `rows` with `columns`. If they are the same points, the diagonal is 1. */
typedef struct ts_correlation_source {
    ts_source source;
    const ts_field *field;
    const ts_points *rows, *columns;
} ts_correlation_source;

extern const struct ts_device_source ts_device_correlations; /* of a plain field */

ts_correlation_source ts_correlations(const ts_field *field, const ts_points *rows,
                                      const ts_points *columns);

typedef struct ts_likelihood {
    double value;
    double error; /* a bound on the distance from the value in exact arithmetic */
    double variance;
    double scale; /* the covariance of the last column's residual, over A */
} ts_likelihood;

/* From log det A and the solved least squares of the columns. Leaves the error at zero. */
ts_likelihood ts_field_likelihood(const ts_field *field, bool restricted, double logdet,
                                  const ts_gls *gls);
#endif
