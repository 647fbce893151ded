/* What a mesh's compiled functions take; see src/amr/physics.h. Each returns 0, or why it failed.
 */
#ifndef TS_MESH_CALL_H
#define TS_MESH_CALL_H
enum { TS_TERM_FAULT = 1, TS_UNFIT_VALUE = 2 };

typedef struct ts_mesh_call {
    const void *slots;
    double *data;
    long long count[3], stride[3], field_stride, first[3];
    double low[3], spacing[3], time, dt;
    int level, stage, choice; /* the choice is a side, a scheme, a quantity, or whether refined */
    unsigned sides;
    double *values[5], *fluxes, *scratch;

    double rate;
    long long box[2][3];
    long long fault[3]; /* of a term; or first the quantity that is unfit */
    double unfit, place[3];
} ts_mesh_call;
#endif
