/* The order of the numbers below is format version 1, which every later Tessera must read. */
#include "geo/checkpoint.h"

#include <math.h>
#include <string.h>

enum { VERSION = 1, STORED_TYPES = 4, STORED_ARITHMETICS = 4, WIDTH_WITHOUT_TREND = 29 };
enum { EXACT = 1, APPROXIMATE = 2, RESULT = 3 }; /* a record's first number */

_Static_assert(TS_PARAMETERS == 4 && TS_MOST_BANDS == 8 && TS_FLOAT_TYPES == 4 &&
                   TS_ARITHMETICS == 3,
               "a change to these needs a new format version");

/* Where each part of the heading starts. */
enum {
    ROWS = 0,
    PLACES = 1,
    VALUES = 2,
    DISTANCE = 3,
    TREND = 4,
    BOUNDS = 6,
    START = BOUNDS + 2 * TS_PARAMETERS,
    PRECISION = START + TS_PARAMETERS,
    TOLERANCE = PRECISION + 2 * TS_MOST_BANDS,
    TILE,
    HEADING_WIDTH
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
                 {TILE, "other options: 'tolerance' differs"}};
    for (size_t part = 0, i = 0; part < sizeof parts / sizeof *parts; part++)
        for (; i < (size_t)parts[part].end; i++)
            if (wanted[i] != found[i]) return parts[part].words;
    return "other options: 'tile' differs";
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
                                     [TILE] = (double)accuracy->tile};
    for (int p = 0; p < TS_PARAMETERS; p++) {
        heading[BOUNDS + 2 * p] = given(constraints->lower.of[p]);
        heading[BOUNDS + 2 * p + 1] = given(constraints->upper.of[p]);
        heading[START + p] = given(constraints->start.of[p]);
    }
    for (int i = 0; i < accuracy->precision.band_count; i++) {
        heading[PRECISION + 2 * i] = accuracy->precision.bands[i].dtype;
        heading[PRECISION + 2 * i + 1] = accuracy->precision.bands[i].percent;
    }
    *out = (ts_checkpoint){.terms = model->trend.terms};
    const ts_journal_format format = {"fit checkpoint", VERSION,
                                      HEADING_WIDTH,    WIDTH_WITHOUT_TREND + 2 * out->terms,
                                      heading,          difference};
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

static void pass_evaluation(cursor *c, ts_evaluation *e)
{
    double *const fields[] = {&e->shape.range,         &e->shape.smoothness,
                              &e->shape.ratio,         &e->shape.least_variance,
                              &e->shape.most_variance, &e->likelihood.value,
                              &e->likelihood.error,    &e->likelihood.variance,
                              &e->likelihood.scale,    &e->carried};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) reals(c, fields[i], 1);
    e->positive_definite = whole(c, e->positive_definite, 1);
}

static void pass_result(cursor *c, ts_fit *fit, int terms)
{
    reals(c, fit->parameters.of, TS_PARAMETERS);
    reals(c, fit->errors.of, TS_PARAMETERS);
    for (int p = 0; p < TS_PARAMETERS; p++)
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
    reals(c, fit->beta, terms);
    reals(c, fit->beta_errors, terms);
}

static bool near(double a, double b)
{
    return a == b || fabs(a - b) <= SAME_SHAPE * fmin(fabs(a), fabs(b));
}

static bool same_shape(const ts_shape *a, const ts_shape *b)
{
    return near(a->range, b->range) && near(a->smoothness, b->smoothness) &&
           near(a->ratio, b->ratio) && near(a->least_variance, b->least_variance) &&
           near(a->most_variance, b->most_variance);
}

/* The next record is the one, unless a Tessera with another search wrote the file. */
bool ts_checkpoint_replay(ts_checkpoint *checkpoint, ts_evaluation *evaluation)
{
    const double kind = evaluation->approximate ? APPROXIMATE : EXACT;
    for (int64_t i = checkpoint->next; i < checkpoint->journal.count; i++) {
        cursor c = reader(checkpoint, i);
        ts_evaluation recorded = *evaluation;
        pass_evaluation(&c, &recorded);
        if (c.numbers[0] != kind || !same_shape(&recorded.shape, &evaluation->shape)) continue;
        *evaluation = recorded;
        checkpoint->next = i + 1;
        return true;
    }
    return false;
}

ts_status ts_checkpoint_record(ts_checkpoint *checkpoint, ts_evaluation evaluation, ts_error *err)
{
    cursor c = {.at = 1, .numbers = {evaluation.approximate ? APPROXIMATE : EXACT}};
    pass_evaluation(&c, &evaluation);
    return ts_journal_append(&checkpoint->journal, c.numbers, err);
}

bool ts_checkpoint_result(const ts_checkpoint *checkpoint, ts_fit *out)
{
    if (checkpoint->journal.count == 0) return false;
    cursor c = reader(checkpoint, checkpoint->journal.count - 1);
    if (c.numbers[0] != RESULT) return false;
    pass_result(&c, out, checkpoint->terms);
    out->replayed = out->evaluations;
    return true;
}

ts_status ts_checkpoint_finish(ts_checkpoint *checkpoint, ts_fit fit, ts_error *err)
{
    cursor c = {.at = 1, .numbers = {RESULT}};
    pass_result(&c, &fit, checkpoint->terms);
    return ts_journal_append(&checkpoint->journal, c.numbers, err);
}
