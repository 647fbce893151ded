/* LOBPCG on an orthonormal basis [X P W]: the Ritz vectors, their last steps, and the
 * preconditioned residuals of those that have not converged. A times the basis is updated beside
 * it, and computed afresh before the pairs are believed. */
#include <math.h>

#include "krylov/subspace.h"

enum { PROJECTION, EIGENVECTORS, WEIGHTS, SCRATCH };
enum { MOST_PASSES = 5, STEPS_BETWEEN_REFRESHES = 100, MOST_FALSE_ALARMS = 20 };
enum { FEWEST_STEPS_IN_CLUSTER = 10 };

typedef struct lobpcg {
    ts_subspace *s;
    int block;
    int held; /* X and P */
    ts_vector *basis, *images;
    double *values, *scratch;
    double last_residual; /* of the block's last pair */
    bool active[TS_LARGEST_BASIS];
} lobpcg;

/* Given G = [Q W]^H W, makes C such that [Q W] C is orthonormal and orthogonal to Q. Directions
 * that are lost in rounding are dropped, or else left short for another pass. *least is the
 * smallest fraction of a direction's square that was not in Q or the rest of W. */
static ts_status find_orthonormal(lobpcg *l, const ts_block *g, bool drops, ts_block *c,
                                  double *least)
{
    const int count = (int)g->columns, first = (int)g->rows - count;
    const ts_block overlap = ts_block_part(g, 0, 0, first, count);
    const ts_block gram = ts_block_part(g, first, 0, count, count);
    const ts_block scales = ts_small_matrix(l->s, SCRATCH, count, 1);
    for (int j = 0; j < count; j++) {
        const double square = creal(ts_block_get(&gram, j, j));
        ts_block_put(&scales, j, 0, square > 1e-300 ? 1 / sqrt(square) : 0);
    }
    if (first) ts_herk(TS_UPPER, TS_ADJOINT, -1, &overlap, 1, &gram);
    for (int j = 0; j < count; j++)
        for (int i = 0; i <= j; i++)
            ts_block_put(&gram, i, j,
                         ts_block_get(&gram, i, j) * ts_block_get(&scales, i, 0) *
                             ts_block_get(&scales, j, 0));
    const ts_status status = ts_small_eigenvectors(l->s, &gram, l->scratch);
    if (status) return status;
    int lost = 0;
    while (drops && lost < count && l->scratch[lost] < 1e-10) lost++;
    *least = lost < count ? l->scratch[lost] : 1;
    *c = ts_small_matrix(l->s, WEIGHTS, first + count, count - lost);
    for (int j = lost; j < count; j++)
        for (int i = 0; i < count; i++)
            ts_block_put(c, first + i, j - lost,
                         ts_block_get(&gram, i, j) * ts_block_get(&scales, i, 0) /
                             sqrt(fmax(l->scratch[j], 1e-14)));
    const ts_block above = ts_block_part(c, 0, 0, first, c->columns);
    const ts_block below = ts_block_part(c, first, 0, count, c->columns);
    if (first && c->columns) ts_gemm(TS_PLAIN, TS_PLAIN, -1, &overlap, &below, 0, &above);
    return TS_OK;
}

/* Makes the *count vectors after the held ones part of the basis, and fills their columns of the
 * projection. Fewer may be left. */
static ts_status take_in(lobpcg *l, int *count)
{
    ts_subspace *s = l->s;
    ts_vector *added = l->basis + l->held;
    ts_status status = TS_OK;
    double least = 0;
    for (int pass = 0; *count > 0 && least < 0.02 && pass < MOST_PASSES; pass++) {
        ts_block g = ts_small_matrix(s, EIGENVECTORS, l->held + *count, *count), c;
        if ((status = ts_subspace_inner(s, l->basis, added, &g)) ||
            (status = find_orthonormal(l, &g, pass > 0, &c, &least)) ||
            (status = ts_subspace_transform(s, l->basis, &c, added)))
            return status;
        *count = (int)c.columns;
    }
    for (int j = 0; !status && j < *count; j++)
        status = ts_subspace_apply(s, &added[j], &l->images[l->held + j]);
    const int size = l->held + *count;
    const ts_block h = ts_small_matrix(s, PROJECTION, size, size);
    const ts_block columns = ts_block_part(&h, 0, l->held, size, *count);
    if (!status) status = ts_subspace_inner(s, l->basis, l->images + l->held, &columns);
    if (!status && *count) ts_block_scale(s->sign, &columns);
    return status;
}

