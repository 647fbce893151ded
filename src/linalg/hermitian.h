/* The first stage of the Hermitian eigenproblem. */
#ifndef TS_HERMITIAN_H
#define TS_HERMITIAN_H
#include "linalg/reflectors.h"

/* A <- Q^H A Q, a band one tile wide. q, made for TS_BELOW_BAND, names A, of which the lower tiles
 * are held. Collective. */
ts_status ts_reduce_hermitian(const ts_tiling *tiling, const ts_reflectors *q, ts_dtype dtype,
                              ts_error *err);
#endif
