/* A Matérn correlation is a mixture of Gaussians: with s = (d/range)^2 and u Gamma-distributed of
 * shape nu, it is the mean of exp(-s/4u). The trapezoid rule in log u converges geometrically and
 * gives a short sum of w exp(-a s), whose Taylor series in s is plain. No Bessel or Gamma function
 * is needed, and nothing overflows at any smoothness. */
#include "geo/correlation.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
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

/* The margins allow for distances that were rounded another way. */
static double least_covered(double least, double most)
{
    return fmax(fmin(least, most) * 0.999, SAME_SITE);
}

static ts_status new_table(double least, double most, int piece_bits, double at_zero,
                           ts_correlation_table *table, ts_error *err)
{
    const int shift = 52 - piece_bits;
    table->piece_bits = piece_bits;
    table->first = ((double_bits){least}.bits >> shift) - 1;
    table->count = ((double_bits){fmax(most, least)}.bits >> shift) - table->first + 2;
    table->pieces = ts_allocate_zeroed(table->count, TS_PIECE_TERMS * sizeof(double),
                                       "the covariance table", err);
    if (table->pieces) table->pieces[0] = at_zero;
    return table->pieces ? TS_OK : TS_NO_MEMORY;
}

static double piece_start(const ts_correlation_table *table, int64_t i)
{
    return (double_bits){.bits = (table->first + i) << (52 - table->piece_bits)}.value;
}

ts_status ts_tabulate(const ts_correlation *correlation, double least, double most,
                      ts_correlation_table *table, ts_error *err)
{
    ts_table_release(table);
    least = least_covered(least, most);
    mixture m;
    ts_status status = mix(correlation, least, &m, err);
    if (status) return status;
    most = fmin(most * 1.001, NEGLIGIBLE_EXPONENT / m.terms[0].rate);
    status = new_table(least, most, correlation->smoothness <= 2 ? 4 : 5, correlation->amplitude,
                       table, err);
    const int64_t last = status ? 0 : table->count - 1;
#pragma omp parallel for schedule(static, 8) if (last * m.count > 10000)
    for (int64_t i = 1; i < last; i++) {
        const double start = piece_start(table, i), end = piece_start(table, i + 1);
        expand(&m, (start + end) / 2, end - start, table->pieces + i * TS_PIECE_TERMS);
    }
    free(m.terms);
    return status;
}

/* The polynomial through values at the nodes, by divided differences. */
static void interpolate(const double *nodes, double *values)
{
    enum { N = TS_PIECE_TERMS };
    for (int k = 1; k < N; k++)
        for (int i = N - 1; i >= k; i--)
            values[i] = (values[i] - values[i - 1]) / (nodes[i] - nodes[i - k]);
    for (int k = N - 2; k >= 0; k--)
        for (int i = k; i < N - 1; i++) values[i] -= nodes[k] * values[i + 1];
}

ts_status ts_tabulate_profile(ts_profile *profile, const double *numbers, double least, double most,
                              ts_correlation_table *table, ts_error *err)
{
    ts_table_release(table);
    const ts_status status =
        new_table(least_covered(least, most), most * 1.001, 5, profile(0, numbers), table, err);
    double nodes[TS_PIECE_TERMS]; /* Chebyshev's */
    for (int k = 0; k < TS_PIECE_TERMS; k++) nodes[k] = cos(M_PI * (k + 0.5) / TS_PIECE_TERMS) / 2;
    for (int64_t i = 1; !status && i < table->count - 1; i++) {
        const double start = piece_start(table, i), width = piece_start(table, i + 1) - start;
        double *piece = table->pieces + i * TS_PIECE_TERMS;
        for (int k = 0; k < TS_PIECE_TERMS; k++)
            piece[k] = profile(start + width * (0.5 + nodes[k]), numbers);
        interpolate(nodes, piece);
    }
    return status;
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
    ts_kernels()->correlate(table, &(ts_points){{distance}, .dimension = 1},
                            &(ts_points){{&origin}, .dimension = 1},
                            &(ts_block){values, 1, 1, TS_THIN, TS_F64});
    return values[0];
}
