/* The noise-free field at some targets, as a chain: in max-min order, each target is a combination
 * of observations and earlier targets near it, plus a part that is independent of those. */
#ifndef TS_VECCHIA_CHAIN_H
#define TS_VECCHIA_CHAIN_H
#include "geo/neighbourhood.h"

/* Targets whose sets have one size. Set s belongs to place first + s. */
typedef struct ts_tier {
    int64_t first;
    ts_sets sets;
    int32_t *members; /* of all the sets */
    double *weights;
} ts_tier;

/* The early targets lie far from their neighbours, which then screen off little, and all the later
 * ones lean on them. So they have more. */
enum { TS_TIERS = 3 };

/* Sites are numbered with the observations first, and then the targets. */
typedef struct ts_chain {
    const ts_field *field;
    int64_t observed, neighbours; /* the observations; the last tier's neighbours */
    const ts_order *observations; /* may be NULL */
    ts_placed placed;             /* the targets */
    const ts_sites *targets;
    ts_field joint; /* borrows the field's tables, for all the sites */
    double *storage, *diagonal;
    bool one_tier; /* only the last, as in a likelihood; may be set before linking */

    /* One run of the targets. */
    int64_t first, count;
    ts_order run;
    ts_tier tiers[TS_TIERS];
} ts_chain;

/* The observations are in the field's metric, or NULL for a chain of the model's own sites,
 * with their noise. Collective, like ts_chain_link. Release the chain after a failure too. */
ts_status ts_chain_init(ts_chain *chain, const ts_field *field, const ts_order *observations,
                        const ts_sites *targets, int64_t neighbours, ts_error *err);
void ts_chain_release(ts_chain *chain); /* accepts a zeroed one */

/* Makes targets first .. first + count - 1 the run. */
ts_status ts_chain_link(ts_chain *chain, int64_t first, int64_t count, ts_error *err);

/* Adds to each target's row of `width` numbers its neighbours' rows, weighted. The rows of the run
 * go by place, and the observations' are in the field's columns. */
void ts_chain_propagate(const ts_chain *chain, int64_t width, double *rows);

/* The variance of each member of the run's tree given the observations, to about one part in a
 * thousand. */
ts_status ts_chain_variances(const ts_chain *chain, double *variances, ts_error *err);

/* A target is the sum of its neighbours times their weights, and a part of this deviation. */
typedef struct ts_link {
    const int32_t *neighbours;
    const double *weights;
    int64_t count;
    double deviation;
} ts_link;

static inline ts_link ts_chain_at(const ts_chain *chain, int64_t place)
{
    const ts_tier *tier = chain->tiers + TS_TIERS - 1;
    while (place < tier->first) tier--;
    const int64_t count = tier->sets.size - 1, at = (place - tier->first) * tier->sets.size;
    return (ts_link){tier->members + at, tier->weights + at, count, tier->weights[at + count]};
}

/* The place of a target of the run; negative for an observation or padding. */
static inline int32_t ts_chain_place(const ts_chain *chain, int32_t site)
{
    return site < chain->observed ? -1 : chain->run.places[site - chain->observed - chain->first];
}
#endif
