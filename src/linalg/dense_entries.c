/* The functions of dense.h that pass over a matrix's entries: copies, checks and the diagonal. */
#include <complex.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "comm/comm.h"
#include "linalg/dense.h"
#include "tile/device.h"
#include "tile/symmetry.h"

static void copy_loop(ts_graph *graph, void *context)
{
    const ts_copy *copy = context;
    (copy->to ? ts_submit_copy : ts_submit_measure)(graph, copy);
}

static ts_number entry_of(const ts_matrix *a, int64_t row, int64_t column)
{
    ts_tile *tile = ts_tile_at(a, row / a->order, column / a->order);
    ts_error lost;
    ts_number entry = tile && ts_handle_to_host(&tile->handle, TS_READ, &lost) ? NAN : 0;
    if (tile && entry == 0) entry = ts_block_get(&tile->block, row % a->order, column % a->order);
    if (ts_is_spread(a)) ts_allreduce(&entry, 2, TS_F64, TS_BY_SUM);
    return entry;
}

/* The place of the first fault that any rank has found. */
static bool find_fault(const ts_findings *findings, const ts_tiling *tiling, const ts_matrix *a,
                       int64_t *row, int64_t *column)
{
    int64_t fault = findings->fault;
    if (tiling->spread) ts_allreduce(&fault, 1, TS_I64, TS_BY_MAX);
    if (!fault) return false;
    *row = (INT64_MAX - fault) % a->rows;
    *column = (INT64_MAX - fault) / a->rows;
    return true;
}

ts_status ts_dense_check_result(const ts_findings *findings, const ts_tiling *tiling,
                                const ts_matrix *x, ts_error *err)
{
    int64_t row, column;
    if (!find_fault(findings, tiling, x, &row, &column)) return TS_OK;
    return TS_FAIL(err, TS_INVALID, "the result overflows %s, in column %lld",
                   ts_dtype_names[x->storage.dtype], (long long)column + 1);
}

static ts_status check_finite(ts_number entry, const ts_matrix *a, int64_t row, int64_t column,
                              const char *what, ts_error *err)
{
    if (isfinite(creal(entry)) && isfinite(cimag(entry))) return TS_OK;
    const char *kind = isnan(creal(entry)) || isnan(cimag(entry)) ? "NaN" : "infinite";
    if (a->columns == 1 && a->rows > 1)
        return TS_FAIL(err, TS_INVALID, "entry %lld of %s is %s", (long long)row + 1, what, kind);
    return TS_FAIL(err, TS_INVALID, "entry (%lld, %lld) of %s is %s", (long long)row + 1,
                   (long long)column + 1, what, kind);
}

/* The usual small load, which needs no view. False leaves the work to the general way. */
static bool load_at_once(const ts_dense *a, const ts_matrix *to, bool measures, double *largest)
{
    if (!to || to->tile_rows != 1 || to->tile_columns != 1 || to->rows != a->rows ||
        to->columns != a->columns)
        return false;
    const ts_block from = ts_dense_block(a, TS_READ);
    const double found = measures ? ts_block_largest(&from) : 0;
    if (!isfinite(found)) return false;
    if (from.data != to->tiles->block.data) ts_block_copy(TS_PLAIN, &from, &to->tiles->block);
    if (largest) *largest = found;
    return true;
}

ts_status ts_dense_load(const ts_dense *a, ts_copy how, const ts_tiling *tiling,
                        const ts_matrix *to, const char *what, double *largest, ts_error *err)
{
    if (tiling->at_once && ts_copy_is_plain(&how) && load_at_once(a, to, what, largest))
        return TS_OK;
    ts_matrix from;
    ts_findings findings = {0};
    ts_tiling alike = *tiling;
    if (to) alike.order = to->order;
    how.from = &from;
    how.to = to;
    how.findings = what ? &findings : NULL;
    ts_status status = ts_dense_view(a, &alike, TS_READ, &from, err);
    if (!status) status = ts_dense_run(tiling, copy_loop, &how, err);
    int64_t row, column;
    if (!status && what && find_fault(&findings, tiling, &from, &row, &column))
        status = check_finite(entry_of(&from, row, column), &from, row, column, what, err);
    if (!status && largest) {
        *largest = findings.largest;
        if (tiling->spread) ts_allreduce(largest, 1, TS_F64, TS_BY_MAX);
    }
    ts_matrix_release(&from);
    return status;
}

ts_status ts_dense_measure(const ts_dense *a, ts_copy how, const ts_tiling *tiling,
                           const char *what, double *largest, ts_error *err)
{
    return ts_dense_load(a, how, tiling, NULL, what, largest, err);
}

ts_status ts_dense_store(const ts_matrix *from, ts_copy how, const ts_tiling *tiling,
                         const ts_dense *out, ts_error *err)
{
    if (ts_copy_is_plain(&how) && !how.findings && from->storage.storage == out->entries.storage)
        return tiling->resident ? ts_dense_agree(tiling, ts_matrix_return(from, err), err) : TS_OK;
    ts_matrix to;
    ts_tiling alike = *tiling;
    alike.order = from->order;
    how.from = from;
    how.to = &to;
    ts_status status = ts_dense_view(out, &alike, TS_READ_WRITE, &to, err);
    if (!status) status = ts_dense_run(tiling, copy_loop, &how, err);
    if (!status && tiling->resident)
        status = ts_dense_agree(tiling, ts_matrix_return(&to, err), err);
    ts_matrix_release(&to);
    return status;
}

typedef struct number_text {
    char text[48];
} number_text;

