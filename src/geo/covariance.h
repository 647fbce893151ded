/* What a covariance is made of: parameters, and a sum of terms that refer to them by number. */
#ifndef TS_COVARIANCE_H
#define TS_COVARIANCE_H
#include <stdbool.h>
#include <stdint.h>

enum { TS_MOST_PARAMETERS = 24, TS_MOST_SUMMANDS = 4, TS_NO_PARAMETER = -1 };

/* Every covariance begins with these; one that it has no use for is held fixed. */
typedef enum ts_parameter { TS_VARIANCE, TS_RANGE, TS_SMOOTHNESS, TS_NUGGET } ts_parameter;
enum { TS_USUAL_PARAMETERS = TS_NUGGET + 1 };

/* In the user's units. An infinite smoothness stands for the Gaussian covariance. */
typedef struct ts_parameters {
    double of[TS_MOST_PARAMETERS];
} ts_parameters;

typedef enum ts_role {
    TS_A_VARIANCE, /* grows with the first, which a fit can therefore profile out */
    TS_A_NOISE,    /* the same, and may be zero */
    TS_A_LENGTH,
    TS_A_DURATION,
    TS_A_POSITIVE,
    TS_A_NUMBER /* of either sign, so not searched by its logarithm */
} ts_role;

typedef struct ts_parameter_kind {
    ts_role role;
    /* A start: over the first variance or range for others of those, and over the span of the times
     * for a duration. The first variance's is the values' own, or NaN. */
    double typical;
    double step;         /* a large change in a number */
    double lower, upper; /* a fit's default bounds, where the role and the sites give none */
} ts_parameter_kind;

typedef enum ts_family { TS_MATERN, TS_POWERED, TS_GNEITING, TS_FUNCTION } ts_family;

/* Each int is a parameter's number, or TS_NO_PARAMETER. Pairs are for the two variables. */
typedef struct ts_summand {
    ts_family family;
    int variance[2], smoothness[2], correlation;
    int range[3], angle; /* for each axis of space; the angle, in degrees, turns the first two */
    int time_range, time_smoothness, interaction;
} ts_summand;

typedef struct ts_covariance {
    int count, summand_count;
    ts_parameter_kind kinds[TS_MOST_PARAMETERS];
    ts_summand summands[TS_MOST_SUMMANDS];
    int second_nugget, location, g, h;   /* the last three are Tukey's */
    uint64_t digest;                     /* tells it from other covariances and functions */
    struct ts_user_functions *functions; /* borrowed; of the summands that are a TS_FUNCTION */
} ts_covariance;

/* The isotropic Matérn covariance, with the four usual parameters. */
ts_covariance ts_matern_covariance(void);
bool ts_is_matern(const ts_covariance *covariance);

static inline bool ts_is_variance(const ts_covariance *covariance, int p)
{
    return covariance->kinds[p].role <= TS_A_NOISE;
}

/* The parameters with each variance over the first, which is the likeliest between two limits. */
typedef struct ts_shape {
    union {
        double of[TS_MOST_PARAMETERS];
        struct {
            double one, range, smoothness, ratio; /* the ratio is the nugget's */
        };
    };
    double least_variance, most_variance;
} ts_shape;

ts_shape ts_shape_of(const ts_covariance *covariance, const ts_parameters *parameters);
ts_parameters ts_parameters_of(const ts_covariance *covariance, const ts_shape *shape,
                               double variance);
#endif
