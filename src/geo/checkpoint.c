/* The order of the numbers below is the format, which every later Tessera must read. Version 2 adds
 * to the end of version 1's heading and records. A file of version 1 goes on in that version. */
#include "geo/checkpoint.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { VERSION = 2, STORED_TYPES = 4, STORED_ARITHMETICS = 4, WIDTH_WITHOUT_TREND = 29 };
/* A record's first number. A reader passes over the kinds that it does not look for. */
enum { EXACT = 1, APPROXIMATE = 2, RESULT = 3, CHANGE = 4, DEVICE_UPDATES = 5 };

_Static_assert(TS_USUAL_PARAMETERS == 4 && TS_MOST_PARAMETERS == 24 && TS_MOST_BANDS == 8 &&
                   TS_FLOAT_TYPES == 4 && TS_ARITHMETICS == 3 && TS_UPDATE_KINDS == 6,
               "a change to these needs a new format version");

/* Where each part of the heading starts. */
enum {
    ROWS = 0,
    PLACES = 1,
    VALUES = 2,
    DISTANCE = 3,
    TREND = 4,
    BOUNDS = 6,
    START = BOUNDS + 2 * TS_USUAL_PARAMETERS,
    PRECISION = START + TS_USUAL_PARAMETERS,
    TOLERANCE = PRECISION + 2 * TS_MOST_BANDS,
    TILE,
    METHOD, /* version 1 ends before this */
    NEIGHBOURS,
    RESTRICTED,
    OTHER_COLUMNS,
    COVARIANCE,
    CONSTRAINTS,
    HEADING_WIDTH = CONSTRAINTS + 3 * TS_MOST_PARAMETERS
};

/* Another processor rounds the search's own arithmetic differently. */
static const double SAME_SHAPE = 1e-11;

static const char *difference(const double *wanted, const double *found)
{
    static const struct {
        int end;
        const char *words;
    } parts[] = {{PLACES, "other data: the number of rows differs"},
                 {VALUES, "other data: the coordinates differ"},
                 {DISTANCE, "other data: the values differ"},
                 {TREND, "another model: the distance differs"},
                 {BOUNDS, "another model: the trend or its columns differ"},
                 {START, "another model or other options: the covariance, 'fixed', 'lower' or "
                         "'upper' differs"},
                 {PRECISION, "other options: 'start' differs"},
                 {TOLERANCE, "other options: 'precision' differs"},
                 {TILE, "other options: 'tolerance' differs"},
                 {METHOD, "other options: 'tile' differs"},
                 {NEIGHBOURS, "other options: 'method' differs"},
                 {RESTRICTED, "other options: 'neighbours' differs"},
                 {OTHER_COLUMNS, "other options: 'reml' differs"},
                 {COVARIANCE, "other data: the times, replicates, variables or noise differ"},
                 {CONSTRAINTS, "another model: the covariance differs"}};
    for (size_t part = 0, i = 0; part < sizeof parts / sizeof *parts; part++)
        for (; i < (size_t)parts[part].end; i++)
            if (wanted[i] != found[i]) return parts[part].words;
    return "other options: 'fixed', 'lower', 'upper' or 'start' differs";
}

/* NaN has many spellings, and zero has two. */
static double given(double value)
{
    return isnan(value) ? -1 : fabs(value);
}

