#include "geo/score.h"

#include <math.h>

static const double ALPHA = 0.05, NORMAL_QUANTILE = 1.959963984540054;

/* Gneiting and Raftery's closed form for a Gaussian. */
static double crps(double miss, double deviation)
{
    if (deviation == 0) return miss;
    const double z = miss / deviation;
    return miss * erf(z * M_SQRT1_2) + deviation * (M_SQRT2 * exp(-z * z / 2) - 1) / sqrt(M_PI);
}

ts_scores ts_score(int64_t n, const double *means, const double *variances, const double *noises,
                   const double *truths)
{
    ts_scores sum = {0};
    for (int64_t i = 0; i < n; i++) {
        if (isnan(truths[i]) || isnan(means[i])) continue;
        const double miss = fabs(truths[i] - means[i]), deviation = sqrt(variances[i] + noises[i]);
        const double half_width = NORMAL_QUANTILE * deviation;
        sum.count++;
        sum.mae += miss;
        sum.rmse += miss * miss;
        sum.crps += crps(miss, deviation);
        sum.interval += 2 * half_width + 2 / ALPHA * fmax(miss - half_width, 0);
        sum.coverage += isnan(half_width) ? NAN : (double)(miss <= half_width);
    }
    const double count = (double)sum.count;
    return (ts_scores){sum.count,        sum.mae / count,      sqrt(sum.rmse / count),
                       sum.crps / count, sum.interval / count, sum.coverage / count};
}
