/* The second stage of the SVD and of the Hermitian eigenproblem: a band matrix, of which every rank
 * has its own copy, is reduced to two diagonals by chasing bulges, and those go to LAPACK. */
#ifndef TS_BAND_H
#define TS_BAND_H
#include "linalg/staging.h"

typedef enum ts_side { TS_LEFT, TS_RIGHT } ts_side;

typedef struct ts_band {
    /* Square. Its columns overlap, leaving room for the band and its bulges alone. A Hermitian band
     * is held below the diagonal and in whole diagonal tiles; any other, above the diagonal, unless
     * it is as wide as the matrix: then it may be full. */
    ts_block entries;
    int64_t width;
    int64_t run; /* how many sweeps' reflectors are applied as one */
    bool hermitian;

    /* Each side's reflectors, if vectors are wanted. A Hermitian band has only the left's. */
    char *runs[2];
    int64_t *runs_before;
    ts_block first; /* of a full matrix: v and y of the reflector that clears its first column */
    ts_array holders[4]; /* of each side's runs, the entries, and `runs_before` */
} ts_band;

/* The entries are zero. On failure *band may be released. */
ts_status ts_band_init(ts_band *band, int64_t n, int64_t width, ts_dtype dtype, bool hermitian,
                       bool vectors, ts_error *err);
void ts_band_release(ts_band *band); /* accepts a zeroed one, and leaves one */

/* Copies in the band of a matrix whose tile order is its width. Collective. */
ts_status ts_band_gather(const ts_tiling *tiling, const ts_band *band, const ts_matrix *a,
                         ts_error *err);

/* B <- Q^H B P, or Q^H B Q: real, and bidiagonal or tridiagonal. */
ts_status ts_band_chase(const ts_band *band, ts_error *err);

/* Z <- Z Q^H, or Z P^H: the rows of Z become vectors of the band as it was. */
void ts_band_restore(const ts_band *band, ts_side side, const ts_block *z);

/* The same for the rows of a tile matrix, or for the adjoints of its columns on the left side. */
ts_status ts_band_restore_tiles(const ts_tiling *tiling, const ts_band *band, ts_side side,
                                const ts_matrix *z, ts_error *err);
#endif
