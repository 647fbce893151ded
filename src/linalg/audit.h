/* Measures a computed Cholesky factor against its matrix, in O(n^2).
 *
 * With E = L^-1 A L^-T - I and A computed anew in f64, log det A = log det L L^T + tr log(I + E)
 * and B^T A^-1 B = Y^T (I + E)^-1 Y, where Y = L^-1 B. E is applied to Y, which corrects the
 * quadratic forms, and to random signs, which estimate its trace and norm. */
#ifndef TS_AUDIT_H
#define TS_AUDIT_H
#include "tile/matrix.h"
#include "tile/thin.h"

typedef struct ts_audit {
    const double *b; /* n x columns, borrowed */
    int64_t columns;
    ts_thin whitened; /* Y, then the probes */
    ts_thin solution; /* L^-T times that: nearly A^-1 B */
    ts_thin defect;   /* E times that */
    double *probes;

    double defect_norm;   /* |E|_F */
    double logdet_error;  /* a bound, at three or more standard deviations of the probes */
    double inverse_trace; /* tr A^-1 */
} ts_audit;

ts_status ts_audit_init(ts_audit *audit, const double *b, int64_t n, int64_t columns, int64_t order,
                        ts_error *err);
void ts_audit_release(ts_audit *audit); /* accepts a zeroed one */

ts_status ts_audit_run(ts_audit *audit, ts_graph *graph, const ts_matrix *l, const ts_source *a,
                       ts_error *err);

/* B^T A^-1 B, as columns x columns numbers. */
void ts_audit_gram(const ts_audit *audit, double *gram);

typedef struct ts_form_errors {
    double series;           /* what the correction leaves out */
    double rounding;         /* what the correction's own arithmetic adds, in any precision */
    double solution_squares; /* |A^-1 B c|^2 */
} ts_form_errors;

/* Bounds on the errors of c^T gram c. */
ts_form_errors ts_audit_combination(const ts_audit *audit, const double *c);

/* Improves `solution` until |L^-1 (b - A x)| is within the tolerance for every column of B, or
 * stops falling. Spends `whitened` and `defect`. */
ts_status ts_audit_refine(ts_audit *audit, ts_graph *graph, const ts_matrix *l, const ts_source *a,
                          double tolerance, ts_error *err);
#endif
