/* What needs more digits than Lua has, or parts that it cannot reach. */
#include <float.h>
#include <stdlib.h>

#include "base/random.h"
#include "check.h"
#include "geo/exact.h"
#include "geo/simulate.h"
#include "tile/kernels.h"

enum { N = 300 };

static ts_error error;
static double x[N], y[N], z[N];

static long double closed_form(double smoothness, long double d)
{
    if (isinf(smoothness)) return expl(-d * d);
    return (1 + (smoothness > 1 ? d : 0) + (smoothness > 2 ? d * d / 3 : 0)) * expl(-d);
}

static double look_up(const ts_kernel_set *set, const ts_correlation_table *table, double distance)
{
    const double axis[TS_THIN] = {distance}, origin = 0;
    double out[TS_THIN];
    set->correlate(table, &(ts_points){{axis}, .dimension = 1},
                   &(ts_points){{&origin}, .dimension = 1},
                   &(ts_block){out, 1, 1, TS_THIN, TS_F64});
    return out[0];
}

static void tables_match_the_closed_forms(void)
{
    const double smoothnesses[] = {0.5, 1.5, 2.5, INFINITY};
    ts_correlation_table table = {0};
    for (int i = 0; i < 4; i++) {
        CHECK(
            !ts_tabulate(&(ts_correlation){0.37, smoothnesses[i], 1}, 1e-20, 1e6, &table, &error));
        for (const ts_kernel_set *const *set = ts_supported_kernels(); *set; set++) {
            CHECK(look_up(*set, &table, 0) == 1);
            for (int step = 0; step < 10000; step++) {
                const double d = 1e-10 * pow(1.003, step);
                CHECK_NEAR((double)closed_form(smoothnesses[i], d / (long double)0.37),
                           look_up(*set, &table, d), 2 * DBL_EPSILON);
            }
        }
    }
    ts_table_release(&table);
}

/* From mpmath's besselk at 40 digits. */
static void tables_match_bessel_functions(void)
{
    static const double cases[][3] = {
        {0.001, 0.001, 0.0139491728042963869}, {0.02, 1e-12, 0.670398751479055341},
        {0.24, 1e-05, 0.996191154314004468},   {0.24, 0.7, 0.278831894600618713},
        {0.8, 0.03, 0.995174459104377294},     {1, 1, 0.601907230197234575},
        {1, 12, 0.0000274890895772062538},     {2, 0.2, 0.990248585754657367},
        {3.7, 5, 0.177859757390704875},        {30, 9, 0.501648801530565254},
        {500, 40, 0.448898066081710843},       {10000, 150, 0.56975978877982252},
    };
    ts_correlation_table table = {0};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const double squared = cases[i][1] * cases[i][1];
        CHECK(!ts_tabulate(&(ts_correlation){1, cases[i][0], 1}, squared, squared, &table, &error));
        CHECK_NEAR(cases[i][2], ts_table_value(&table, squared), 2 * DBL_EPSILON);
    }
    ts_table_release(&table);
}

/* A plain Cholesky in long double, with a mean of zero. */
static double reference_loglik(int n, const double *p)
{
    static long double l[N + 1][N];
    long double total = n * logl(2 * (long double)M_PI);
    for (int i = 0; i <= n; i++) {
        for (int j = 0; j <= i && j < n; j++) {
            long double sum = i == n
                                  ? z[j]
                                  : p[TS_VARIANCE] * closed_form(p[TS_SMOOTHNESS],
                                                                 hypotl((long double)x[i] - x[j],
                                                                        (long double)y[i] - y[j]) /
                                                                     p[TS_RANGE]) +
                                        (i == j ? p[TS_NUGGET] : 0);
            for (int k = 0; k < j; k++) sum -= l[i][k] * l[j][k];
            l[i][j] = i == j ? sqrtl(sum) : sum / l[j][j];
            total += i == j ? logl(sum) : i == n ? l[i][j] * l[i][j] : 0;
        }
    }
    return (double)(-total / 2);
}