/* Appends to Z's orthonormal columns the part of its next one that is new. */
static void append_column(ts_block *z, const ts_block *weights)
{
    const ts_block column = ts_block_part(z, 0, z->columns, z->rows, 1);
    const ts_block overlap = ts_block_part(weights, 0, 0, z->columns, 1);
    for (int pass = 0; pass < 3; pass++) {
        if (pass > 0 && z->columns) {
            ts_gemm(TS_ADJOINT, TS_PLAIN, 1, z, &column, 0, &overlap);
            ts_gemm(TS_PLAIN, TS_PLAIN, -1, z, &overlap, 1, &column);
        }
        double length = 0;
        for (int i = 0; i < z->rows; i++) length = hypot(length, cabs(ts_block_get(&column, i, 0)));
        if (length < (pass ? 1e-12 : 1e-100)) return;
        ts_block_scale(1 / length, &column);
    }
    z->columns++;
}

/* P is to span what the active vectors of the old X have outside the new one. Z gets its weights on
 * the other Ritz vectors; after a refresh, it keeps them all. */
static ts_block choose_steps(const lobpcg *l, const ts_block *others, bool refreshed)
{
    const int count = (int)others->columns;
    ts_block z = ts_small_matrix(l->s, SCRATCH, count, refreshed ? count : 0);
    const ts_block weights = ts_small_matrix(l->s, WEIGHTS, count, 1);
    if (refreshed && count) ts_block_set(TS_WHOLE, 0, 1, &z);
    for (int j = 0; j < l->block && z.columns < count; j++) {
        if (!l->active[j]) continue;
        for (int i = 0; i < count; i++)
            ts_block_put(&z, i, z.columns, conj(ts_block_get(others, j, i)));
        append_column(&z, &weights);
    }
    return z;
}

/* Replaces X and P by the best in the basis of this size, and the projection by theirs. */
static ts_status rayleigh_ritz(lobpcg *l, int size, bool refreshed)
{
    ts_subspace *s = l->s;
    const int block = l->block, rest = size - block;
    const ts_block h = ts_small_matrix(s, PROJECTION, size, size),
                   c = ts_small_matrix(s, EIGENVECTORS, size, size);
    if (rest < 0) return TS_FAIL(s->err, TS_INVALID, "the starting vectors are not independent");
    ts_block_copy(TS_PLAIN, &h, &c);
    ts_status status = ts_small_eigenvectors(s, &c, l->values);
    if (status) return status;
    s->norm = fmax(s->norm, fmax(fabs(l->values[0]), fabs(l->values[size - 1])));
    const ts_block others = ts_block_part(&c, 0, block, size, rest),
                   z = choose_steps(l, &others, refreshed);
    l->held = block + (int)z.columns;
    ts_block_set(TS_WHOLE, 0, 0, &h);
    for (int j = 0; j < block; j++) ts_block_put(&h, j, j, l->values[j]);
    if (z.columns) {
        const ts_block steps = ts_small_matrix(s, WEIGHTS, size, (int)z.columns);
        const ts_block place = ts_block_part(&c, 0, block, size, z.columns);
        ts_gemm(TS_PLAIN, TS_PLAIN, 1, &others, &z, 0, &steps);
        ts_block_copy(TS_PLAIN, &steps, &place);
        const ts_block scaled = ts_small_matrix(s, WEIGHTS, rest, (int)z.columns);
        const ts_block corner = ts_block_part(&h, block, block, z.columns, z.columns);
        for (int j = 0; j < z.columns; j++)
            for (int i = 0; i < rest; i++)
                ts_block_put(&scaled, i, j, l->values[block + i] * ts_block_get(&z, i, j));
        ts_gemm(TS_ADJOINT, TS_PLAIN, 1, &z, &scaled, 0, &corner);
    }
    const ts_block kept = ts_block_part(&c, 0, 0, size, l->held);
    status = ts_subspace_transform(s, l->basis, &kept, l->basis);
    return status ? status : ts_subspace_transform(s, l->images, &kept, l->images);
}

