/* Thick-restart Lanczos with full orthogonalisation.
 *
 * Where the wanted values are crowded, it turns to a Chebyshev polynomial of A, which needs about
 * as many products but far fewer vectors to orthogonalise.
 *
 * One Krylov space has only one vector of each eigenspace. So the pairs that are found are locked,
 * and a new round starts from a random vector, until one finds nothing that belongs among them. */
#include <math.h>

#include "krylov/filter.h"

/* The round's vectors are polynomials of A times its first. GROWTH is a row with their values at
 * last_to_check: the factors by which they would hold more of an eigenvector that repeats it. */
enum { PROJECTION, EIGENVECTORS, GROWTH, SCRATCH };
enum { MOST_PASSES = 4, MOST_STALLS = 3, MOST_FALSE_ALARMS = 3 };

/* A filter that is steeper than this was chosen from poor estimates. */
#define WORST_GAIN 1e5

/* True residuals cost products, so they are left while the predicted ones miss by more. */
#define WORST_PREDICTION 1e3

/* The chance that the last round stops before it has met a repeated eigenvalue. */
#define RISK 1e-6

typedef struct lanczos {
    ts_subspace *s;
    int wanted, basis;
    int locked;        /* the first vectors, which the round's own follow */
    int size, room;    /* how many of those there are, and may be */
    double *found;     /* the values of the locked ones, and then of the round's */
    int spanned;       /* the size before the last restart */
    double *ritz;      /* of the projection */
    double *estimates; /* of their residuals, as the recurrence has them */
    double last_norm;  /* of the vector that follows the basis */
    double top;        /* of the spectrum, about */
    ts_filter filter;
    int stalls, false_alarms;
} lanczos;

typedef struct verdict {
    int entering; /* the round's pairs that belong in the result */
    bool done, close;
} verdict;

