/* The noise-free field at some targets, as a chain: in max-min order, each target is a combination
 * of observations and earlier targets near it, plus a part that is independent of those. */
#ifndef TS_VECCHIA_CHAIN_H
#define TS_VECCHIA_CHAIN_H
#include "geo/neighbourhood.h"

/* Sites are numbered with the observations first, and then the targets. */
typedef struct ts_chain {
    const ts_field *field;
    int64_t observed, size;       /* the observations; the sites of a set, with its target */
    const ts_order *observations; /* may be NULL */
    ts_placed placed;             /* the targets */
    const ts_sites *targets;
    ts_field joint; /* borrows the field's tables, for all the sites */
    double *storage, *diagonal;

    /* One run of the targets. Set s belongs to member s of the tree. */
    int64_t first;
    ts_order run;
    ts_sets sets;
    int32_t *members; /* of all the sets */
    double *weights;  /* the members' coefficients; for the target, its own part's deviation */
} ts_chain;

/* The observations are in the field's metric, or NULL for a chain of the model's own sites,
 * with their noise. Collective, like
 * ts_chain_link. Release the chain after a failure too. */
ts_status ts_chain_init(ts_chain *chain, const ts_field *field, const ts_order *observations,
                        const ts_sites *targets, int64_t neighbours, ts_error *err);
void ts_chain_release(ts_chain *chain); /* accepts a zeroed one */

/* Makes targets first .. first + count - 1 the run. */
ts_status ts_chain_link(ts_chain *chain, int64_t first, int64_t count, ts_error *err);

/* Adds to each target's row of `width` numbers its neighbours' rows, weighted. The rows of the run
 * go by place, and the observations' are in the field's columns. */
void ts_chain_propagate(const ts_chain *chain, int64_t width, double *rows);

/* The variance of each set's target given the observations, to about one part in a thousand. */
ts_status ts_chain_variances(const ts_chain *chain, double *variances, ts_error *err);

/* The place of a target of the run; negative for an observation or padding. */
static inline int32_t ts_chain_place(const ts_chain *chain, int32_t site)
{
    return site < chain->observed ? -1 : chain->run.places[site - chain->observed - chain->first];
}
#endif
