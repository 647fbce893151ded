/* Places, embedded in Euclidean space and put in the order of a k-d tree. Tiles of the default
 * orders are cells of the tree, so a tile's sites lie close together. */
#ifndef TS_SITES_H
#define TS_SITES_H
#include "base/error.h"
#include "kernels/kernel_set.h"

/* Finite coordinates as the user has them. On the sphere: longitude and latitude, in degrees. */
typedef struct ts_coordinates {
    const double *axis[3];
    int dimension;
    bool sphere;
    int64_t count;
    /* Each may be NULL. Replicates are whole numbers from 0, and variables are 0 or 1. */
    const double *time, *replicate, *variable;
} ts_coordinates;

ts_coordinates ts_coordinates_part(const ts_coordinates *from, int64_t first, int64_t count);

/* Space has the first axes; the numbers of the others are 0 where there is none. Replicates lie
 * beyond any correlation from each other, and the second variable lies just beside the first. */
typedef struct ts_axes {
    int space, time, replicate, variable;
} ts_axes;

typedef struct ts_box {
    double low[TS_MOST_AXES], high[TS_MOST_AXES];
    int dimension;
} ts_box;

typedef struct ts_sites {
    int64_t count;
    ts_points points; /* in multiples of `unit` */
    double unit;      /* a power of two: in km on the sphere, else in the coordinates' unit */
    double time_unit; /* another, which makes the times span about as much as space */
    ts_axes axes;
    int64_t *rows; /* each site's place in the input */
    struct ts_cell *cells;
    double *storage;
} ts_sites;

/* The order depends on the coordinates and then `ties`, not on the input's order. */
typedef struct ts_arrangement {
    const double *ties; /* may be NULL */
    double unit;        /* 0 for one that makes the extent about 1 */
    int64_t coarse;     /* this many sites, spread evenly among the others, come first */
    int64_t tile;       /* a default order: tiles of it are cells. 0 for the CPU's */
    double time_unit;   /* as `unit` */
} ts_arrangement;

ts_status ts_sites_init(ts_sites *sites, const ts_coordinates *from, ts_arrangement how,
                        ts_error *err);
void ts_sites_release(ts_sites *sites); /* accepts a zeroed one, and leaves one */

static inline ts_points ts_points_from(const ts_points *points, int64_t first)
{
    ts_points rest = *points;
    for (int axis = 0; axis < rest.dimension; axis++) rest.axis[axis] += first;
    if (rest.weights) rest.weights += first;
    return rest;
}

/* Some of the sites, without their tree. It borrows from them. */
static inline ts_sites ts_sites_part(const ts_sites *sites, int64_t first, int64_t count)
{
    return (ts_sites){count, ts_points_from(&sites->points, first), .rows = sites->rows + first};
}

/* The replicate's place on its axis, or 0 if there are none. A model's sites are in this order. */
static inline double ts_replicate_at(const ts_sites *sites, int64_t site)
{
    return sites->axes.replicate ? sites->points.axis[sites->axes.replicate][site] : 0;
}

ts_box ts_sites_box(const ts_sites *sites, int64_t first, int64_t count);

/* The least and the greatest squared distance between a point of a and one of b. */
double ts_box_gap(const ts_box *a, const ts_box *b);
double ts_box_span(const ts_box *a, const ts_box *b);

/* A search for the one or two sites nearest to a point. */
typedef struct ts_search {
    int wanted;
    bool distinct; /* passes over sites at distance zero */

    int found; /* nearest first */
    int32_t sites[2];
    double squared[2];
} ts_search;

void ts_sites_nearest(const ts_sites *sites, const ts_points *points, int64_t point,
                      ts_search *search);

/* out[i] <- the squared distance from point i to the nearest site that is elsewhere, or infinity.
 */
void ts_sites_gaps(const ts_sites *sites, const ts_points *points, int64_t count, double *out);
#endif
