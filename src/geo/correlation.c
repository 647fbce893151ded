/* A Matérn correlation is a mixture of Gaussians: with s = (d/range)^2 and u Gamma-distributed of
 * shape nu, it is the mean of exp(-s/4u). The trapezoid rule in log u converges geometrically and
 * gives a short sum of w exp(-a s), whose Taylor series in s is plain. No Bessel or Gamma function
 * is needed, and nothing overflows at any smoothness. */
#include "geo/correlation.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "geo/sites.h"
#include "tile/kernels.h"

enum { TAYLOR_TERMS = 12 };

static const double NEGLIGIBLE_EXPONENT = 46; /* exp(-46) is 1e-20 */
static const double SAME_SITE = 0x1p-300;     /* squared, where the extent is about 1 */

/* Terms in order of rising rate. */
typedef struct mixture {
    int64_t count;
    struct term {
        double weight, rate;
    } * terms;
} mixture;

/* The log of the Gamma density in t = log(u/nu), less its peak. */
static double log_density(double nu, double t)
{
    return -nu * (fabs(t) < 1e-4 ? t * t * (0.5 + t * (1.0 / 6 + t / 24)) : expm1(t) - t);
}

static ts_status mix(const ts_correlation *c, double least, mixture *out, ts_error *err)
{
    const double nu = fmax(c->smoothness, 1e-30);
    const bool gaussian = isinf(nu);
    const double step = 2 * M_PI / hypot(28, 9.3 * sqrt(nu));
    const double log_rate = -2 * log(c->range) - (gaussian ? 0 : log(4) + log(nu));
    int64_t top = 0, bottom = 0;
    if (!gaussian) {
        while (log_density(nu, (double)top * step) > -NEGLIGIBLE_EXPONENT - 2) top++;
        /* Below `lowest`, terms vanish at every tabulated distance, and weights are geometric. */
        const double lowest = fmin(log_rate + log(least / 2 / NEGLIGIBLE_EXPONENT), -42 - log(nu));
        while ((double)bottom * step > lowest &&
               log_density(nu, (double)bottom * step) > -NEGLIGIBLE_EXPONENT - 2)
            bottom--;
    }
    out->count = top - bottom + 1;
    if (!(out->terms = ts_allocate(out->count, sizeof *out->terms, "the covariance table", err)))
        return TS_NO_MEMORY;
    long double total = 0;
    for (int64_t k = 0; k < out->count; k++) {
        const double t = (double)(top - k) * step;
        const long double rate = gaussian ? 1 : expl(-t) / 4 / nu;
        out->terms[k] = (struct term){gaussian ? 1 : exp(log_density(nu, t)),
                                      (double)(rate / c->range / c->range)};
        total += out->terms[k].weight;
        if (k == out->count - 1 && !gaussian) total += out->terms[k].weight / expm1(nu * step);
    }
    for (int64_t k = 0; k < out->count; k++)
        out->terms[k].weight = (double)(out->terms[k].weight / total * c->amplitude);
    return TS_OK;
}

/* Replaces each power above the piece's degree by its best approximation of lower degree on
 * [-1/2, 1/2], by subtracting a multiple of the Chebyshev polynomial. */
static void economise(double *series)
{
    for (int degree = TAYLOR_TERMS - 1; degree >= TS_PIECE_TERMS; degree--) {
        double multiple = series[degree];
        for (int k = 1, power = degree; power >= 2; k++, power -= 2) {
            multiple *= -(double)(power * (power - 1)) / (16.0 * k * (degree - k));
            series[power - 2] -= multiple;
        }
    }
}

static void expand(const mixture *m, double centre, double width, double *piece)
{
    double series[TAYLOR_TERMS] = {0};
    long double value = 0;
    for (const struct term *term = m->terms;
         term < m->terms + m->count && term->rate * centre < NEGLIGIBLE_EXPONENT; term++) {
        double moment = term->weight * exp(-term->rate * centre);
        value += moment;
#pragma GCC unroll 16
        for (int power = 1; power < TAYLOR_TERMS; power++)
            series[power] += moment *= -term->rate * width;
    }
    double factorial = 1;
    for (int power = 2; power < TAYLOR_TERMS; power++) series[power] /= factorial *= power;
    economise(series);
    series[0] = (double)(series[0] + value);
    memcpy(piece, series, TS_PIECE_TERMS * sizeof *piece);
}

typedef union double_bits {
    double value;
    int64_t bits;
} double_bits;

ts_status ts_tabulate(const ts_correlation *correlation, double least, double most,
                      ts_correlation_table *table, ts_error *err)
{
    ts_table_release(table);
    /* The margins allow for distances that were rounded another way. */
    least = fmax(fmin(least, most) * 0.999, SAME_SITE);
    mixture m;
    const ts_status status = mix(correlation, least, &m, err);
    if (status) return status;
    most = fmax(fmin(most * 1.001, NEGLIGIBLE_EXPONENT / m.terms[0].rate), least);

    table->piece_bits = correlation->smoothness <= 2 ? 4 : 5;
    const int shift = 52 - table->piece_bits;
    table->first = ((double_bits){least}.bits >> shift) - 1;
    table->count = ((double_bits){most}.bits >> shift) - table->first + 2;
    table->pieces = ts_allocate_zeroed(table->count, TS_PIECE_TERMS * sizeof(double),
                                       "the covariance table", err);
    if (table->pieces) {
        table->pieces[0] = correlation->amplitude;
#pragma omp parallel for schedule(static, 8) if (table->count * m.count > 10000)
        for (int64_t i = 1; i < table->count - 1; i++) {
            const double start = (double_bits){.bits = (table->first + i) << shift}.value;
            const double end = (double_bits){.bits = (table->first + i + 1) << shift}.value;
            expand(&m, (start + end) / 2, end - start, table->pieces + i * TS_PIECE_TERMS);
        }
    }
    free(m.terms);
    return table->pieces ? TS_OK : TS_NO_MEMORY;
}

void ts_table_release(ts_correlation_table *table)
{
    free(table->pieces);
    table->pieces = NULL;
}

double ts_table_value(const ts_correlation_table *table, double squared)
{
    const double distance[TS_THIN] = {sqrt(squared)}, origin = 0;
    double values[TS_THIN];
    ts_kernels()->correlate(table, &(ts_points){{distance}, 1}, &(ts_points){{&origin}, 1},
                            &(ts_block){values, 1, 1, TS_THIN, TS_F64});
    return values[0];
}

static void fill_correlations(const ts_source *source, int64_t row, int64_t column,
                              const ts_block *out)
{
    const ts_correlation_source *c = (const ts_correlation_source *)source;
    const ts_points rows = ts_points_from(c->rows, row);
    const ts_points columns = ts_points_from(c->columns, column);
    ts_kernels()->correlate(c->table, &rows, &columns, out);
    for (int64_t j = 0; c->rows == c->columns && j < out->columns; j++) {
        const int64_t i = column + j - row;
        if (i >= 0 && i < out->rows) *(double *)ts_block_at(out, i, j) = 1;
    }
}

ts_correlation_source ts_correlations(const ts_correlation_table *table, const ts_points *rows,
                                      const ts_points *columns)
{
    return (ts_correlation_source){
        {fill_correlations, &ts_device_correlations}, table, rows, columns};
}
