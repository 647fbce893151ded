#include "geo/joint_model.h"

#include <stdlib.h>

#include "base/memory.h"

static const char WHAT[] = "the sites and targets";

/* The engine checks a factor on these values. They are too small to add to its logdet's error. */
static const double FAINT_VALUE = 1e-30;

/* Each replicate's targets follow its own observations, which keeps the matrix a band. */
static void merge(const ts_sites *observed, const ts_sites *targets, int64_t *sites)
{
    for (int64_t i = 0, t = 0; i + t < observed->count + targets->count;) {
        const bool target_next =
            i == observed->count ||
            (t < targets->count && ts_replicate_at(targets, t) < ts_replicate_at(observed, i));
        const int64_t site = i + t;
        sites[target_next ? observed->count + t++ : i++] = site;
    }
}

ts_status ts_joint_init(ts_joint_model *joint, const ts_field *field, const ts_sites *targets,
                        ts_error *err)
{
    const ts_model *first = field->model;
    const int64_t n = first->n, all = n + targets->count, padded = all + TS_THIN;
    ts_model *model = &joint->model;
    if (!(joint->sites = ts_allocate(2 * all, sizeof *joint->sites, WHAT, err)) ||
        !(joint->storage =
              ts_allocate_zeroed((TS_MOST_AXES + 2) * padded, sizeof(double), WHAT, err)))
        return TS_NO_MEMORY;
    merge(&first->sites, targets, joint->sites);
    *model = *first;
    model->n = model->sites.count = all;
    model->reach = field->reach;
    model->covariance.location = TS_NO_PARAMETER;
    model->sites.cells = NULL;
    model->sites.rows = joint->sites + all;
    model->noise = joint->storage + TS_MOST_AXES * padded;
    model->trend = (ts_trend){.basis = model->noise + padded, .triangle = {{1}}};
    for (int axis = 0; axis < TS_MOST_AXES; axis++) {
        double *out = joint->storage + axis * padded;
        model->sites.points.axis[axis] = out;
        for (int64_t i = 0; axis < targets->points.dimension && i < padded; i++)
            out[i < all ? joint->sites[i] : i] =
                i < n ? first->sites.points.axis[axis][i] : targets->points.axis[axis][i - n];
    }
    for (int64_t i = 0; i < all; i++) {
        model->sites.rows[joint->sites[i]] = i < n ? first->sites.rows[i] : -1;
        model->noise[joint->sites[i]] = i < n && first->noise ? first->noise[i] : 0;
        model->trend.basis[i] = FAINT_VALUE;
    }
    return TS_OK;
}

void ts_joint_release(ts_joint_model *joint)
{
    free(joint->sites);
    free(joint->storage);
}

/* A target's known noise is negative, and cancels its nugget. */
void ts_joint_set_jitter(ts_joint_model *joint, const ts_field *field, double jitter)
{
    const ts_model *model = &joint->model;
    const ts_points *points = &model->sites.points;
    const int variable = model->sites.axes.variable;
    for (int64_t i = field->model->n; i < model->n; i++) {
        const int64_t site = joint->sites[i];
        const bool second = variable && points->axis[variable][site] != 0;
        const double nugget = ts_nugget_at(field, points, site);
        double variance = nugget;
        for (int k = 0; k < model->covariance.summand_count; k++)
            variance += field->shape.of[model->covariance.summands[k].variance[second]];
        model->noise[site] = (jitter * variance - nugget) * field->shape.most_variance;
    }
}