static ts_status refresh(lobpcg *l)
{
    int count = l->held;
    l->held = 0;
    const ts_status status = take_in(l, &count);
    return status ? status : rayleigh_ritz(l, count, true);
}

/* Puts W after the held vectors, and says whether the wanted pairs have converged. */
static ts_status find_residuals(lobpcg *l, double aim, int *count, bool *converged)
{
    ts_subspace *s = l->s;
    const ts_linear_map *m = s->problem->preconditioner;
    *count = 0, *converged = true;
    for (int j = 0; j < l->block; j++) {
        const ts_vector pair[] = {l->images[j], l->basis[j]}, *w = &l->basis[l->held + *count];
        const ts_number weights[] = {1, -s->sign * l->values[j]};
        double square;
        ts_status status = ts_vector_combine(s->space, 2, pair, weights, 0, m ? s->work : w, NULL,
                                             &square, s->err);
        if (status) return status;
        l->last_residual = sqrt(square);
        l->active[j] = !(sqrt(square) <= 0.9 * ts_subspace_target(s, aim * l->values[j]));
        if (j < s->problem->count) *converged &= !l->active[j];
        if (!l->active[j] || *converged) continue;
        if (m && (status = m->apply(m->self, s->work, w, s->err))) return status;
        ++*count;
    }
    return TS_OK;
}

/* Until the residuals are within `aim` times the tolerance, or the iterations reach `last`. */
static ts_status iterate(lobpcg *l, double aim, int64_t last)
{
    ts_subspace *s = l->s;
    ts_status status = refresh(l);
    for (int age = 0, false_alarms = 0, count; !status && s->out->iterations != last;) {
        bool converged;
        if ((status = find_residuals(l, aim, &count, &converged)) || (converged && age == 0)) break;
        if (converged || age == STEPS_BETWEEN_REFRESHES) {
            if ((false_alarms += converged) > MOST_FALSE_ALARMS) break;
            status = refresh(l), age = 0;
            continue;
        }
        if ((status = ts_subspace_iterate(s)) || s->out->end || (status = take_in(l, &count)))
            break;
        if (count == 0 && age == 0) break;
        status = rayleigh_ritz(l, l->held + count, false);
        age = count ? age + 1 : STEPS_BETWEEN_REFRESHES;
    }
    return status;
}

/* A vector that holds a share c of a lower eigenvector, at a distance g, has a residual of only c
 * g. In a cluster that is wider than the block, c stays as the random start has it, which is as
 * little as 1 / sqrt(n). So unless the block ends clear of the wanted values, the search aims that
 * much lower. It gets as many steps again: a cluster that hides anything is one that converges
 * fast. */
static ts_status search_cluster(lobpcg *l)
{
    const ts_subspace *s = l->s;
    const double share = 0.1 / sqrt((double)ts_space_size(s->space));
    const double last = l->values[s->problem->count - 1];
    const double clearance = l->values[l->block - 1] - l->last_residual - last;
    if (l->block == ts_space_size(s->space) || clearance * share > ts_subspace_target(s, last))
        return TS_OK;
    const int64_t steps = 2 * s->out->iterations + FEWEST_STEPS_IN_CLUSTER;
    const int64_t most = s->problem->most_iterations;
    return iterate(l, share, steps < most ? steps : most) ?: iterate(l, 1, -1);
}

ts_status ts_lobpcg(ts_subspace *s)
{
    const int wanted = s->problem->count,
              asked = s->problem->basis ? s->problem->basis : wanted + 1 + wanted / 4;
    const int block = (int)fmin(asked, (double)ts_space_size(s->space));
    ts_status status = ts_subspace_reserve(s, 6 * block, 2 * block, 3 * block);
    for (int j = 0; !status && j < block; j++)
        status = j < s->problem->guess_count ? ts_subspace_guess(s, j, &s->vectors[j])
                                             : ts_subspace_draw(s, &s->vectors[j]);
    if (status) return status;
    lobpcg l = {s,
                block,
                block,
                s->vectors,
                s->vectors + 3 * (int64_t)block,
                s->values,
                .scratch = s->values + s->order};
    status = iterate(&l, 1, -1);
    return status || s->out->end ? status : search_cluster(&l);
}
