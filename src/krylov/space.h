/* A space makes vectors of one layout, and runs fused passes over them where they live. Sums are
 * f64, and their order follows the layout alone. On a distributed space all of this is collective.
 * Except where it says otherwise, a function takes only vectors that its space has made. */
#ifndef TS_KRYLOV_SPACE_H
#define TS_KRYLOV_SPACE_H
#include <complex.h>

#include "kernels/vector_set.h"
#include "krylov/vector.h"

typedef struct ts_space ts_space;

/* `like` is any array, and is not kept. The caller owns *out, NULL on failure. */
ts_status ts_space_new(const ts_vector *like, ts_space **out, ts_error *err);
void ts_space_free(ts_space *space); /* accepts NULL; its vectors live on */

/* For a program that has divided its vectors itself: `sum` adds values up over its processes. */
typedef ts_status ts_summation(void *context, double *values, int count, ts_error *err);
ts_status ts_space_sum_with(ts_space *space, ts_summation *sum, void *context, ts_error *err);

int64_t ts_space_size(const ts_space *space); /* on all ranks together */
bool ts_space_is_on_host(const ts_space *space);
bool ts_space_is_distributed(const ts_space *space);

/* ts_agree among the ranks that share the space. */
ts_status ts_space_agree(const ts_space *space, ts_status status, ts_error *err);

/* A vector of zeros. On failure *out holds nothing. */
ts_status ts_vector_new(ts_space *space, ts_dtype dtype, ts_vector *out, ts_error *err);

/* Whether another array of the space's shape may stand for one of its vectors, to be read. */
bool ts_space_admits(const ts_space *space, const ts_vector *v);

/* Fills an f64 or c128 vector from (-1, 1), alike however it is split. */
ts_status ts_vector_randomize(const ts_vector *v, uint64_t seed, ts_error *err);

/* One pass of kernels/vector_passes.inc, in the type of its first vector. */
typedef struct ts_step { /* NOLINT(clang-analyzer-optin.performance.Padding): the pass reads best
                            first */
    ts_pass_name pass;
    const ts_vector *vectors[TS_STEP_VECTORS];
    ts_factor factors[TS_STEP_VECTORS];
    bool summed; /* whether its sums are wanted */
} ts_step;

static inline ts_factor ts_constant(double complex value)
{
    return (ts_factor){.value = {creal(value), cimag(value)}};
}

static inline ts_factor ts_ratio(double sign, int top, int bottom)
{
    return (ts_factor){.value = {sign, 0}, .top = top, .bottom = bottom};
}

/* Scalars 1 to TS_OWN_SCALARS are the caller's; the functions on bases use the others. */
enum { TS_OWN_SCALARS = 7, TS_SCALARS = 48, TS_MOST_STEPS = 16 };

/* Runs the steps in order: on the CPU block by block, so that a vector is read from memory once.
 * Afterwards the wanted sums become the scalars from `first` on, in one reduction. On a device they
 * stay there, and nothing waits. */
ts_status ts_sweep_vectors(ts_space *space, int count, const ts_step steps[], int first,
                           ts_error *err);

/* Gives the scalars to the host. They hold until the next sweep. */
ts_status ts_space_scalars(ts_space *space, const ts_pair **out, ts_error *err);

/* Sets a scalar to the sum of the ranks' shares. Only for a space on the host. */
ts_status ts_space_total(ts_space *space, int scalar, double complex share, ts_error *err);

/* Tells that an operator has just gone through its vectors from first to last. Sweeps alternate in
 * direction, to begin with what is still in the cache. */
void ts_space_note_product(ts_space *space);

/* Bases: `count` vectors of w's type. */

/* out[k] = sum conj(basis[k]) w. `w` may be among them. */
ts_status ts_vector_dots(ts_space *space, int count, const ts_vector basis[], const ts_vector *w,
                         double complex out[], ts_error *err);

/* w = keep w + sum weights[k] basis[k], and *square = |w|^2 unless that is NULL. With keep 0, w is
 * not read. `then`, unless NULL, is a step that joins the sweep at its end. */
ts_status ts_vector_combine(ts_space *space, int count, const ts_vector basis[],
                            const double complex weights[], double complex keep, const ts_vector *w,
                            const ts_step *then, double *square, ts_error *err);
#endif
