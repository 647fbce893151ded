/* Thick-restart Lanczos with full orthogonalisation.
 *
 * Where the wanted values are crowded, it turns to a Chebyshev polynomial of A, which needs about
 * as many products but far fewer vectors to orthogonalise.
 *
 * One Krylov space has only one vector of each eigenspace. So the pairs that are found are locked,
 * and a new round starts from a random vector, until one finds nothing that belongs among them. */
#include <math.h>

#include "krylov/subspace.h"

enum { PROJECTION, EIGENVECTORS };
enum { FIRST_DEGREE = 5, LAST_DEGREE = 135, MOST_PASSES = 4, MOST_STALLS = 3 };

/* Rounding costs the last wanted pair as many digits as the polynomial favours the first by. */
#define WANTED_GAIN 1e2
#define WORST_GAIN 1e5

/* About the chance that the last round stops before it has met a repeated eigenvalue. */
#define RISK 1e-4

/* T_degree((centre - sign A) / radius). Degree 1 stands for A itself. An odd degree keeps values
 * beyond the far end of the interval from being taken for wanted ones. */
typedef struct filter {
    int degree;
    double centre, radius;
} filter;

typedef struct lanczos {
    ts_subspace *s;
    int wanted, basis;
    int locked;       /* the first vectors, which the round's own follow */
    int size, kept;   /* the round's vectors before a restart, and after one */
    double *found;    /* the values of the locked ones, and then of the round's */
    double *ritz;     /* of the projection */
    double last_norm; /* of the vector that follows the basis */
    double top;       /* of the spectrum, about */
    filter filter;
    int stalls;
} lanczos;

static int least(int a, int b)
{
    return a < b ? a : b;
}

static ts_vector *own(const lanczos *l, int j)
{
    return &l->s->vectors[l->locked + j];
}

/* T_1 = t x, and T_(n+1) = 2 t T_n - T_(n-1). */
static ts_status apply_filter(const lanczos *l, const ts_vector *x, ts_vector *y)
{
    ts_subspace *s = l->s;
    const filter *f = &l->filter;
    if (f->degree == 1) return ts_subspace_apply(s, x, y);
    ts_vector *terms[] = {y, &s->work[0], &s->work[1]};
    const ts_vector *last = x, *before = x;
    ts_status status = TS_OK;
    for (int n = 1; !status && n <= f->degree; n++) {
        const ts_vector *next = terms[(f->degree - n) % 3];
        const double factor = (n == 1 ? 1 : 2) / f->radius;
        const ts_step step = {TS_PASS_ADD_2,
                              {next, last, before},
                              .factors = {ts_constant(-s->sign * factor),
                                          ts_constant(f->centre * factor),
                                          ts_constant(n == 1 ? 0 : -1)}};
        status = ts_subspace_apply(s, last, next);
        if (!status) status = ts_sweep_vectors(s->space, 1, &step, 0, s->err);
        before = last, last = next;
    }
    return status;
}

/* Takes vectors `first` to before `index` out of that one, and adds their weights to `sums`. */
static ts_status project_out(ts_subspace *s, int first, int index, ts_number *sums, double *removed,
                             double *left)
{
    const int count = index - first;
    const ts_vector *basis = s->vectors + first, *w = s->vectors + index;
    ts_number *weights = s->numbers;
    const ts_status status = ts_vector_dots(s->space, count, basis, w, weights, s->err);
    *removed = 0;
    for (int i = 0; i < count; i++) {
        if (sums) sums[first + i] += weights[i];
        *removed += creal(weights[i] * conj(weights[i]));
        weights[i] = -weights[i];
    }
    return status ? status
                  : ts_vector_combine(s->space, count, basis, weights, 1, w, NULL, left, s->err);
}

/* Makes a vector a unit one, orthogonal to those before it, and gives the length that it had left.
 * If that is nothing, a random vector takes its place. */
static ts_status orthonormalize(ts_subspace *s, int index, ts_number *sums, double *length)
{
    const ts_vector *w = &s->vectors[index];
    double removed = 0, left = 0;
    ts_status status =
        sums && index > 2 ? project_out(s, index - 2, index, sums, &removed, &left) : TS_OK;
    *length = 0;
    for (int pass = 0; !status && pass < 2 * MOST_PASSES; pass++) {
        if (pass == MOST_PASSES && (status = ts_subspace_draw(s, w))) break;
        if ((status = project_out(s, 0, index, pass < MOST_PASSES ? sums : NULL, &removed, &left)))
            break;
        if (!(left > removed && left > 1e-280)) continue;
        if (pass < MOST_PASSES) *length = sqrt(left);
        return ts_vector_combine(s->space, 0, NULL, NULL, 1 / sqrt(left), w, NULL, NULL, s->err);
    }
    return status ? status : TS_FAIL(s->err, TS_INVALID, "no vector is orthogonal to the basis");
}