ts_status ts_checkpoint_open(const char *path, const ts_model *model,
                             const ts_constraints *constraints, const ts_accuracy *accuracy,
                             ts_checkpoint *out, ts_error *err)
{
    const ts_fingerprint *data = &model->fingerprint;
    double heading[HEADING_WIDTH] = {[ROWS] = (double)model->n,
                                     [PLACES] = (double)(data->places >> 11),
                                     [VALUES] = (double)(data->values >> 11),
                                     [DISTANCE] = data->sphere,
                                     [TREND] = model->trend.terms,
                                     [TREND + 1] = (double)(data->covariates >> 11),
                                     [TOLERANCE] = accuracy->tolerance,
                                     [TILE] = (double)accuracy->tile,
                                     [METHOD] = accuracy->method,
                                     [NEIGHBOURS] = accuracy->neighbours,
                                     [RESTRICTED] = accuracy->restricted,
                                     [OTHER_COLUMNS] = (double)(data->rest >> 11),
                                     [COVARIANCE] = (double)(model->covariance.digest >> 11)};
    const ts_parameters *const lists[] = {&constraints->lower, &constraints->upper,
                                          &constraints->start};
    for (int p = 0; p < model->covariance.count; p++)
        for (int k = 0; k < 3; k++)
            heading[CONSTRAINTS + 3 * p + k] =
                isnan(lists[k]->of[p]) ? -DBL_MAX : lists[k]->of[p] + 0.0;
    for (int p = 0; p < TS_USUAL_PARAMETERS; p++) {
        heading[BOUNDS + 2 * p] = given(constraints->lower.of[p]);
        heading[BOUNDS + 2 * p + 1] = given(constraints->upper.of[p]);
        heading[START + p] = given(constraints->start.of[p]);
    }
    for (int i = 0; i < accuracy->precision.band_count; i++) {
        heading[PRECISION + 2 * i] = accuracy->precision.bands[i].dtype;
        heading[PRECISION + 2 * i + 1] = accuracy->precision.bands[i].percent;
    }
    *out = (ts_checkpoint){.terms = model->trend.terms, .parameters = model->covariance.count};
    const int width = WIDTH_WITHOUT_TREND + 2 * out->terms;
    const ts_journal_format first = {"fit checkpoint", 1, METHOD, width, heading, difference, NULL};
    const bool suits_first = ts_is_matern(&model->covariance) && !data->rest &&
                             accuracy->method <= TS_LOW_RANK && !accuracy->restricted;
    const ts_journal_format format = {first.kind,
                                      VERSION,
                                      HEADING_WIDTH,
                                      width + 2 + 3 * (out->parameters - TS_USUAL_PARAMETERS),
                                      heading,
                                      difference,
                                      suits_first ? &first : NULL};
    return ts_journal_open(path, &format, &out->journal, err);
}

void ts_checkpoint_close(ts_checkpoint *checkpoint)
{
    ts_journal_close(&checkpoint->journal);
}

/* A record that is being read or written, so that each layout is stated once. */
typedef struct cursor {
    bool reads;
    int at;
    double numbers[TS_JOURNAL_WIDEST];
} cursor;

static cursor reader(const ts_checkpoint *checkpoint, int64_t index)
{
    cursor c = {.reads = true, .at = 1};
    memcpy(c.numbers, ts_journal_record(&checkpoint->journal, index),
           (size_t)checkpoint->journal.width * sizeof(double));
    return c;
}

static void reals(cursor *c, double *values, int count)
{
    double *stored = c->numbers + c->at;
    memcpy(c->reads ? values : stored, c->reads ? stored : values, (size_t)count * sizeof *values);
    c->at += count;
}

static int whole(cursor *c, int64_t value, int most)
{
    double number = (double)value;
    reals(c, &number, 1);
    return (int)fmin(fmax(number, 0), most);
}

static void pass_evaluation(cursor *c, ts_evaluation *e, const ts_checkpoint *checkpoint)
{
    double *const fields[] = {&e->shape.range,         &e->shape.smoothness,
                              &e->shape.ratio,         &e->shape.least_variance,
                              &e->shape.most_variance, &e->likelihood.value,
                              &e->likelihood.error,    &e->likelihood.variance,
                              &e->likelihood.scale,    &e->carried};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) reals(c, fields[i], 1);
    e->positive_definite = whole(c, e->positive_definite, 1);
    reals(c, e->shape.of + TS_USUAL_PARAMETERS, checkpoint->parameters - TS_USUAL_PARAMETERS);
}

static void pass_result(cursor *c, ts_fit *fit, const ts_checkpoint *checkpoint)
{
    reals(c, fit->parameters.of, TS_USUAL_PARAMETERS);
    reals(c, fit->errors.of, TS_USUAL_PARAMETERS);
    for (int p = 0; p < TS_USUAL_PARAMETERS; p++)
        fit->standing[p] = (ts_standing)whole(c, fit->standing[p], TS_AT_PRECISION_LIMIT);
    reals(c, &fit->loglik, 1);
    fit->outcome = (ts_outcome)whole(c, fit->outcome, TS_STALLED);
    fit->evaluations = whole(c, fit->evaluations, INT32_MAX);
    fit->approximate_evaluations = whole(c, fit->approximate_evaluations, INT32_MAX);
    reals(c, &fit->report.error, 1);
    reals(c, &fit->report.least_error, 1);
    fit->report.factorizations = whole(c, fit->report.factorizations, INT32_MAX);
    fit->report.tile = whole(c, fit->report.tile, INT32_MAX);
    reals(c, fit->report.shares.storage, STORED_TYPES);
    reals(c, fit->report.shares.updates, STORED_ARITHMETICS);
    reals(c, fit->beta, checkpoint->terms);
    reals(c, fit->beta_errors, checkpoint->terms);
    if (checkpoint->journal.version == 1) return;
    reals(c, &fit->report.shares.stored, 1);
    reals(c, &fit->report.shares.entries, 1);
    for (int p = TS_USUAL_PARAMETERS; p < checkpoint->parameters; p++) {
        reals(c, &fit->parameters.of[p], 1);
        reals(c, &fit->errors.of[p], 1);
        fit->standing[p] = (ts_standing)whole(c, fit->standing[p], TS_AT_PRECISION_LIMIT);
    }
}

