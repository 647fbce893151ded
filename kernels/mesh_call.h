/* What a mesh's compiled functions take; see src/amr/physics.h. Each returns 0, or why it failed.
 * The includer defines TS_GLOBAL, which is nothing on the CPU. */
#ifndef TS_MESH_CALL_H
#define TS_MESH_CALL_H
enum { TS_TERM_FAULT = 1, TS_UNFIT_VALUE = 2 };

typedef struct ts_mesh_call {
    TS_GLOBAL const void *slots;
    TS_GLOBAL double *data;
    long count[3], stride[3], field_stride, first[3];
    double low[3], spacing[3], time, dt;
    int level, stage, choice; /* a side, a scheme, a quantity, or whether refined or first order */
    unsigned sides;
    TS_GLOBAL double *values[5], *fluxes, *scratch;
    TS_GLOBAL const double *ahead;

    /* On a device: the sweeps to skip, the work item's number in its patch, and its own row. */
    int skipped, item;
    void *row;

    double rate;
    long box[2][3];
    long fault[3]; /* of a term; or first the quantity that is unfit */
    double unfit, place[3];
} ts_mesh_call;

/* Patches that take one stage together on a device. Each has a record: its padded values, a label,
 * and as many of `values` as the stage reads. The results are the patches' rates, and then their
 * new values. Places and sizes count doubles; every target's long has 64 bits. */
typedef struct ts_mesh_parcel {
    long count, stage;
    long record_size, label_at, values_at, scratch_size;
    double low[3], spacing[3], time, dt;
} ts_mesh_parcel;

typedef struct ts_mesh_label {
    long first[3], sides;
} ts_mesh_label;
#endif
