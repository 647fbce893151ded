/* Some consecutive rows of a sparse matrix, compressed, on the host. */
#ifndef TS_SPARSE_CSR_H
#define TS_SPARSE_CSR_H
#include <complex.h>

#include "array/array.h"
#include "sparse/entries.h"

/* Row i, counted in the whole matrix, has the entries from starts[i - begin] to before the next
 * row's, by rising columns. A zeroed ts_csr holds nothing and may be released. */
typedef struct ts_csr {
    int64_t begin, end;
    bool is_complex;
    int64_t *starts;
    int32_t *columns;          /* with room after the last, so that loops may read whole vectors */
    double *values;            /* pairs, if complex */
    ts_array pattern, numbers; /* references to the first two, and to the values */
} ts_csr;

/* Room for the rows and `count` entries, with all starts zero. */
ts_status ts_csr_new(int64_t begin, int64_t end, int64_t count, bool is_complex, ts_csr *out,
                     ts_error *err);

/* Takes the entries that lie in these rows, and sums those of one place in the order listed. Zeros
 * are left out. */
ts_status ts_csr_from(const ts_entries *entries, int64_t begin, int64_t end, ts_csr *out,
                      ts_error *err);

/* Rounds the values of new rows to the type. One that is not finite is an error. */
ts_status ts_csr_round(const ts_csr *a, ts_dtype dtype, ts_error *err);

/* Whether all the values are finite and not zero. */
bool ts_csr_is_clean(const ts_csr *a);

/* Writes the row and the column, from 1, of each of the first `count` entries. */
void ts_csr_places(const ts_csr *a, int64_t count, int64_t *rows, int64_t *columns);

/* Of a whole matrix with that many columns. */
ts_status ts_csr_transpose(const ts_csr *a, int64_t columns, bool conjugate, ts_csr *out,
                           ts_error *err);

/* A second reference to some of a's rows. */
ts_csr ts_csr_part(const ts_csr *a, int64_t begin, int64_t end);
void ts_csr_release(ts_csr *a);

/* Adds the entries of some of a's rows to a list. */
ts_status ts_csr_list(const ts_csr *a, int64_t begin, int64_t end, ts_entries *out, ts_error *err);

/* The first entry of a row whose column is at least this one, or else the row's end. */
int64_t ts_csr_find(const ts_csr *a, int64_t row, int64_t column);

static inline int64_t ts_csr_start(const ts_csr *a, int64_t row)
{
    return a->starts[row - a->begin];
}

static inline int64_t ts_csr_count(const ts_csr *a)
{
    return ts_csr_start(a, a->end) - a->starts[0];
}

static inline double complex ts_csr_value(const ts_csr *a, int64_t k)
{
    return a->is_complex ? ((const double complex *)a->values)[k] : a->values[k];
}

static inline void ts_csr_set(const ts_csr *a, int64_t k, int64_t column, double complex value)
{
    a->columns[k] = (int32_t)column;
    if (a->is_complex)
        ((double complex *)a->values)[k] = value;
    else
        a->values[k] = creal(value);
}

/* The value at a place in one of a's rows, which is zero if it has no entry. */
double complex ts_csr_at(const ts_csr *a, int64_t row, int64_t column);

/* Writes that value on the diagonal, for each of the rows. */
void ts_csr_diagonal(const ts_csr *rows, double *out);
#endif
