/* A field's correlations: on pairs, blocks and sets of points. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "geo/field.h"
#include "geo/user_functions.h"
#include "tile/kernels.h"

static void apply_weights(const ts_pairs *pairs, double *out)
{
    for (int64_t first = 0; first < pairs->count; first += TS_THIN) {
#pragma omp simd
        for (int i = 0; i < TS_THIN; i++)
            out[first + i] *= pairs->a.weights[first + i] * pairs->b.weights[i];
    }
}

static void part_replicates(const double *a, const double *b, int64_t count, double *out)
{
    for (int64_t first = 0; first < count; first += TS_THIN) {
#pragma omp simd
        for (int i = 0; i < TS_THIN; i++)
            out[first + i] = a[first + i] == b[i] ? out[first + i] : 0;
    }
}

void ts_field_pairs(const ts_field *field, const ts_pairs *pairs, double *out)
{
    const ts_covariance *c = &field->model->covariance;
    memset(out, 0, (size_t)pairs->count * sizeof *out);
    if (field->plain) {
        const ts_summand_tables whole = {pairs->a.dimension, .scales = {1, 1, 1}, .amplitudes = {1},
                                         .tables = {field->table}};
        ts_kernels()->add_summand(&whole, pairs, out);
        return;
    }
    for (int k = 0; k < c->summand_count; k++) {
        if (c->summands[k].family == TS_FUNCTION)
            ts_add_user_function(field, k, pairs, out);
        else
            ts_kernels()->add_summand(&field->summands[k], pairs, out);
    }
    const int replicate = field->model->sites.axes.replicate;
    if (replicate)
        part_replicates(pairs->a.axis[replicate], pairs->b.axis[replicate], pairs->count, out);
    if (pairs->a.weights) apply_weights(pairs, out);
}

/* The axes and then the weights, if any, as one list. Returns its length. */
static int list_axes(const ts_points *points, const double **out)
{
    memcpy(out, points->axis, sizeof points->axis);
    out[points->dimension] = points->weights;
    return points->dimension + !!points->weights;
}

/* Points like those, whose list of axes is stored every `stride` numbers. */
static ts_points stored_like(const ts_points *like, const double *storage, int64_t stride)
{
    ts_points points = {.dimension = like->dimension};
    for (int k = 0; k < like->dimension; k++) points.axis[k] = storage + k * stride;
    if (like->weights) points.weights = storage + like->dimension * stride;
    return points;
}

void ts_field_block(const ts_field *field, const ts_points *a, const ts_points *b,
                    const ts_block *out)
{
    if (field->plain) {
        ts_kernels()->correlate(&field->table, a, b, out);
        return;
    }
    const double *from[TS_MOST_AXES + 1];
    double point[(TS_MOST_AXES + 1) * TS_THIN];
    const int count = list_axes(b, from);
    const ts_pairs pairs = {*a, stored_like(b, point, TS_THIN), ts_round_up(out->rows, TS_THIN)};
    for (int64_t j = 0; j < out->columns; j++) {
        for (int k = 0; k < count; k++)
            for (int lane = 0; lane < TS_THIN; lane++) point[k * TS_THIN + lane] = from[k][j];
        ts_field_pairs(field, &pairs, ts_block_at(out, 0, j));
    }
}

static double *row_of(double *packed, int64_t i)
{
    return packed + i * (i + 1) / 2 * TS_THIN;
}

static void isolate_padding(const int32_t *const sets[TS_THIN], int64_t size, double *out)
{
    for (int lane = 0; lane < TS_THIN; lane++) {
        for (int64_t i = 0; i < size; i++) {
            for (int64_t j = 0; sets[lane][i] < 0 && j < size; j++)
                (j < i ? row_of(out, i) + j * TS_THIN : row_of(out, j) + i * TS_THIN)[lane] = 0;
            row_of(out, i)[i * TS_THIN + lane] = 1;
        }
    }
}

