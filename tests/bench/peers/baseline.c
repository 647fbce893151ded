/* The peers of the benchmark: LAPACK's Cholesky alone, and ExaGeoStat's method in plain C.
 * It shares no code with Tessera. Each command prints one line of key=value pairs. */
#include <cblas.h>
#include <err.h>
#include <gsl/gsl_errno.h>
#include <gsl/gsl_sf_bessel.h>
#include <gsl/gsl_statistics_double.h>
#include <lapack.h>
#include <math.h>
#include <nlopt.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { VARIANCE, RANGE, SMOOTHNESS, NUGGET, PARAMETERS };
enum { X, Y, Z, COLUMNS, MAX_ORDER = 1000000 };

typedef struct {
    int n, evaluations;
    double (*rows)[COLUMNS];
    double mean, *matrix, *residual;
} problem;

static void *resize(void *block, size_t doubles)
{
    block = realloc(block, doubles * sizeof(double));
    if (!block) errx(1, "cannot allocate %zu bytes", doubles * sizeof(double));
    return block;
}

static double parse_number(const char *text)
{
    char *end;
    const double value = strtod(text, &end);
    if (end == text || *end || !isfinite(value) || value < 0)
        errx(2, "'%s' is not a number of at least 0", text);
    return value;
}

static int parse_count(const char *text)
{
    const double value = parse_number(text);
    if (value < 1 || value > MAX_ORDER || value != floor(value))
        errx(2, "'%s' is not a whole number from 1 to %d", text, MAX_ORDER);
    return (int)value;
}

static void parse_row(const char *text, double row[COLUMNS], const char *path, int line)
{
    for (int column = 0; column < COLUMNS; column++) {
        char *end;
        row[column] = strtod(text, &end);
        const int ends_well = column < Z ? *end == ',' : end[strspn(end, " \r\n")] == '\0';
        if (end == text || !ends_well || !isfinite(row[column]))
            errx(1, "%s:%d: expected three numbers, separated by commas", path, line);
        text = end + 1;
    }
}

static problem read_problem(const char *path)
{
    FILE *file = fopen(path, "r");
    if (!file) err(1, "%s", path);
    problem p = {0};
    char *text = NULL;
    size_t text_size = 0, capacity = 0;
    for (int line = 1; getline(&text, &text_size, file) > 0; line++) {
        if (line == 1 || text[strspn(text, " \r\n")] == '\0') continue;
        if ((size_t)p.n == capacity) {
            capacity = 2 * capacity + 1024;
            p.rows = resize(p.rows, capacity * COLUMNS);
        }
        parse_row(text, p.rows[p.n++], path, line);
    }
    free(text);
    fclose(file);
    if (p.n < 2) errx(1, "%s: expected a header and at least two rows", path);
    p.mean = gsl_stats_mean(&p.rows[0][Z], COLUMNS, p.n);
    p.matrix = resize(NULL, (size_t)p.n * p.n);
    p.residual = resize(NULL, p.n);
    return p;
}

static void free_problem(problem *p)
{
    free(p->rows);
    free(p->matrix);
    free(p->residual);
}

static void fill_covariance(const problem *p, const double theta[PARAMETERS])
{
    const double nu = theta[SMOOTHNESS], scale = theta[VARIANCE] * exp2(1 - nu) / tgamma(nu);
#pragma omp parallel for schedule(dynamic, 8)
    for (int j = 0; j < p->n; j++) {
        double *column = p->matrix + (size_t)j * p->n;
        column[j] = theta[VARIANCE] + theta[NUGGET];
        for (int i = j + 1; i < p->n; i++) {
            const double dx = p->rows[i][X] - p->rows[j][X], dy = p->rows[i][Y] - p->rows[j][Y];
            const double r = sqrt(dx * dx + dy * dy) / theta[RANGE];
            column[i] = r > 0 ? scale * pow(r, nu) * gsl_sf_bessel_Knu(nu, r) : theta[VARIANCE];
        }
    }
}

/* NaN where the covariance is not positive definite. */
static double log_likelihood(problem *p, const double theta[PARAMETERS])
{
    p->evaluations++;
    fill_covariance(p, theta);
    int info;
    LAPACK_dpotrf("L", &p->n, p->matrix, &p->n, &info);
    if (info) return NAN;
    double half_logdet = 0;
    for (int i = 0; i < p->n; i++) {
        half_logdet += log(p->matrix[(size_t)i * p->n + i]);
        p->residual[i] = p->rows[i][Z] - p->mean;
    }
    cblas_dtrsv(CblasColMajor, CblasLower, CblasNoTrans, CblasNonUnit, p->n, p->matrix, p->n,
                p->residual, 1);
    const double quadratic = cblas_ddot(p->n, p->residual, 1, p->residual, 1);
    return -half_logdet - quadratic / 2 - p->n * log(2 * M_PI) / 2;
}