/* Draws z on a jittered or a regular grid, and models it. */
static ts_model *draw_model(int n, const ts_parameters *truth, uint64_t seed, bool regular)
{
    ts_jittered_grid(n, seed, x, y);
    for (int i = 0; regular && i < n; i++)
        x[i] = floor(18 * x[i]) / 18, y[i] = floor(18 * y[i]) / 18;
    ts_observations from = {.coordinates = {{x, y}, 2, false, .count = n}};
    ts_model *model;
    if (ts_model_new(&from, &model, &error) ||
        ts_model_simulate(model, truth, &(ts_accuracy){0}, seed, z, &error))
        abort();
    ts_model_free(model);
    from.values = (ts_column){"z", z};
    if (ts_model_new(&from, &model, &error)) abort();
    return model;
}

static void reported_errors_hold_up_to_the_limit_of_f64(void)
{
    static const ts_parameters fields[] = {{{2, 0.3, 1.5, 0}},
                                           {{2, 1, 2.5, 0}},
                                           {{2, 3, 2.5, 0}},
                                           {{2, 6, 2.5, 0}},
                                           {{2, 0.15, INFINITY, 0}},
                                           {{2, 0.19, INFINITY, 0}},
                                           {{2, 0.5, INFINITY, 1e-11}},
                                           {{2, 0.5, INFINITY, 1e-12}}};
    int beyond_tolerance = 0, within_tolerance = 0;
    for (size_t i = 0; i < 4 * sizeof fields / sizeof *fields; i++) {
        ts_model *model = draw_model(N, &fields[i / 4], i, i & 1);
        ts_accuracy accuracy = {.tolerance = 0.01, .tile = 48};
        if (i & 2) accuracy.precision = ts_uniform_precision(TS_F64);
        ts_engine *exact;
        ts_likelihood l = {0};
        const ts_shape shape = ts_shape_of(&model->covariance, &fields[i / 4]);
        CHECK(!ts_engine_new(model, &accuracy, &exact, &error) &&
              !ts_engine_evaluate(exact, &shape, &l, &error));
        CHECK_NEAR(reference_loglik(N, fields[i / 4].of), l.value, l.error);
        *(l.error > 0.01 ? &beyond_tolerance : &within_tolerance) += 1;
        ts_engine_free(exact);
        ts_model_free(model);
    }
    CHECK(beyond_tolerance >= 4 && within_tolerance >= 4);
}

static void vecchia_is_exact_when_every_site_is_a_neighbour(void)
{
    const ts_parameters truth = {{2, 0.3, 1.5, 0.1}};
    for (int n = 2; n <= 42; n += 5) {
        ts_model *model = draw_model(n, &truth, 1, false);
        const ts_shape shape = ts_shape_of(&model->covariance, &truth);
        const ts_accuracy accuracy = {.method = TS_VECCHIA, .neighbours = n - 1};
        ts_engine *engine;
        ts_likelihood l = {0};
        CHECK(!ts_engine_new(model, &accuracy, &engine, &error) &&
              !ts_engine_evaluate(engine, &shape, &l, &error));
        CHECK_NEAR(reference_loglik(n, truth.of), l.value, 1e-11);
        ts_engine_free(engine);
        ts_model_free(model);
    }
}

static void searches_find_the_nearest_sites(void)
{
    ts_random_normal((ts_random){3, TS_STREAM_RANDN}, 0, N, x);
    ts_random_normal((ts_random){4, TS_STREAM_RANDN}, 0, N, y);
    ts_sites sites;
    if (!CHECK(!ts_sites_init(&sites, &(ts_coordinates){{x, y}, 2, false, .count = N},
                              (ts_arrangement){.unit = 1, .coarse = 24}, &error)))
        return;
    for (int64_t i = 0; i < N; i++) {
        ts_search search = {.wanted = 2};
        ts_sites_nearest(&sites, &sites.points, i, &search);
        int closer = 0;
        for (int j = 0; j < N; j++)
            closer += hypot(x[j] - x[sites.rows[i]], y[j] - y[sites.rows[i]]) <=
                      sqrt(search.squared[1]) * (1 + 1e-12);
        CHECK(search.found == 2 && closer == 2);
    }
    ts_sites_release(&sites);
}

int main(void)
{
    RUN(tables_match_the_closed_forms);
    RUN(tables_match_bessel_functions);
    RUN(reported_errors_hold_up_to_the_limit_of_f64);
    RUN(vecchia_is_exact_when_every_site_is_a_neighbour);
    RUN(searches_find_the_nearest_sites);
    return check_summary();
}
