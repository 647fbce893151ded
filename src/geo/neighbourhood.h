/* A model's sites in max-min order, each with its nearest predecessors. The model keeps the latest,
 * since finding them costs more than a likelihood. */
#ifndef TS_NEIGHBOURHOOD_H
#define TS_NEIGHBOURHOOD_H
#include "geo/ordering.h"
#include "geo/vecchia_sets.h"

/* The ranges and angle of the summand that falls off first, which say what is near. They are
 * rounded, so that shapes that are alike share their neighbours, and the likelihood is smooth among
 * them. */
typedef struct ts_metric {
    double ranges[4], angle; /* the last range is time's */
    int summand;
} ts_metric;

ts_metric ts_metric_for(const ts_model *model, const ts_shape *shape);
bool ts_same_metric(const ts_metric *a, const ts_metric *b);

/* ts_order_max_min, for points of the model's axes. */
ts_status ts_order_in_metric(const ts_model *model, const ts_metric *metric,
                             const ts_points *points, int64_t count, const ts_tree *earlier,
                             ts_order *out, ts_error *err);

/* Up to this many sites, a sample would save little, and is the whole. */
enum { TS_MOST_UNSAMPLED = 3000 };

typedef struct ts_neighbourhood {
    ts_metric metric;
    int64_t size; /* of a set; 0 before the first use */
    ts_order order;
    int32_t *head; /* the first `size` sites, which have no sets of their own */
    ts_sets all;
    /* The early sets, which alone show the long range, and ever fewer of the later ones. */
    ts_sets sample;
} ts_neighbourhood;

/* Makes model->neighbourhood as asked, and points to the sample or to all the sets. Not
 * collective. */
ts_status ts_neighbourhood_suit(const ts_model *model, const ts_metric *metric, int64_t neighbours,
                                bool sampled, const ts_sets **out, ts_error *err);
void ts_neighbourhood_release(ts_neighbourhood *neighbourhood); /* leaves a zeroed one */
#endif