static number_text describe_number(ts_number x)
{
    number_text out;
    if (cimag(x) == 0)
        snprintf(out.text, sizeof out.text, "%.12g", creal(x));
    else
        snprintf(out.text, sizeof out.text, "%.12g%+.12gi", creal(x), cimag(x));
    return out;
}

static ts_status explain_asymmetry(const ts_matrix *a, int64_t row, int64_t column, ts_error *err)
{
    const ts_number below = entry_of(a, row, column), above = entry_of(a, column, row);
    const long long i = row + 1, j = column + 1;
    if (check_finite(below, a, row, column, "the matrix", err) ||
        check_finite(above, a, column, row, "the matrix", err))
        return TS_INVALID;
    if (i == j)
        return TS_FAIL(err, TS_INVALID,
                       "the matrix is not Hermitian: entry (%lld, %lld) is %s, which is not real",
                       i, j, describe_number(below).text);
    return TS_FAIL(err, TS_INVALID,
                   "the matrix is not %s: entry (%lld, %lld) is %s, but (%lld, %lld) is %s",
                   ts_is_complex(a->storage.dtype) ? "Hermitian" : "symmetric", i, j,
                   describe_number(below).text, j, i, describe_number(above).text);
}

static void mirror_loop(ts_graph *graph, void *context)
{
    ts_submit_mirror_check(graph, context);
}

ts_status ts_dense_check_square(const ts_dense *a, ts_error *err)
{
    if (a->rows == a->columns) return TS_OK;
    return TS_FAIL(err, TS_INVALID, "the matrix must be square, not %lld by %lld",
                   (long long)a->rows, (long long)a->columns);
}

static void local_mirror_loop(ts_graph *graph, void *context)
{
    ts_submit_local_mirror_check(graph, context);
}

/* Tiles cross between ranks only if their fingerprints differ. */
static ts_status compare_mirror_images(const ts_tiling *tiling, ts_mirror_check *check,
                                       ts_error *err)
{
    if (ts_is_spread(check->a) && !tiling->resident) {
        const ts_status status = ts_dense_run(tiling, local_mirror_loop, check, err);
        if (status) return status;
        uint64_t fingerprint = check->findings->fingerprint;
        ts_allreduce(&fingerprint, 1, TS_I64, TS_BY_SUM);
        if (fingerprint == 0) return TS_OK;
    }
    return ts_dense_run(tiling, mirror_loop, check, err);
}

ts_status ts_dense_check_hermitian(const ts_dense *a, const ts_tiling *tiling, const double *scales,
                                   double largest, ts_error *err)
{
    static const double tolerances[TS_FLOAT_TYPES] = {1e-10, 1e-4, 1e-2, 4e-2};
    if (ts_dense_check_square(a, err)) return TS_INVALID;
    ts_matrix view;
    ts_findings findings = {0};
    ts_mirror_check check = {&view, tolerances[ts_real_dtype(a->entries.dtype)], scales,
                             scales ? INFINITY : 1, &findings};
    if (!scales) check.tolerance *= largest;
    for (int64_t i = 0; scales && i < a->rows; i++)
        if (scales[i] < check.least_scale) check.least_scale = scales[i];
    if (tiling->at_once) {
        const ts_block whole = ts_dense_block(a, TS_READ);
        if (ts_is_plainly_hermitian(&check, &whole)) return TS_OK;
    }
    ts_status status = ts_dense_view(a, tiling, TS_READ, &view, err);
    if (!status) status = compare_mirror_images(tiling, &check, err);
    int64_t row, column;
    if (!status && find_fault(&findings, tiling, &view, &row, &column))
        status = explain_asymmetry(&view, row, column, err);
    ts_matrix_release(&view);
    return status;
}

ts_status ts_dense_diagonal(const ts_dense *a, const ts_tiling *tiling, ts_number *out,
                            ts_error *err)
{
    if (tiling->at_once) {
        const ts_block whole = ts_dense_block(a, TS_READ);
        for (int64_t i = 0; i < ts_min(a->rows, a->columns); i++)
            out[i] = ts_block_get(&whole, i, i);
        return TS_OK;
    }
    ts_matrix view;
    const ts_status status = ts_dense_view(a, tiling, TS_READ, &view, err);
    if (!status) ts_matrix_diagonal(&view, out);
    ts_matrix_release(&view);
    return status;
}

/* Entries from a device arrive packed at the start of `out`, so they are widened from the end. */
static void read_diagonal(ts_tile *tile, int64_t count, ts_number *out)
{
    ts_block from = tile->block;
    bool packed;
    ts_error lost;
    const ts_status status = ts_handle_diagonal_to_host(
        &tile->handle, (int64_t)ts_dtype_size(from.dtype), out, &packed, &lost);
    if (packed) from = (ts_block){out, count, count, 0, from.dtype};
    for (int64_t i = count - 1; i >= 0; i--) out[i] = status ? NAN : ts_block_get(&from, i, i);
}

void ts_matrix_diagonal(const ts_matrix *a, ts_number *out)
{
    const int64_t n = ts_min(a->rows, a->columns);
    for (int64_t k = 0, first = 0; first < n; k++, first += a->order) {
        ts_tile *tile = ts_tile_at(a, k, k);
        const int64_t count = ts_min(a->order, n - first);
        if (tile)
            read_diagonal(tile, count, out + first);
        else
            memset(out + first, 0, (size_t)count * sizeof *out);
    }
    if (ts_is_spread(a)) ts_allreduce(out, 2 * n, TS_F64, TS_BY_SUM);
}
