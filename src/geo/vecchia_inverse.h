/* The inverse of A under Vecchia's approximation is sparse: the sum of u u^T over the sites' sets,
 * where u^T z is the standardised innovation of a set's last site. */
#ifndef TS_VECCHIA_INVERSE_H
#define TS_VECCHIA_INVERSE_H
#include "geo/method.h"
#include "geo/vecchia_chain.h"

/* The likelihood's own sets, which are all in one tier. */
static inline const ts_tier *ts_inverse_sets(const ts_chain *chain)
{
    return chain->tiers + TS_TIERS - 1;
}

/* Leaves each set's u in that tier's weights, and A^-1 times the field's columns in `solved`.
 * Collective. Release the chain after a failure too. */
ts_status ts_vecchia_invert(const ts_engine *engine, ts_chain *chain, double *solved,
                            ts_error *err);

/* Where each site occurs among the members: entries[starts[site]] to before the next's. */
typedef struct ts_occurrences {
    int64_t *starts, *entries;
} ts_occurrences;

/* Free both lists, after a failure too. */
ts_status ts_find_occurrences(const ts_tier *tier, ts_occurrences *out, ts_error *err);
#endif
