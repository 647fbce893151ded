/* Matrix Market files. Memory follows the entries that are there, never what the header claims. */
#ifndef TS_MATRIX_MARKET_H
#define TS_MATRIX_MARKET_H
#include "sparse/csr.h"

/* Gives both triangles of a symmetric, skew or Hermitian matrix. The zeros of an array are left
 * out. Release *out after a failure too. */
ts_status ts_read_matrix_market(const char *path, ts_entries *out, ts_error *err);

/* Writes all the rows of a matrix as a general list of entries, which reads back bit for bit. */
ts_status ts_write_matrix_market(const char *path, const ts_csr *a, int64_t columns, ts_error *err);
#endif
