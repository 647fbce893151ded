#ifndef TS_SCORE_H
#define TS_SCORE_H
#include <stdint.h>

/* Means over the rows that have both a prediction and a truth. The interval score and the coverage
 * are those of the central 95% interval. */
typedef struct ts_scores {
    int64_t count;
    double mae, rmse, crps, interval, coverage;
} ts_scores;

/* Scores Gaussian predictions whose variance is variances[i] + noises[i]. */
ts_scores ts_score(int64_t n, const double *means, const double *variances, const double *noises,
                   const double *truths);
#endif
