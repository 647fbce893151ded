/* A model's sites and then some targets, as one model for the tile methods to factor. The rows of
 * its factor that belong to the targets hold their covariance given the observations. */
#ifndef TS_JOINT_MODEL_H
#define TS_JOINT_MODEL_H
#include "geo/field.h"

typedef struct ts_joint_model {
    ts_model model; /* borrows from the first */
    int64_t *sites; /* the joint site of each observation, and then of each target */
    double *storage;
} ts_joint_model;

/* The field covers the arranged targets. Release *joint after a failure too. */
ts_status ts_joint_init(ts_joint_model *joint, const ts_field *field, const ts_sites *targets,
                        ts_error *err);
void ts_joint_release(ts_joint_model *joint); /* accepts a zeroed one */

/* Gives the targets no noise but this part of their variance. */
void ts_joint_set_jitter(ts_joint_model *joint, const ts_field *field, double jitter);
#endif
