/* The search for the likelihood's maximum. It runs on Vecchia's approximation; then a few exact
 * evaluations reach the exact optimum and measure the information there. A fit by
 * Vecchia's method does the same with a sample of its sets and then all, by Fisher's scoring. */
#ifndef TS_SEARCH_H
#define TS_SEARCH_H
#include "geo/searcher.h"

typedef struct ts_maximum {
    ts_space space;
    ts_newton newton;        /* in that space's variables */
    bool at_precision_limit; /* the nugget is as small as f64 can resolve */
} ts_maximum;

/* The variance and the nugget must each be fixed or have no bounds. The last exact evaluation is
 * the one at the maximum. */
ts_status ts_find_maximum(ts_searcher *searcher, const ts_constraints *constraints, ts_maximum *out,
                          ts_error *err);
#endif
