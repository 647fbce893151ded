/* The inner loops of Householder transformations, for one instruction set and one type. Their
 * blocks are small enough to stay in the cache, so they are used where they lie, unpacked. */
#ifndef TS_REFLECT_SET_H
#define TS_REFLECT_SET_H
#include "kernels/kernel_set.h"

typedef enum ts_effect { TS_GETS, TS_GAINS, TS_LOSES } ts_effect;

/* Two blocks, or NULLs, that the next product will read. */
typedef struct ts_upcoming {
    const ts_block *blocks[2];
} ts_upcoming;

/* H = I - tau v v^H, where v's first entry is 1. */
typedef struct ts_reflector {
    void *v;
    double _Complex tau;
} ts_reflector;

/* Its eigenvalues lie between -1 and 1. */
typedef struct ts_tridiagonal {
    int64_t order;
    const double *diagonal;
    const double *squares; /* of the entries below the diagonal, all over 2^-100; and a last 0 */
} ts_tridiagonal;

typedef struct ts_reflect_kernels {
    /* C gets A B, or A B^H. */
    void (*product)(const ts_block *c, ts_effect effect, const ts_block *a, const ts_block *b,
                    bool adjoint, ts_upcoming upcoming);

    /* C gets A^H B. It suits long columns, or few. */
    void (*inner)(const ts_block *c, ts_effect effect, const ts_block *a, const ts_block *b);

    /* A = (I - V T V^H) R. A becomes V, with its ones and zeros. R and T, which have as many
     * columns as A, must be zero on entry. `work` has room for two such blocks. */
    void (*factor)(const ts_block *a, const ts_block *r, const ts_block *t, void *work);

    /* With M = B, or B^H if `across`: M <- G^H M H, where the new reflector G leaves one real
     * entry in M's first column. `work` has room for four of M's longer side. */
    void (*chase)(const ts_block *b, bool across, const ts_reflector *h, ts_reflector *g,
                  void *work);

    /* D <- H^H D H for a Hermitian D, of which both triangles are held but the last column is out
     * of date. `work` is as above. */
    void (*both_sides)(const ts_block *d, const ts_reflector *h, void *work);

    /* Makes D Hermitian, from its lower triangle, and says whether it already was. */
    bool (*mirror)(const ts_block *d);

    /* The last columns of V and Y join H to a run of reflectors I - Y V^H. V's already holds v.
     * `work` has room for one row. */
    void (*extend)(const ts_block *v, const ts_block *y, const ts_reflector *h, void *work);

    /* values[i] <- the eigenvalue i from the lowest, within 2^-bits, for i from first to end. */
    void (*bisect)(const ts_tridiagonal *t, int bits, int64_t first, int64_t end, double *values);
} ts_reflect_kernels;

typedef const ts_reflect_kernels *const ts_reflect_set[TS_DTYPES];
extern ts_reflect_set ts_reflect_baseline, ts_reflect_avx2, ts_reflect_avx512;
#endif
