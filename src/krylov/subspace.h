/* What the eigensolvers share. Both seek the smallest eigenvalues of sign A, and those are the
 * values that they hold. Small matrices have the vectors' type, and are alike on all ranks. */
#ifndef TS_KRYLOV_SUBSPACE_H
#define TS_KRYLOV_SUBSPACE_H
#include "krylov/eigs.h"
#include "tile/blas.h"

enum { TS_SMALL_MATRICES = 4, TS_WORK_VECTORS = 2 };

typedef struct ts_subspace {
    ts_space *space;
    const ts_eigen_problem *problem;
    ts_eigenpairs *out;
    ts_error *err;
    ts_dtype dtype;
    double sign;
    double scale, norm; /* A stands for scale A, whose squares are in range */
    uint64_t draws;
    ts_vector work[TS_WORK_VECTORS];
    int vector_count, spare_count, order;
    ts_vector *vectors; /* the result is in the first of them; the spares follow the last */
    double *values;     /* 3 lists of `order` */
    ts_number *numbers; /* 2 lists of `order`, and then room for the small matrices */
} ts_subspace;

/* Makes room for so many vectors, for transforms that give up to `widest`, and for small matrices
 * and lists up to `order`. */
ts_status ts_subspace_reserve(ts_subspace *s, int vectors, int widest, int order);

/* The corner of one of the small matrices. */
ts_block ts_small_matrix(const ts_subspace *s, int which, int rows, int columns);

/* Replaces a Hermitian matrix, given by its upper triangle, with the eigenvectors of its rising
 * values. */
ts_status ts_small_eigenvectors(const ts_subspace *s, const ts_block *a, double *values);

/* G <- left^H right, for as many vectors as G has rows and columns. */
ts_status ts_subspace_inner(ts_subspace *s, const ts_vector left[], const ts_vector right[],
                            const ts_block *g);

/* to <- from C. The lists may overlap. */
ts_status ts_subspace_transform(ts_subspace *s, const ts_vector from[], const ts_block *c,
                                ts_vector to[]);

ts_status ts_subspace_apply(ts_subspace *s, const ts_vector *x, const ts_vector *y);
ts_status ts_subspace_draw(ts_subspace *s, const ts_vector *v); /* a new random vector */

/* Adds one of the problem's guesses to v, at unit length and with a little noise. */
ts_status ts_subspace_guess(ts_subspace *s, int j, const ts_vector *v);

/* The Rayleigh quotient of a unit vector, and its true residual. Uses the first work vector. */
ts_status ts_subspace_measure(ts_subspace *s, const ts_vector *x, double *value, double *residual);

/* The residual at which a pair with this value has converged. */
double ts_subspace_target(const ts_subspace *s, double value);

/* Counts an iteration. At the limit it sets the end instead. */
ts_status ts_subspace_iterate(ts_subspace *s);

/* Puts the first vectors, and their values, in the values' order. */
void ts_subspace_sort(ts_subspace *s, int count, double *values, double *residuals);

static inline void ts_swap_vectors(ts_vector *a, ts_vector *b)
{
    const ts_vector first = *a;
    *a = *b, *b = first;
}

ts_status ts_lanczos(ts_subspace *s);
ts_status ts_lobpcg(ts_subspace *s);
#endif
