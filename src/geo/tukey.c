#include "geo/tukey.h"

#include <math.h>

enum { MOST_STEPS = 200 };

ts_tukey ts_tukey_of(const ts_covariance *covariance, const ts_shape *shape, double total)
{
    return (ts_tukey){shape->of[covariance->location], sqrt(shape->most_variance * total),
                      shape->of[covariance->g], shape->of[covariance->h]};
}

/* (exp(g z) - 1) / g */
static double skewed(double g, double z)
{
    return fabs(g) < 1e-100 ? z : expm1(g * z) / g;
}

double ts_tukey_value(const ts_tukey *t, double z)
{
    return t->location + t->deviation * skewed(t->g, z) * exp(t->h * z * z / 2);
}

/* For y > 0, Newton's method on log(skewed(z) / y) + h z^2 / 2, within a bracket. */
static double solve(double g, double h, double y)
{
    const double without_tails = fabs(g) < 1e-100 ? y : log1p(g * y) / g;
    if (h == 0) return without_tails;
    double low = 0, high = INFINITY;
    double z = isfinite(without_tails) ? fmin(without_tails, 3) : 3;
    for (int step = 0; step < MOST_STEPS; step++) {
        const double u = skewed(g, z), excess = log(u / y) + h * z * z / 2;
        const double next = z - excess / (1 / u + g + h * z);
        if (fabs(next - z) <= 1e-9 * z) return next;
        *(excess > 0 ? &high : &low) = z;
        z = next > low && next < fmin(high, 4 * z) ? next : isinf(high) ? 2 * z : (low + high) / 2;
    }
    return NAN;
}

double ts_tukey_invert(const ts_tukey *t, double value, double *log_slope)
{
    const double y = (value - t->location) / t->deviation;
    const double z = y == 0 ? 0 : y > 0 ? solve(t->g, t->h, y) : -solve(-t->g, t->h, -y);
    *log_slope = t->h * z * z / 2 + log(exp(t->g * z) + t->h * z * skewed(t->g, z));
    return z;
}

/* The mean of (skewed(z) exp(h z^2 / 2))^power, for a power of 1 or 2. The second factor turns z's
 * density into a multiple of another normal one. */
static double raw_moment(const ts_tukey *t, ts_moments z, int power)
{
    const double g = t->g, tilt = power * t->h, shrinking = 1 - tilt * z.variance;
    if (!(shrinking > 0)) return INFINITY;
    const double m = z.mean / shrinking, v = z.variance / shrinking;
    const double multiple = exp(tilt * z.mean * m / 2) / sqrt(shrinking);
    const double mean = skewed(g, m + g * v / 2);
    return multiple *
           (power == 1 ? mean : mean * mean + exp(g * (2 * m + g * v)) * skewed(g * g, v));
}

ts_moments ts_tukey_moments(const ts_tukey *t, ts_moments z)
{
    const double mean = raw_moment(t, z, 1), square = raw_moment(t, z, 2);
    return (ts_moments){
        t->location + t->deviation * mean,
        isinf(square) ? square : t->deviation * t->deviation * fmax(square - mean * mean, 0)};
}
