/* The record of a fit's evaluations. The search is deterministic, so a fit that is run again asks
 * for the same ones, and reaches the same state without computing them. */
#ifndef TS_CHECKPOINT_H
#define TS_CHECKPOINT_H
#include "geo/fit.h"
#include "geo/vecchia.h"
#include "io/journal.h"

/* One evaluation of the exact or the approximate likelihood. */
typedef struct ts_evaluation {
    bool approximate;
    ts_shape shape;
    bool positive_definite;
    ts_likelihood likelihood;
    double carried;      /* to later steps: the exact one's caution, the other's typical variance */
    ts_changes *changes; /* whose effects are wanted too, of Vecchia's method; may be NULL */
} ts_evaluation;

typedef struct ts_checkpoint {
    ts_journal journal;
    int terms, parameters;
    int64_t next; /* the first record that is not replayed yet */
} ts_checkpoint;

/* Refuses one of another fit. Borrows path. Close *out after a failure too. */
ts_status ts_checkpoint_open(const char *path, const ts_model *model,
                             const ts_constraints *constraints, const ts_accuracy *accuracy,
                             ts_checkpoint *out, ts_error *err);
void ts_checkpoint_close(ts_checkpoint *checkpoint);

/* Given an evaluation's kind and shape, fills in the rest if an earlier run recorded it. */
bool ts_checkpoint_replay(ts_checkpoint *checkpoint, ts_evaluation *evaluation);
ts_status ts_checkpoint_record(ts_checkpoint *checkpoint, ts_evaluation evaluation, ts_error *err);

/* The same for the finished fit. */
bool ts_checkpoint_result(const ts_checkpoint *checkpoint, ts_fit *out);
ts_status ts_checkpoint_finish(ts_checkpoint *checkpoint, ts_fit fit, ts_error *err);
#endif
