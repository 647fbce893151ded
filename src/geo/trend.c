#include "geo/trend.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "tile/routines.h"

/* A column is spent when this little of it is left, beside its size or beside its spread. */
static const double ROUNDING = 1e-15, COLLINEAR = 1e-9;

static double mean_product(const double *a, const double *b, int64_t n)
{
    long double sum = 0;
    for (int64_t i = 0; i < n; i++) sum += a[i] * b[i];
    return (double)(sum / (long double)n);
}

typedef enum verdict { INDEPENDENT, CONSTANT, DEPENDENT } verdict;

/* Gram and Schmidt's method, with a second pass, on column j of the basis. */
static verdict orthonormalise(ts_trend *trend, int j, int64_t n)
{
    double *column = trend->basis + j * n, largest = 0;
    bool varies = false;
    for (int64_t i = 0; i < n; i++) {
        largest = fmax(largest, fabs(column[i]));
        varies |= column[i] != column[0];
    }
    if (!varies) return CONSTANT;
    const double unit = ldexp(1, ilogb(largest));
    for (int64_t i = 0; i < n; i++) column[i] /= unit;
    const double centre =
        trend->terms && !trend->paired ? mean_product(trend->basis, column, n) : 0;
    for (int64_t i = 0; i < n; i++) column[i] -= centre;
    trend->centres[j] = centre * unit;
    const double spread = sqrt(mean_product(column, column, n));
    if (spread <= ROUNDING) return CONSTANT;
    for (int step = 0; step < 2 * j; step++) {
        const double *earlier = trend->basis + step % j * n;
        const double part = mean_product(earlier, column, n);
        for (int64_t i = 0; i < n; i++) column[i] -= part * earlier[i];
        trend->triangle[j][step % j] += part * unit;
    }
    const double left = sqrt(mean_product(column, column, n));
    if (left <= ROUNDING || left <= COLLINEAR * spread) return DEPENDENT;
    for (int64_t i = 0; i < n; i++) column[i] /= left;
    trend->triangle[j][j] = left * unit;
    return INDEPENDENT;
}

static ts_status refuse(verdict v, bool is_values, ts_column column, ts_error *err)
{
    if (is_values && v == CONSTANT)
        return TS_FAIL(err, TS_INVALID,
                       "the field is constant: column '%s' is %g in every row, so it has no "
                       "covariance to model",
                       column.name, column.values[0]);
    if (is_values)
        return TS_FAIL(err, TS_INVALID,
                       "the trend explains column '%s' exactly: what is left is constant, and has "
                       "no covariance to model",
                       column.name);
    return TS_FAIL(err, TS_INVALID, "the trend is collinear: column '%s' %s; leave it out",
                   column.name,
                   v == CONSTANT ? "is constant, and the trend has a constant already"
                                 : "is a linear combination of the terms before it");
}

static double first_term(const ts_trend *trend, const ts_column *covariates, int64_t row)
{
    return trend->paired ? 1 - covariates[0].values[row] : 1;
}

ts_status ts_trend_init(ts_trend *trend, int terms, bool paired, const ts_column *covariates,
                        ts_column values, int64_t n, const int64_t *rows, ts_error *err)
{
    memset(trend, 0, sizeof *trend);
    trend->terms = terms;
    trend->paired = paired && terms > 1;
    if (!(trend->basis = ts_allocate(n * (terms + 1), sizeof(double), "the trend", err)))
        return TS_NO_MEMORY;
    for (int64_t i = 0; i < n; i++) trend->basis[i] = first_term(trend, covariates, rows[i]);
    trend->triangle[0][0] = terms > 0;
    if (trend->paired) orthonormalise(trend, 0, n);
    for (int j = terms > 0; j <= terms; j++) {
        const ts_column column = j == terms ? values : covariates[j - 1];
        for (int64_t i = 0; i < n; i++) trend->basis[i + j * n] = column.values[rows[i]];
        const verdict v = orthonormalise(trend, j, n);
        if (v != INDEPENDENT) return refuse(v, j == terms, column, err);
    }
    const double scale = ts_trend_scale(trend);
    if (scale > 1e-120 && scale < 1e120) return TS_OK;
    return TS_FAIL(err, TS_INVALID,
                   "column '%s' varies by about %.0e, outside 1e-120 to 1e120; change its unit",
                   values.name, scale);
}

void ts_trend_release(ts_trend *trend)
{
    free(trend->basis);
    trend->basis = NULL;
}

bool ts_gls_solve(const ts_trend *trend, ts_gls *gls)
{
    const int64_t p = trend->terms, size = p + 1;
    const double *l = gls->factor;
    if (ts_factor_block(&(ts_block){gls->factor, size, size, size, TS_F64}) >= 0) return false;
    gls->quadratic = l[p + p * size] * l[p + p * size];
    gls->weights[p] = 1;
    for (int64_t j = p - 1; j >= 0; j--) {
        double sum = 0;
        for (int64_t i = j + 1; i <= p; i++) sum -= l[i + j * size] * gls->weights[i];
        gls->weights[j] = sum / l[j + j * size];
    }
    return true;
}

/* u <- L^-1 u, where L's entry (i, j) is l[i * down + j * across]. */
static void substitute(const double *l, int64_t down, int64_t across, int64_t size, double *u)
{
    for (int64_t i = 0; i < size; i++) {
        for (int64_t j = 0; j < i; j++) u[i] -= l[i * down + j * across] * u[j];
        u[i] /= l[i * (down + across)];
    }
}

double ts_gls_variance(const ts_trend *trend, const ts_gls *gls, double *u)
{
    substitute(gls->factor, 1, trend->terms + 1, trend->terms, u);
    double sum = 0;
    for (int i = 0; i < trend->terms; i++) sum += u[i] * u[i];
    return sum;
}

/* From the constant and the centred covariates to the basis's terms. */
static void to_basis(const ts_trend *trend, double *terms)
{
    substitute((const double *)trend->triangle, TS_MOST_TERMS + 1, 1, trend->terms, terms);
}

void ts_trend_terms(const ts_trend *trend, const ts_column *covariates, int64_t row, double *terms)
{
    for (int j = 0; j < trend->terms; j++)
        terms[j] = j ? covariates[j - 1].values[row] - trend->centres[j]
                     : first_term(trend, covariates, row);
    to_basis(trend, terms);
}

static double centred_mean(const ts_trend *trend, const ts_gls *gls, const double *terms)
{
    double sum = 0;
    for (int j = 0; j < trend->terms; j++)
        sum +=
            terms[j] * (trend->triangle[trend->terms][j] - ts_trend_scale(trend) * gls->weights[j]);
    return sum;
}

double ts_trend_mean(const ts_trend *trend, const ts_gls *gls, const double *terms)
{
    return trend->centres[trend->terms] + centred_mean(trend, gls, terms);
}

void ts_trend_coefficients(const ts_trend *trend, const ts_gls *gls, double variance, double *beta,
                           double *errors)
{
    for (int k = 0; k < trend->terms; k++) {
        /* The intercept is the mean where the covariates are zero; a slope is a change of mean. */
        double terms[TS_MOST_TERMS];
        const bool slope = k > 0;
        for (int j = 0; j < trend->terms; j++)
            terms[j] = slope || j == 0 ? j == k : -trend->centres[j];
        to_basis(trend, terms);
        beta[k] = (slope ? centred_mean : ts_trend_mean)(trend, gls, terms);
        errors[k] = sqrt(variance * ts_gls_variance(trend, gls, terms));
    }
}