static bool fills_the_space(const lanczos *l)
{
    return l->locked + l->size == ts_space_size(l->s->space);
}

/* The projection is of sign A, or of minus the polynomial: the wanted values are its smallest. */
static ts_status extend(lanczos *l)
{
    ts_subspace *s = l->s;
    const ts_block h = ts_small_matrix(s, PROJECTION, l->size, l->size);
    const double sign = l->filter.degree == 1 ? s->sign : -1;
    ts_number *sums = s->numbers + s->order;
    ts_status status = TS_OK;
    for (int j = l->kept; !status && j < l->size; j++) {
        const int next = l->locked + j + 1;
        double unused;
        for (int i = 0; i < next; i++) sums[i] = 0;
        if ((status = apply_filter(l, own(l, j), own(l, j + 1)))) break;
        status = next == ts_space_size(s->space)
                     ? project_out(s, 0, next, sums, &unused, &l->last_norm)
                     : orthonormalize(s, next, sums, &l->last_norm);
        for (int i = 0; i <= j; i++) ts_block_put(&h, i, j, sign * sums[l->locked + i]);
    }
    return status;
}

/* The residual of a Ritz pair of the projection, as the recurrence has it. */
static double estimate(const lanczos *l, int j)
{
    const ts_block c = ts_small_matrix(l->s, EIGENVECTORS, l->size, l->size);
    return l->last_norm * cabs(ts_block_get(&c, l->size - 1, j));
}

static ts_status restart(lanczos *l)
{
    ts_subspace *s = l->s;
    const ts_block h = ts_small_matrix(s, PROJECTION, l->size, l->size);
    ts_block c = ts_small_matrix(s, EIGENVECTORS, l->size, l->size);
    ts_block_copy(TS_PLAIN, &h, &c);
    ts_status status = ts_small_eigenvectors(s, &c, l->ritz);
    if (status) return status;
    if (l->filter.degree == 1) {
        const double last = l->ritz[l->size - 1];
        s->norm = fmax(s->norm, fmax(fabs(l->ritz[0]), fabs(last)));
        l->top = fmax(l->top, last + estimate(l, l->size - 1) + 1e-3 * (last - l->ritz[0]));
    }
    c.columns = l->kept = least(l->size, (l->wanted + l->basis) / 2);
    status = ts_subspace_transform(s, own(l, 0), &c, own(l, 0));
    ts_swap_vectors(own(l, l->kept), own(l, l->size));
    ts_block_set(TS_WHOLE, 0, 0, &h);
    for (int j = 0; j < l->kept; j++) ts_block_put(&h, j, j, l->ritz[j]);
    return status;
}

/* The largest locked value that would push another out if it were repeated. */
static double last_to_check(const lanczos *l)
{
    const double last = l->found[l->locked - 1];
    for (int j = l->locked - 2; j >= 0; j--)
        if (l->found[j] < last - ts_subspace_target(l->s, last)) return l->found[j];
    return -INFINITY;
}

typedef struct verdict {
    int entering; /* the round's pairs that belong in the result */
    bool done;
} verdict;

/* A locked pair's error spreads to later ones, so all must meet the strictest target among them. A
 * value that is missing would have grown faster than the first Ritz vector, which has no more of it
 * than its residual over their distance. */
static ts_status judge(lanczos *l, verdict *v)
{
    double target = INFINITY, worst = 0, *values = l->found + l->locked;
    for (int j = 0; j < l->locked; j++)
        target = fmin(target, ts_subspace_target(l->s, l->found[j]));
    *v = (verdict){0};
    for (int j = 0; j < least(l->wanted, l->kept); j++, v->entering++) {
        double residual;
        const ts_status status = ts_subspace_measure(l->s, own(l, j), &values[j], &residual);
        if (status) return status;
        const double rival = l->locked ? l->found[l->locked - 1 - j] : INFINITY;
        if (l->locked && values[j] >= rival - ts_subspace_target(l->s, rival)) {
            if (j == 0)
                worst = residual, target = fmax(target, RISK * (values[0] - last_to_check(l)));
            break;
        }
        target = fmin(target, ts_subspace_target(l->s, values[j]));
        worst = fmax(worst, residual);
    }
    v->done = worst <= (l->locked ? 0.9 : 0.5) * target;
    return TS_OK;
}

static double gain(const filter *f, double value)
{
    return cosh(f->degree * acosh(fmax(1, (f->centre - value) / f->radius)));
}