static void print_result(const problem *p, double seconds, double loglik,
                         const double theta[PARAMETERS])
{
    printf("n=%d seconds=%.6f evaluations=%d loglik=%.10f mean=%.17g variance=%.10g range=%.10g "
           "smoothness=%.10g nugget=%.10g",
           p->n, seconds, p->evaluations, loglik, p->mean, theta[VARIANCE], theta[RANGE],
           theta[SMOOTHNESS], theta[NUGGET]);
}

static void run_loglik(const char *path, char *const values[PARAMETERS])
{
    double theta[PARAMETERS];
    for (int k = 0; k < PARAMETERS; k++) {
        theta[k] = parse_number(values[k]);
        if (theta[k] == 0 && k != NUGGET) errx(2, "only the nugget may be 0");
    }
    problem p = read_problem(path);
    const double start = omp_get_wtime(), loglik = log_likelihood(&p, theta);
    if (isnan(loglik)) errx(1, "the covariance is not positive definite");
    print_result(&p, omp_get_wtime() - start, loglik, theta);
    free_problem(&p);
}

static double objective(unsigned count, const double *theta, double *gradient, void *p)
{
    (void)count, (void)gradient;
    const double loglik = log_likelihood(p, theta);
    return isnan(loglik) ? -1e30 : loglik; /* BOBYQA interpolates, so it needs a finite value */
}

static double span(const problem *p, int column)
{
    double low, high;
    gsl_stats_minmax(&low, &high, &p->rows[0][column], COLUMNS, p->n);
    return high - low;
}

static void run_fit(const char *path)
{
    problem p = read_problem(path);
    const double start = omp_get_wtime();
    const double variance = gsl_stats_variance(&p.rows[0][Z], COLUMNS, p.n);
    const double extent = hypot(span(&p, X), span(&p, Y));
    if (!(variance > 0 && extent > 0)) errx(1, "%s: the values or the sites do not vary", path);
    const double lower[] = {variance / 100, extent / 1000, 0.05, 0};
    const double upper[] = {variance * 100, extent * 10, 5, variance};
    double theta[] = {variance, extent / 10, 0.5, variance / 10}, loglik;

    nlopt_opt optimiser = nlopt_create(NLOPT_LN_BOBYQA, PARAMETERS);
    nlopt_set_max_objective(optimiser, objective, &p);
    nlopt_set_lower_bounds(optimiser, lower);
    nlopt_set_upper_bounds(optimiser, upper);
    nlopt_set_ftol_abs(optimiser, 1e-4);
    const nlopt_result result = nlopt_optimize(optimiser, theta, &loglik);
    if (result < 0 && result != NLOPT_ROUNDOFF_LIMITED)
        errx(1, "BOBYQA failed: %s", nlopt_result_to_string(result));
    print_result(&p, omp_get_wtime() - start, loglik, theta);
    nlopt_destroy(optimiser);
    free_problem(&p);
}

/* Diagonally dominant, with entries of like size, so the factor has no subnormals to slow it. */
static double time_dpotrf(double *matrix, int n, const char *triangle)
{
#pragma omp parallel for
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++)
            matrix[(size_t)j * n + i] = i == j ? n : 0.5 + (i ^ j) % 16 / 32.0;
    int info;
    const double start = omp_get_wtime();
    LAPACK_dpotrf(triangle, &n, matrix, &n, &info);
    if (info) errx(1, "dpotrf failed with info = %d", info);
    return omp_get_wtime() - start;
}

static void run_dpotrf(int n, int repeats)
{
    double *matrix = resize(NULL, (size_t)n * n), lower = INFINITY, upper = INFINITY;
    for (int repeat = 0; repeat < repeats; repeat++) {
        lower = fmin(lower, time_dpotrf(matrix, n, "L"));
        upper = fmin(upper, time_dpotrf(matrix, n, "U"));
    }
    const double best = fmin(lower, upper);
    printf("n=%d seconds=%.6f gflops=%.1f triangle=%s", n, best, pow(n, 3) / 3e9 / best,
           lower <= upper ? "lower" : "upper");
    free(matrix);
}

int main(int argc, char **argv)
{
    gsl_set_error_handler_off(); /* K_nu underflows to 0 between distant sites */
    if ((argc == 3 || argc == 4) && strcmp(argv[1], "dpotrf") == 0)
        run_dpotrf(parse_count(argv[2]), argc == 4 ? parse_count(argv[3]) : 1);
    else if (argc == 3 + PARAMETERS && strcmp(argv[1], "loglik") == 0)
        run_loglik(argv[2], argv + 3);
    else if (argc == 3 && strcmp(argv[1], "fit") == 0)
        run_fit(argv[2]);
    else
        errx(2, "usage: dpotrf N [repeats] | loglik FILE variance range smoothness nugget | "
                "fit FILE");

    char version[32] = "unknown";
    sscanf(openblas_get_config(), "OpenBLAS %31s", version);
    printf(" openblas=%s kernel=%s threads=%d\n", version, openblas_get_corename(),
           openblas_get_num_threads());
    return 0;
}