ts_status ts_field_sets(const ts_field *field, const int32_t *const sets[TS_THIN], int size,
                        double *out, ts_error *err)
{
    enum { USUAL_SIZE = 64 };
    const double *from[TS_MOST_AXES + 1];
    double usual[(TS_MOST_AXES + 1) * USUAL_SIZE * TS_THIN];
    const int count = list_axes(&field->sites.points, from);
    const int64_t stride = (int64_t)size * TS_THIN;
    double *gathered = size <= USUAL_SIZE
                           ? usual
                           : ts_allocate(count * stride, sizeof *usual, "the neighbours", err);
    if (!gathered) return TS_NO_MEMORY;
    for (int k = 0; k < count; k++)
        for (int lane = 0; lane < TS_THIN; lane++)
            for (int64_t i = 0; i < size; i++)
                gathered[k * stride + i * TS_THIN + lane] =
                    from[k][sets[lane][i] < 0 ? 0 : sets[lane][i]];
    const ts_points members = stored_like(&field->sites.points, gathered, stride);
    if (field->plain) ts_kernels()->correlate_sets(&field->table, &members, size, out);
    for (int64_t i = 1; !field->plain && i < size; i++)
        ts_field_pairs(field,
                       &(ts_pairs){members, ts_points_from(&members, i * TS_THIN), i * TS_THIN},
                       row_of(out, i));
    isolate_padding(sets, size, out);
    if (gathered != usual) free(gathered);
    return TS_OK;
}

/* While a factorization runs the entries are conditional covariances, which fall off no faster than
 * exponentially however smooth the field. */
static double slowest_fall(ts_family family, double smoothness, double distance)
{
    if (family == TS_POWERED) return exp(-fmin(pow(distance, smoothness), distance / 3));
    return exp(-distance / (isinf(smoothness) ? 3 : fmax(1, smoothness)));
}

static double gap_along(const ts_box *a, const ts_box *b, int axis)
{
    return fmax(fmax(a->low[axis] - b->high[axis], b->low[axis] - a->high[axis]), 0);
}

static double summand_bound(const ts_field *field, int which, const ts_box *a, const ts_box *b)
{
    const ts_summand *s = &field->model->covariance.summands[which];
    const ts_summand_tables *t = &field->summands[which];
    if (s->family == TS_FUNCTION || s->family == TS_GNEITING) return 1;
    const double turned = fmin(hypot(t->scales[0], t->turns[0]), hypot(t->scales[1], t->turns[1]));
    double squared = 0, bound = 0;
    for (int k = 0; k < t->axes; k++)
        squared += pow(gap_along(a, b, k) * (s->angle >= 0 && k < 2 ? turned : t->scales[k]), 2);
    for (int k = 0; k < 2 && s->smoothness[k] >= 0; k++)
        bound =
            fmax(bound, slowest_fall(s->family, field->shape.of[s->smoothness[k]], sqrt(squared)));
    return bound;
}

double ts_field_bound(const ts_field *field, const ts_box *a, const ts_box *b)
{
    const ts_model *model = field->model;
    if (model->sites.axes.replicate && gap_along(a, b, model->sites.axes.replicate) > 0) return 0;
    double bound = 0;
    for (int k = 0; k < model->covariance.summand_count; k++)
        bound = fmax(bound, summand_bound(field, k, a, b));
    if (!field->plain || field->sites.storage) return bound;
    return fmax(ts_table_value(&field->table, ts_box_gap(a, b)), bound / field->total);
}

static void fill_correlations(const ts_source *source, int64_t row, int64_t column,
                              const ts_block *out)
{
    const ts_correlation_source *c = (const ts_correlation_source *)source;
    const ts_points rows = ts_points_from(c->rows, row);
    const ts_points columns = ts_points_from(c->columns, column);
    ts_field_block(c->field, &rows, &columns, out);
    for (int64_t j = 0; c->rows == c->columns && j < out->columns; j++) {
        const int64_t i = column + j - row;
        if (i >= 0 && i < out->rows) *(double *)ts_block_at(out, i, j) = 1;
    }
}

ts_correlation_source ts_correlations(const ts_field *field, const ts_points *rows,
                                      const ts_points *columns)
{
    return (ts_correlation_source){
        {fill_correlations, field->plain ? &ts_device_correlations : NULL}, field, rows, columns};
}
