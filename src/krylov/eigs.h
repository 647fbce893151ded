/* A few eigenpairs at one end of the spectrum of a symmetric or Hermitian operator. */
#ifndef TS_KRYLOV_EIGS_H
#define TS_KRYLOV_EIGS_H
#include "krylov/operator.h"

typedef enum ts_eigen_method { TS_LANCZOS, TS_LOBPCG } ts_eigen_method;
enum { TS_MOST_EIGENPAIRS = 1000, TS_LARGEST_BASIS = 4000 };

/* A pair has converged once |A x - value x| is at most tolerance |value|, or TS_EIGEN_FLOOR |A|. */
#define TS_EIGEN_FLOOR 1e-13

typedef struct ts_eigen_problem {
    const ts_linear_map *a, *preconditioner; /* the second is for LOBPCG, and may be NULL */
    ts_eigen_method method;
    bool is_complex; /* whether the vectors must be, even if the operators are real */
    bool largest;
    int count; /* at least 1 */
    int basis; /* Lanczos's vectors, at least count + 4; or LOBPCG's block. 0 leaves it open. */
    double tolerance;
    int64_t most_iterations; /* LOBPCG's steps, or Lanczos's restarts */
    uint64_t seed;
    int guess_count;          /* at most `count` */
    const ts_vector *guesses; /* any arrays of the space's shape */
} ts_eigen_problem;

typedef enum ts_eigen_end { TS_EIGEN_CONVERGED, TS_EIGEN_LIMIT, TS_EIGEN_STAGNATED } ts_eigen_end;

/* The caller gives the lists, of `count` items each, and afterwards owns the vectors. */
typedef struct ts_eigenpairs {
    ts_vector *vectors;
    double *values, *residuals; /* from the end of the spectrum inwards */
    ts_eigen_end end;
    int64_t iterations, products;
} ts_eigenpairs;

/* Collective on a distributed space. Pairs that have not converged are no error. */
ts_status ts_eigs(ts_space *space, const ts_eigen_problem *problem, ts_eigenpairs *out,
                  ts_error *err);
#endif