/* A bound from above of the eigenvalue in a Ritz value's place. */
static double eigenvalue_bound(const lanczos *l, int j)
{
    const filter *f = &l->filter;
    if (f->degree == 1) return l->ritz[j];
    return f->centre - f->radius * cosh(acosh(fmax(1, -l->ritz[j])) / f->degree);
}

/* The highest degree within the gain, on an interval that begins a little after the wanted values.
 */
static filter choose_filter(const lanczos *l)
{
    const double first = fmin(eigenvalue_bound(l, 0), l->found[0]);
    const double edge = eigenvalue_bound(l, l->wanted + 1);
    filter best = {.degree = 1};
    for (int degree = FIRST_DEGREE; degree <= LAST_DEGREE && !l->stalls; degree *= 3) {
        const double start = edge + (l->top - edge) / (4.0 * degree * degree);
        const filter f = {degree, (l->top + start) / 2, (l->top - start) / 2};
        if (f.radius > 1e-6 * l->s->norm && gain(&f, first) <= WANTED_GAIN) best = f;
    }
    return best;
}

/* Whether the recurrence has nothing left to improve, although the true residuals do. */
static bool has_stalled(const lanczos *l, int pairs)
{
    const double size = l->filter.degree == 1 ? l->s->norm : 1;
    bool stalled = true;
    for (int j = 0; j < pairs; j++) stalled &= estimate(l, j) <= 1e-16 * size;
    return stalled;
}

/* Starts again from the sum of the first Ritz vectors, or with none from a random one. */
static ts_status start(lanczos *l, int summed)
{
    ts_subspace *s = l->s;
    double length;
    for (int j = 0; j < summed; j++) s->numbers[j] = 1;
    const ts_status status = summed ? ts_vector_combine(s->space, summed - 1, own(l, 1), s->numbers,
                                                        1, own(l, 0), NULL, NULL, s->err)
                                    : ts_subspace_draw(s, own(l, 0));
    l->kept = 0;
    return status ? status : orthonormalize(s, l->locked, NULL, &length);
}

/* After a restart that has not ended the round. */
static ts_status adapt(lanczos *l, int pairs)
{
    const bool stalled = has_stalled(l, pairs);
    if (fills_the_space(l) || (stalled && ++l->stalls == MOST_STALLS))
        l->s->out->end = TS_EIGEN_STAGNATED;
    ts_status status = l->s->out->end ? TS_OK : ts_subspace_iterate(l->s);
    if (status || l->s->out->end) return status;
    const filter better = choose_filter(l);
    const bool too_steep =
        l->filter.degree > 1 && fmax(-l->ritz[0], l->ritz[l->size - 1]) > WORST_GAIN;
    if (!stalled && !too_steep && (better.degree <= l->filter.degree || l->locked)) return TS_OK;
    l->filter = too_steep ? (filter){.degree = 1} : better;
    return start(l, pairs);
}

static ts_status run_round(lanczos *l, verdict *v)
{
    l->size = (int)fmin(l->basis, (double)(ts_space_size(l->s->space) - l->locked));
    const int guesses = l->locked ? 0 : l->s->problem->guess_count;
    ts_status status = TS_OK;
    for (int j = 0; !status && j < guesses; j++) status = ts_subspace_guess(l->s, j, own(l, 0));
    if (!status) status = start(l, guesses > 0);
    while (!status && !l->s->out->end) {
        if ((status = extend(l)) || (status = restart(l)) || (status = judge(l, v)) || v->done)
            break;
        status = adapt(l, v->entering ? v->entering : 1);
    }
    return status;
}

ts_status ts_lanczos(ts_subspace *s)
{
    const int wanted = s->problem->count,
              basis = s->problem->basis ? s->problem->basis : 2 * wanted + 14;
    const int size = (int)fmin(basis, (double)ts_space_size(s->space));
    ts_status status = ts_subspace_reserve(s, wanted + size + 1, size, wanted + size + 1);
    if (status || (status = ts_subspace_iterate(s))) return status;
    lanczos l = {s,
                 wanted,
                 basis,
                 .found = s->values,
                 .ritz = s->values + s->order,
                 .top = -INFINITY,
                 .filter.degree = 1};
    for (verdict v = {0}; !(status = run_round(&l, &v)) && !s->out->end;) {
        const bool complete = v.entering == 0 || fills_the_space(&l);
        ts_subspace_sort(s, l.locked + v.entering, l.found, NULL);
        l.locked = wanted;
        if (complete || last_to_check(&l) == -INFINITY) break;
    }
    return status;
}
