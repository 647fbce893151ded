/* The reflectors that clear a tile matrix's columns, or its rows, one panel after another.
 *
 * A long panel is cut into chains of tiles that one row of ranks owns. A chain is reduced to a
 * triangle one cached segment at a time, and the triangles are then merged in pairs. */
#ifndef TS_REFLECTORS_H
#define TS_REFLECTORS_H
#include "linalg/staging.h"
#include "tile/householder.h"

/* One task's share of a panel: it clears `count` tiles, `stride` apart, into the pivot. */
typedef struct ts_panel_step {
    int64_t pivot, first, count, stride;
    int64_t slot, head; /* its rows of `t` and `heads`; the head may be -1 */
    bool triangular;
} ts_panel_step;

typedef enum ts_clearing {
    TS_BELOW_DIAGONAL, /* QR */
    TS_RIGHT_OF_BAND,  /* LQ, from the second tile of each row */
    TS_BELOW_BAND      /* QR from the second tile of each column, in one step */
} ts_clearing;

/* V's other tiles replace those that they cleared in `a`, which is borrowed. */
typedef struct ts_reflectors {
    const ts_matrix *a;
    ts_clearing clearing;
    bool downwards; /* the matrix is so tall that work goes by rows, which then stay in the cache */
    int64_t panels, *starts; /* panel k's steps are those from starts[k] to starts[k + 1] */
    ts_panel_step *steps;
    ts_matrix t, heads;
    ts_use *uses; /* room for one task's */
} ts_reflectors;

/* Collective. On failure *q may be released. */
ts_status ts_reflectors_init(ts_reflectors *q, const ts_tiling *tiling, const ts_matrix *a,
                             ts_dtype dtype, ts_clearing clearing, ts_error *err);
void ts_reflectors_release(ts_reflectors *q); /* accepts a zeroed one, and leaves one */

/* Announces the tasks that clear all the panels. */
void ts_expect_clearing(ts_graph *graph, const ts_reflectors *q);

/* Clears panel k and, unless it is below a band, updates the columns or rows after it. */
void ts_submit_clear(ts_graph *graph, const ts_reflectors *q, int64_t k);

typedef struct ts_application {
    bool right, adjoint;
    bool to_identity; /* C's tiles below its diagonal are zero, and Q is applied from the left */
} ts_application;

/* C <- Q C, Q^H C, C Q or C Q^H. C has a's tile order. Rows' reflectors act only from the right. */
void ts_submit_apply(ts_graph *graph, const ts_reflectors *q, ts_application how,
                     const ts_matrix *c);
#endif
