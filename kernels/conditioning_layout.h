/* Where kernels/conditioning.inc keeps what it knows of a set of sites. A cell holds one number for
 * each of several sets. This is device text too. */
#ifndef TS_CONDITIONING_LAYOUT_H
#define TS_CONDITIONING_LAYOUT_H
typedef struct ts_conditioning {
    int64_t size;    /* of a set */
    int64_t columns; /* to be whitened */
    int64_t changes; /* matrices near the set's own, in whose directions derivatives are wanted */

    /* The first cell of each part. Lower triangles are packed by rows, and come first: the set's
     * matrix and then the changed ones, each of `entries` cells. */
    int64_t entries;
    int64_t values;      /* by column and site */
    int64_t share;       /* 1, or 0 for a set that only fills a lane */
    int64_t weights;     /* turn the values into the latest site's standardised innovation */
    int64_t scratch;     /* (changes + 1) size + 2 columns */
    int64_t sums, cells; /* the end of all */

    /* Among the sums, `terms` for the matrix and for each change: the log determinant and the
     * triangle of the innovations' products, or their first-order changes. Then these: */
    int64_t terms;
    int64_t information; /* Fisher's, a triangle over the changes */
    int64_t precisions;  /* the reciprocals of the conditional variances, and then their squares */
} ts_conditioning;
#endif