static bool near(double a, double b)
{
    return a == b || fabs(a - b) <= SAME_SHAPE * fmin(fabs(a), fabs(b));
}

static bool same_shape(const ts_shape *a, const ts_shape *b)
{
    for (int p = TS_RANGE; p < TS_MOST_PARAMETERS; p++)
        if (!near(a->of[p], b->of[p])) return false;
    return near(a->least_variance, b->least_variance) && near(a->most_variance, b->most_variance);
}

static void pass_change(cursor *c, struct ts_change *change)
{
    reals(c, &change->loglik, 1);
    reals(c, &change->log_variance, 1);
    reals(c, change->information, TS_MOST_PARAMETERS);
}

/* They lie just before their evaluation, so that it is never recorded without them. */
static bool replay_changes(const ts_checkpoint *checkpoint, int64_t end, ts_changes *changes)
{
    for (int k = 0; changes && k < changes->count; k++) {
        if (end < changes->count) return false;
        cursor c = reader(checkpoint, end - changes->count + k);
        if (c.numbers[0] != CHANGE) return false;
        pass_change(&c, changes->of + k);
    }
    return true;
}

/* The next record is the one, unless a Tessera with another search wrote the file. */
bool ts_checkpoint_replay(ts_checkpoint *checkpoint, ts_evaluation *evaluation)
{
    const double kind = evaluation->approximate ? APPROXIMATE : EXACT;
    for (int64_t i = checkpoint->next; i < checkpoint->journal.count; i++) {
        cursor c = reader(checkpoint, i);
        ts_evaluation recorded = *evaluation;
        pass_evaluation(&c, &recorded, checkpoint);
        if (c.numbers[0] != kind || !same_shape(&recorded.shape, &evaluation->shape)) continue;
        if (!replay_changes(checkpoint, i, evaluation->changes)) continue;
        *evaluation = recorded;
        checkpoint->next = i + 1;
        return true;
    }
    return false;
}

ts_status ts_checkpoint_record(ts_checkpoint *checkpoint, ts_evaluation evaluation, ts_error *err)
{
    for (int k = 0; evaluation.changes && k < evaluation.changes->count; k++) {
        cursor c = {.at = 1, .numbers = {CHANGE}};
        pass_change(&c, evaluation.changes->of + k);
        const ts_status status = ts_journal_append(&checkpoint->journal, c.numbers, err);
        if (status) return status;
    }
    cursor c = {.at = 1, .numbers = {evaluation.approximate ? APPROXIMATE : EXACT}};
    pass_evaluation(&c, &evaluation, checkpoint);
    return ts_journal_append(&checkpoint->journal, c.numbers, err);
}

/* The shares of the arithmetics that only devices have lie just before the result, unless zero. */
static void pass_device_updates(cursor *c, ts_fit *fit)
{
    reals(c, fit->report.shares.updates + STORED_ARITHMETICS, 2);
}

static bool is_from_end(const ts_checkpoint *checkpoint, int64_t back, double kind, cursor *out)
{
    if (checkpoint->journal.count < back) return false;
    *out = reader(checkpoint, checkpoint->journal.count - back);
    return out->numbers[0] == kind;
}

bool ts_checkpoint_result(const ts_checkpoint *checkpoint, ts_fit *out)
{
    cursor c;
    if (!is_from_end(checkpoint, 1, RESULT, &c)) return false;
    pass_result(&c, out, checkpoint);
    if (is_from_end(checkpoint, 2, DEVICE_UPDATES, &c)) pass_device_updates(&c, out);
    out->replayed = out->evaluations;
    return true;
}

ts_status ts_checkpoint_finish(ts_checkpoint *checkpoint, ts_fit fit, ts_error *err)
{
    cursor c = {.at = 1, .numbers = {DEVICE_UPDATES}}, last;
    pass_device_updates(&c, &fit);
    if (c.numbers[1] + c.numbers[2] > 0 && !is_from_end(checkpoint, 1, DEVICE_UPDATES, &last)) {
        const ts_status status = ts_journal_append(&checkpoint->journal, c.numbers, err);
        if (status) return status;
    }
    c = (cursor){.at = 1, .numbers = {RESULT}};
    pass_result(&c, &fit, checkpoint);
    return ts_journal_append(&checkpoint->journal, c.numbers, err);
}