static ts_vector *own(const lanczos *l, int j)
{
    return &l->s->vectors[l->locked + j];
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

static bool fills_the_space(const lanczos *l, int size)
{
    return l->locked + size == ts_space_size(l->s->space);
}

/* The largest locked value that would push another out if it were repeated. */
static double last_to_check(const lanczos *l)
{
    const double last = l->found[l->locked - 1];
    for (int j = l->locked - 2; j >= 0; j--)
        if (l->found[j] < last - ts_subspace_target(l->s, last)) return l->found[j];
    return -INFINITY;
}

/* Adds a vector, and a column to the projection of the filter. */
static ts_status extend(lanczos *l)
{
    ts_subspace *s = l->s;
    const int j = l->size++, next = l->locked + l->size;
    const ts_block h = ts_small_matrix(s, PROJECTION, l->size, l->size);
    const ts_block growth = ts_small_matrix(s, GROWTH, 1, l->size + 1);
    const double sign = ts_filter_sign(s, &l->filter);
    ts_number *sums = s->numbers + s->order;
    double unused;
    for (int i = 0; i < next; i++) sums[i] = 0;
    const ts_status status = ts_apply_filter(s, &l->filter, own(l, j), own(l, j + 1))
                                 ?: fills_the_space(l, l->size)
                                    ? project_out(s, 0, next, sums, &unused, &l->last_norm)
                                    : orthonormalize(s, next, sums, &l->last_norm);
    ts_number grown =
        l->locked ? sign * ts_filtered(&l->filter, last_to_check(l)) * ts_block_get(&growth, 0, j)
                  : 0;
    for (int i = 0; i <= j; i++) {
        ts_block_put(&h, i, j, sign * sums[l->locked + i]);
        grown -= sums[l->locked + i] * ts_block_get(&growth, 0, i);
    }
    ts_block_put(&growth, 0, j + 1, grown / l->last_norm);
    return status;
}

static ts_status diagonalize(lanczos *l)
{
    const ts_block h = ts_small_matrix(l->s, PROJECTION, l->size, l->size);
    const ts_block c = ts_small_matrix(l->s, EIGENVECTORS, l->size, l->size);
    ts_block_copy(TS_PLAIN, &h, &c);
    const ts_status status = ts_small_eigenvectors(l->s, &c, l->ritz);
    for (int j = 0; j < l->size; j++)
        l->estimates[j] = l->last_norm * cabs(ts_block_get(&c, l->size - 1, j));
    l->spanned = l->size;
    return status;
}

/* A Ritz pair's residual for A, roughly: it depends on where in the interval the error lies. */
static double predict(const lanczos *l, int j)
{
    const double factor = l->filter.degree == 1 ? 1 : 0.2 * l->filter.radius / fmax(1, -l->ritz[j]);
    return l->estimates[j] * factor * pow(10, l->false_alarms);
}

/* Puts the first Ritz vectors in place of the basis. */
static ts_status restart(lanczos *l, int kept)
{
    ts_subspace *s = l->s;
    const ts_block h = ts_small_matrix(s, PROJECTION, l->size, l->size);
    const ts_block c = ts_small_matrix(s, EIGENVECTORS, l->size, kept);
    const ts_block growth = ts_small_matrix(s, GROWTH, 1, l->size + 1),
                   old = ts_block_part(&growth, 0, 0, 1, l->size);
    const ts_block turned = ts_small_matrix(s, SCRATCH, 1, kept);
    const ts_status status = ts_subspace_transform(s, own(l, 0), &c, own(l, 0));
    ts_gemm(TS_PLAIN, TS_PLAIN, 1, &old, &c, 0, &turned);
    ts_block_set(TS_WHOLE, 0, 0, &h);
    for (int j = 0; j < kept; j++) {
        ts_block_put(&h, j, j, l->ritz[j]);
        ts_block_put(&growth, 0, j, ts_block_get(&turned, 0, j));
    }
    ts_swap_vectors(own(l, kept), own(l, l->size));
    ts_block_put(&growth, 0, kept, ts_block_get(&growth, 0, l->size));
    l->size = kept;
    return status;
}

/* A random vector has about 1 / sqrt(n) of an eigenvector, and no unit vector has more than 1. */
static bool rules_out_repeats(const lanczos *l)
{
    const ts_block growth = ts_small_matrix(l->s, GROWTH, 1, l->size + 1);
    return cabs(ts_block_get(&growth, 0, l->size)) * RISK >
           sqrt((double)ts_space_size(l->s->space));
}

/* From true residuals after a restart, or else from predicted ones. A locked pair's error spreads
 * to later ones, so all must meet the strictest target among them. */
static ts_status judge(lanczos *l, bool measures, verdict *v)
{
    double target = INFINITY, worst = 0, *values = l->found + l->locked;
    for (int j = 0; j < l->locked; j++)
        target = fmin(target, ts_subspace_target(l->s, l->found[j]));
    *v = (verdict){0};
    for (int j = 0; j < ts_min(l->wanted, l->size); j++, v->entering++) {
        double residual = measures ? 0 : predict(l, j);
        values[j] = ts_unfiltered(&l->filter, l->ritz[j]);
        const ts_status status =
            measures ? ts_subspace_measure(l->s, own(l, j), &values[j], &residual) : TS_OK;
        if (status) return status;
        const double rival = l->locked ? l->found[l->locked - 1 - j] : INFINITY;
        if (l->locked && values[j] >= rival - ts_subspace_target(l->s, rival)) {
            if (j == 0 && !rules_out_repeats(l)) worst = residual;
            break;
        }
        target = fmin(target, ts_subspace_target(l->s, values[j]));
        worst = fmax(worst, residual);
    }
    v->done = worst <= (l->locked ? 0.9 : 0.5) * target;
    v->close = !(worst > WORST_PREDICTION * target);
    return TS_OK;
}

/* Extends the basis until it is full or the round looks done. Looking costs about as much as 3
 * size^3 elements of a product, and gets a small part of the time. */
static ts_status fill(lanczos *l)
{
    verdict v = {0};
    ts_status status = TS_OK;
    for (double work = 0; !status && !v.done;) {
        if ((status = extend(l)) || l->size == l->room) return status ?: diagonalize(l);
        work += (double)ts_space_size(l->s->space) * (l->filter.degree + l->size / 4.0);
        if (work < 20 * pow(l->size, 3) || (!l->locked && l->size <= l->wanted)) continue;
        work = 0;
        if (l->false_alarms < MOST_FALSE_ALARMS) status = diagonalize(l) ?: judge(l, false, &v);
    }
    return status;
}

/* Whether the recurrence has nothing left to improve, although the true residuals do. */
static bool has_stalled(const lanczos *l, int pairs)
{
    const double size = l->filter.degree == 1 ? l->s->norm : 1;
    bool stalled = true;
    for (int j = 0; j < pairs; j++) stalled &= l->estimates[j] <= 1e-16 * size;
    return stalled;
}

/* Starts again from the sum of the first Ritz vectors, or with none from a random one. */
static ts_status start(lanczos *l, int summed)
{
    ts_subspace *s = l->s;
    const ts_block growth = ts_small_matrix(s, GROWTH, 1, 1);
    double length;
    for (int j = 0; j < summed; j++) s->numbers[j] = 1;
    if (summed != 1) ts_block_put(&growth, 0, 0, summed == 0);
    l->size = 0;
    return (summed ? ts_vector_combine(s->space, summed - 1, own(l, 1), s->numbers, 1, own(l, 0),
                                       NULL, NULL, s->err)
                   : ts_subspace_draw(s, own(l, 0)))
               ?: orthonormalize(s, l->locked, NULL, &length);
}

/* After a full basis that has not ended the round. Ritz values bound their eigenvalues from above.
 */
static ts_status adapt(lanczos *l, int pairs)
{
    ts_subspace *s = l->s;
    const bool stalled = has_stalled(l, pairs);
    if (fills_the_space(l, l->room) || (stalled && ++l->stalls == MOST_STALLS))
        s->out->end = TS_EIGEN_STAGNATED;
    const ts_status status = s->out->end ? TS_OK : ts_subspace_iterate(s);
    if (status || s->out->end) return status;
    const ts_filter f = l->filter;
    const bool too_steep = f.degree > 1 && fmax(-l->ritz[0], l->ritz[l->room - 1]) > WORST_GAIN;
    const ts_filter better =
        too_steep || l->stalls
            ? (ts_filter){.degree = 1}
            : ts_choose_filter(s, fmin(ts_unfiltered(&f, l->ritz[0]), l->found[0]),
                               ts_unfiltered(&f, l->ritz[l->wanted + 1]), l->top);
    if (!stalled && !too_steep && (better.degree <= f.degree || l->locked)) return TS_OK;
    l->filter = better;
    return start(l, pairs);
}

static void note_extremes(lanczos *l)
{
    const double first = l->ritz[0], last = l->ritz[l->size - 1];
    l->s->norm = fmax(l->s->norm, fmax(fabs(first), fabs(last)));
    l->top = fmax(l->top, last + l->estimates[l->size - 1] + 1e-3 * (last - first));
}

static ts_status run_round(lanczos *l, verdict *v)
{
    l->room = (int)fmin(l->basis, (double)(ts_space_size(l->s->space) - l->locked));
    l->false_alarms = 0;
    const int guesses = l->locked ? 0 : l->s->problem->guess_count;
    ts_status status = TS_OK;
    for (int j = 0; !status && j < guesses; j++) status = ts_subspace_guess(l->s, j, own(l, 0));
    if (!status) status = start(l, guesses > 0);
    while (!status && !l->s->out->end && !(status = fill(l))) {
        const bool full = l->size == l->room;
        if (l->filter.degree == 1) note_extremes(l);
        status = restart(l, (int)ts_min(l->size, (l->wanted + l->basis) / 2)) ?: judge(l, false, v);
        if (!status && v->close) status = judge(l, true, v);
        if (status || v->done) break;
        if (full)
            status = adapt(l, v->entering ? v->entering : 1);
        else
            l->false_alarms++;
    }
    return status;
}

ts_status ts_lanczos(ts_subspace *s)
{
    const int wanted = s->problem->count;
    const int basis = s->problem->basis ? s->problem->basis : 2 * wanted + 14;
    const int size = (int)fmin(basis, (double)ts_space_size(s->space));
    ts_status status = ts_subspace_reserve(s, wanted + size + 1, size, wanted + size + 1)
                           ?: ts_subspace_iterate(s);
    if (status) return status;
    lanczos l = {s,
                 wanted,
                 basis,
                 .found = s->values,
                 .ritz = s->values + s->order,
                 .top = -INFINITY,
                 .filter.degree = 1};
    l.estimates = l.ritz + s->order;
    for (verdict v = {0}; !(status = run_round(&l, &v)) && !s->out->end;) {
        const bool complete = v.entering == 0 || fills_the_space(&l, l.spanned);
        ts_subspace_sort(s, l.locked + v.entering, l.found, NULL);
        l.locked = wanted;
        if (complete || last_to_check(&l) == -INFINITY) break;
    }
    return status;
}
