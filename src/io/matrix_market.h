/* Matrix Market files. Memory follows the entries that are there, never what the header claims. */
#ifndef TS_MATRIX_MARKET_H
#define TS_MATRIX_MARKET_H
#include "sparse/entries.h"

/* Gives both triangles of a symmetric, skew or Hermitian matrix. `dense` says that the file is an
 * array, whose every entry is listed. Release *out after a failure too. */
ts_status ts_read_matrix_market(const char *path, ts_entries *out, bool *dense, ts_error *err);
#endif
