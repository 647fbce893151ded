/* Chebyshev polynomials of an eigenproblem's operator, which favour its smallest values. */
#ifndef TS_KRYLOV_FILTER_H
#define TS_KRYLOV_FILTER_H
#include "krylov/subspace.h"

/* -T_degree((centre - sign A) / radius), but degree 1 stands for sign A itself. An odd degree keeps
 * values beyond the far end of the interval from being taken for wanted ones. */
typedef struct ts_filter {
    int degree;
    double centre, radius;
} ts_filter;

/* The highest degree that does not favour `first` too much, on an interval from a little after
 * `edge` to `top`. */
ts_filter ts_choose_filter(const ts_subspace *s, double first, double edge, double top);

/* y <- the filter times x, but for ts_filter_sign. Uses the work vectors. */
ts_status ts_apply_filter(ts_subspace *s, const ts_filter *f, const ts_vector *x,
                          const ts_vector *y);

static inline double ts_filter_sign(const ts_subspace *s, const ts_filter *f)
{
    return f->degree == 1 ? s->sign : -1;
}

/* From a value below the interval to the filter's, and back. Others stand for its first end. */
double ts_filtered(const ts_filter *f, double value);
double ts_unfiltered(const ts_filter *f, double filtered);
#endif
