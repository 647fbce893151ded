#include "krylov/filter.h"

#include <math.h>

enum { FIRST_DEGREE = 5, LAST_DEGREE = 135 };

/* Rounding costs the last wanted pair as many digits as the polynomial favours the first by. */
#define MOST_GAIN 1e2

double ts_filtered(const ts_filter *f, double value)
{
    if (f->degree == 1) return value;
    return -cosh(f->degree * acosh(fmax(1, (f->centre - value) / f->radius)));
}

double ts_unfiltered(const ts_filter *f, double filtered)
{
    if (f->degree == 1) return filtered;
    return f->centre - f->radius * cosh(acosh(fmax(1, -filtered)) / f->degree);
}

ts_filter ts_choose_filter(const ts_subspace *s, double first, double edge, double top)
{
    ts_filter best = {.degree = 1};
    for (int degree = FIRST_DEGREE; degree <= LAST_DEGREE; degree *= 3) {
        const double start = edge + (top - edge) / (4.0 * degree * degree);
        const ts_filter f = {degree, (top + start) / 2, (top - start) / 2};
        if (f.radius > 1e-6 * s->norm && -ts_filtered(&f, first) <= MOST_GAIN) best = f;
    }
    return best;
}

/* T_1 = t x, and T_(n+1) = 2 t T_n - T_(n-1). */
ts_status ts_apply_filter(ts_subspace *s, const ts_filter *f, const ts_vector *x,
                          const ts_vector *y)
{
    if (f->degree == 1) return ts_subspace_apply(s, x, y);
    const ts_vector *terms[] = {y, &s->work[0], &s->work[1]}, *last = x, *before = x;
    ts_status status = TS_OK;
    for (int n = 1; !status && n <= f->degree; n++) {
        const ts_vector *next = terms[(f->degree - n) % 3];
        const double factor = (n == 1 ? 1 : 2) / f->radius;
        const ts_step step = {TS_PASS_ADD_2,
                              {next, last, before},
                              .factors = {ts_constant(-s->sign * factor),
                                          ts_constant(f->centre * factor),
                                          ts_constant(n == 1 ? 0 : -1)}};
        status =
            ts_subspace_apply(s, last, next) ?: ts_sweep_vectors(s->space, 1, &step, 0, s->err);
        before = last, last = next;
    }
    return status;
}
