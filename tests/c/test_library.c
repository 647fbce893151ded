/* A client of the shared library, which sees only the public header. */
#include <string.h>
#include <tessera.h>

#include "check.h"

enum { N = 200 };
static const double PI = 3.14159265358979323846;
static const tessera_model_options MARKOV = {.covariance = "exponential", .trend = "none"};
static const tessera_parameters TRUTH = {.variance = 2, .range = 3};
static const tessera_accuracy F64 = {.precision = "f64"};
static double x[N], z[N];
static const tessera_sites LINE = {.count = N, .dimension = 1, .coordinates = {x}};
static tessera_error err;

#define REFUSES(text, call) CHECK((call) == -1 && strstr(err.message, text))

static void make_data(void)
{
    for (int i = 0; i < N; i++) {
        x[i] = i;
        z[i] = (i ? 0.7 * z[i - 1] : 0) + sin(i * i);
    }
}

/* On a unit grid, the exponential covariance is that of an AR(1) process. */
static double markov_loglik(int n, double variance, double range)
{
    const double rho = exp(-1 / range), rest = 1 - rho * rho;
    double quadratic = z[0] * z[0];
    for (int i = 1; i < n; i++) quadratic += pow(z[i] - rho * z[i - 1], 2) / rest;
    return -(n * log(2 * PI * variance) + (n - 1) * log(rest) + quadratic / variance) / 2;
}

static tessera_model *new_model(const tessera_sites *sites, const double *values,
                                const tessera_model_options *options)
{
    tessera_model *model;
    if (!CHECK(!tessera_model_new(sites, values, options, &model, &err))) puts(err.message);
    return model;
}

static void likelihood_is_markov_and_skips_missing_rows(void)
{
    double values[N];
    memcpy(values, z, sizeof z);
    values[N - 1] = NAN;
    tessera_model *model = new_model(&LINE, values, &MARKOV);
    memset(values, 0, sizeof values);
    tessera_likelihood got = {0};
    CHECK(!tessera_model_loglik(model, &TRUTH, &F64, &got, &err));
    CHECK_NEAR(markov_loglik(N - 1, 2, 3), got.value, 1e-9);
    CHECK(!tessera_model_loglik(model, &TRUTH, NULL, &got, &err));
    CHECK_NEAR(markov_loglik(N - 1, 2, 3), got.value, 0.01);
    CHECK(got.error >= 0 && got.error <= 0.01);
    tessera_model_free(model);
}

static void fit_reaches_the_maximum(void)
{
    tessera_model *model = new_model(&LINE, z, &MARKOV);
    tessera_parameters fixed = TESSERA_NO_PARAMETERS;
    fixed.nugget = 0;
    tessera_fit fit = {0};
    CHECK(!tessera_model_fit(model, &(tessera_fit_options){.fixed = &fixed}, &fit, &err));
    const tessera_parameters p = fit.estimates;
    CHECK(fit.converged && !fit.reason[0] && fit.terms == 0 && p.nugget == 0);
    CHECK(fit.standard_errors.range > 0 && isnan(fit.standard_errors.nugget));
    CHECK_NEAR(markov_loglik(N, p.variance, p.range), fit.loglik.value, 0.01);
    for (int i = -1; i <= 1; i++)
        for (int j = -1; j <= 1; j++)
            CHECK(markov_loglik(N, p.variance * (1 + 0.05 * i), p.range * (1 + 0.05 * j)) <
                  fit.loglik.value + 0.01);
    tessera_likelihood again;
    CHECK(!tessera_model_loglik(model, &p, NULL, &again, &err));
    tessera_model_free(model);
}

static void prediction_decays_from_the_last_site(void)
{
    tessera_model *model = new_model(&LINE, z, &MARKOV);
    const double at[] = {N + 1, NAN}, rho = exp(-2.0 / 3);
    tessera_sites targets = {.count = 2, .dimension = 1, .coordinates = {at}};
    double means[2] = {0}, variances[2] = {0};
    CHECK(!tessera_model_predict(model, &TRUTH, &targets, &F64, means, variances, &err));
    CHECK_NEAR(rho * z[N - 1], means[0], 1e-9);
    CHECK_NEAR(2 * (1 - rho * rho), variances[0], 1e-9);
    CHECK(isnan(means[1]) && isnan(variances[1]));
    CHECK(!tessera_model_predict(model, &TRUTH, &targets, NULL, means, NULL, &err));
    targets.dimension = 2;
    REFUSES("dimension", tessera_model_predict(model, &TRUTH, &targets, NULL, means, NULL, &err));
    tessera_model_free(model);
}

static void covariates_enter_the_trend(void)
{
    double height[N], values[N];
    for (int i = 0; i < N; i++) {
        height[i] = cos(i);
        values[i] = 5 - 4 * height[i] + 1e-3 * z[i];
    }
    tessera_sites sites = LINE;
    sites.covariate_count = 1;
    sites.covariates = (const double *const[]){height};
    tessera_model *model = new_model(&sites, values, NULL);
    tessera_fit fit = {0};
    CHECK(!tessera_model_fit(model, NULL, &fit, &err) && fit.terms == 2);
    CHECK_NEAR(5, fit.beta[0], 1e-2);
    CHECK_NEAR(-4, fit.beta[1], 1e-2);
    tessera_model_free(model);
}

static void the_sphere_takes_longitude_first(void)
{
    const double lon[] = {0, 180}, lat[] = {60, 60}, values[] = {1, -1};
    const tessera_sites sites = {.count = 2, .dimension = 2, .coordinates = {lon, lat}};
    tessera_model *model =
        new_model(&sites, values, &(tessera_model_options){"exponential", "sphere", "none"});
    const tessera_parameters p = {.variance = 1, .range = 6371}; /* the chord is one radius */
    const double rho = exp(-1);
    tessera_likelihood got = {0};
    CHECK(!tessera_model_loglik(model, &p, &F64, &got, &err));
    CHECK_NEAR(-log(2 * PI) - log(1 - rho * rho) / 2 - 1 / (1 - rho), got.value, 1e-9);
    tessera_model_free(model);
}

static void bad_input_is_named(void)
{
    tessera_model *model;
    tessera_sites sites = LINE;
    REFUSES("'value' is NULL", tessera_model_new(&LINE, NULL, NULL, &model, &err));
    CHECK(!model && tessera_model_new(NULL, z, NULL, &model, NULL) == -1);
    const tessera_model_options misspelt = {.covariance = "matren"};
    REFUSES("matren", tessera_model_new(&LINE, z, &misspelt, &model, &err));
    sites.dimension = 4;
    REFUSES("dimension", tessera_model_new(&sites, z, NULL, &model, &err));
    sites.dimension = 1;
    sites.count = INT64_MAX / 16;
    REFUSES("memory", tessera_model_new(&sites, z, NULL, &model, &err));

    model = new_model(&LINE, z, &MARKOV);
    const tessera_parameters negative = {.variance = 1, .range = -1};
    tessera_likelihood got;
    REFUSES("range must be positive", tessera_model_loglik(model, &negative, NULL, &got, &err));
    CHECK(!tessera_model_loglik(model, &TRUTH, NULL, &got, &err));
    tessera_model_free(model);
}

static void threads_can_be_set(void)
{
    CHECK(!tessera_set_threads(3, &err) && tessera_threads() == 3);
    REFUSES("not 0", tessera_set_threads(0, &err));
}

int main(void)
{
    make_data();
    RUN(likelihood_is_markov_and_skips_missing_rows);
    RUN(fit_reaches_the_maximum);
    RUN(prediction_decays_from_the_last_site);
    RUN(covariates_enter_the_trend);
    RUN(the_sphere_takes_longitude_first);
    RUN(bad_input_is_named);
    RUN(threads_can_be_set);
    return check_summary();
}
