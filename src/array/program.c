#include "array/program.h"

#include "array/common.h"
#include "array/storage.h"

static ts_step *add_step(ts_program *p, ts_dtype dtype)
{
    ts_step *step = &p->steps[p->count++];
    step->loop = NULL;
    step->guard = NULL;
    step->dtype = dtype;
    step->inputs = step->in[0] = step->in[1] = step->in[2] = 0;
    step->gives = NULL;
    step->repeated = NULL;
    return step;
}

/* Each function that emits returns the step that gives the values. */
static int emit_conversion(ts_program *p, int value, ts_dtype dtype)
{
    if (p->steps[value].dtype == dtype) return value;
    ts_step *step = add_step(p, dtype);
    step->inputs = 1;
    step->in[0] = value;
    return p->count - 1;
}

static int emit_load(ts_program *p, const ts_operand *x, ts_dtype dtype, const ts_array *like)
{
    ts_step *step = add_step(p, dtype);
    step->array = x->array;
    if (x->array && p->for_device) return p->count - 1;
    if (!x->array) {
        step->source = (ts_elements){(char *)&x->number.as, x->number.dtype, 1, {INT64_MAX}, {0}};
    } else if (ts_array_same_shape(x->array, like)) {
        step->source = ts_elements_of(x->array, TS_READ);
    } else {
        ts_array spread = *x->array;
        ts_error unused;
        ts_array_broadcast(&spread, like->rank, like->shape, &unused);
        step->source = ts_elements_of(&spread, TS_READ);
    }
    return p->count - 1;
}

static int emit_formula(ts_program *p, const ts_formula *f, const ts_array *like);

static int emit_pending(ts_program *p, const ts_storage *storage)
{
    for (int i = 0; i < p->count; i++)
        if (p->steps[i].gives == storage) return i;
    ts_expression *e = storage->pending;
    e->computed = true;
    const int value = emit_conversion(p, emit_formula(p, &e->formula, &e->result), e->result.dtype);
    p->steps[value].gives = storage;
    return value;
}

static int emit_formula(ts_program *p, const ts_formula *f, const ts_array *like)
{
    int in[TS_MAX_OPERANDS];
    for (int i = 0; i < f->arity; i++) {
        const ts_array *a = f->operands[i].array;
        const ts_array *before = i && !p->for_device ? f->operands[i - 1].array : NULL;
        if (a && before && f->read[i] == f->read[i - 1] && ts_array_same_view(a, before)) {
            in[i] = in[i - 1];
            continue;
        }
        const int value = a && ts_array_is_pending(a)
                              ? emit_pending(p, a->storage)
                              : emit_load(p, &f->operands[i], a ? a->dtype : f->read[i], like);
        in[i] = emit_conversion(p, value, f->read[i]);
    }
    ts_step *step = add_step(p, f->produced);
    step->loop = f->definition.loop;
    step->text = f->definition.text;
    step->guard = f->definition.guard;
    step->inputs = f->arity;
    for (int i = 0; i < f->arity; i++) step->in[i] = in[i];
    return p->count - 1;
}

/* Once for the whole pass, where each span would otherwise repeat them for itself. */
static void repeat_numbers(ts_program *p, int64_t count)
{
    const ts_span block = {0, least(p->block, count)};
    char *room = (char *)&p->numbers;
    ts_error unused;
    for (int i = 0; i < p->count - 1; i++) {
        ts_step *step = &p->steps[i];
        const size_t bytes = (size_t)p->block * ts_dtype_size(step->dtype);
        if (step->inputs || step->array || room + bytes > (char *)(&p->numbers + 1)) continue;
        step->repeated = ts_span_read(&step->source, block, step->dtype, room, &unused);
        room += bytes;
    }
}

/* With short blocks, every operand streams in from memory while the others' steps run, which
 * halves the time of a long expression. A single loop does that by itself, and operands that are
 * in the cache gain more from fewer steps. */
static void plan_blocks(ts_program *p, const ts_array *like)
{
    enum { STREAMED_BYTES = 512, CACHED_BYTES = 4096, MOST_CACHED = 4 << 20 };
    enum { LONG_COLUMN_BYTES = 1024 };
    int loops = 0, steps = 0;
    p->widest = 1;
    p->column = INT64_MAX;
    for (int i = 0; i < p->count; i++) {
        const ts_elements *source = &p->steps[i].source;
        if (!p->steps[i].inputs && source->rank > 1 &&
            source->shape[0] * (int64_t)ts_dtype_size(source->dtype) >= LONG_COLUMN_BYTES)
            p->column = least(p->column, source->shape[0]);
        loops += p->steps[i].loop != NULL;
        steps += p->steps[i].inputs > 0;
        const ts_dtype own = p->steps[i].dtype, read = p->steps[i].inputs ? own : source->dtype;
        const int64_t size =
            (int64_t)ts_dtype_size(ts_dtype_size(read) > ts_dtype_size(own) ? read : own);
        if (size > p->widest) p->widest = size;
    }
    const bool streams = loops > 1 && ts_array_count(like) > MOST_CACHED / p->widest;
    const int64_t bytes = streams ? STREAMED_BYTES : CACHED_BYTES;
    p->block =
        (steps > 1 ? bytes : TS_STRIP * (int64_t)sizeof(double)) / least(p->widest, sizeof(double));
    p->scratch_bytes = 0;
    for (int i = 0; i < p->count - 1; i++) {
        p->steps[i].offset = p->scratch_bytes;
        p->scratch_bytes += (size_t)p->block * ts_dtype_size(p->steps[i].dtype);
    }
    repeat_numbers(p, ts_array_count(like));
}

static void emit_array(ts_program *p, const ts_array *a, ts_dtype dtype, const ts_array *like)
{
    if (ts_array_is_pending(a))
        emit_conversion(p, emit_pending(p, a->storage), dtype);
    else
        emit_load(p, &(ts_operand){.array = a}, dtype, like);
}

void ts_program_for_device(ts_program *p, const ts_array *a, const ts_formula *f, ts_dtype dtype)
{
    p->count = 0;
    p->for_device = true;
    if (a)
        emit_array(p, a, dtype, a);
    else
        emit_formula(p, f, &(ts_array){0});
}

static void plan_array(ts_program *p, const ts_array *a, ts_dtype dtype, const ts_array *like)
{
    p->count = 0;
    p->for_device = false;
    emit_array(p, a, dtype, like);
    plan_blocks(p, like);
}

void ts_program_of_array(ts_program *p, const ts_array *a, ts_dtype dtype)
{
    plan_array(p, a, dtype, a);
}

void ts_program_spread(ts_program *p, const ts_array *a, const ts_array *like)
{
    plan_array(p, a, like->dtype, like);
}

void ts_program_of_formula(ts_program *p, const ts_formula *f, const ts_array *like)
{
    p->count = 0;
    p->for_device = false;
    emit_formula(p, f, like);
    plan_blocks(p, like);
}

/* Where a step's values lie, for the block that starts at `first`. A load need only move on, by
 * `size` bytes a value, until its column's `end`; if it repeats a value, it has `held` copies. */
typedef struct cursor {
    const char *values;
    int64_t first, end, held, size;
} cursor;

static void seek(const ts_step *step, ts_span span, void *room, cursor *c)
{
    const ts_elements *source = &step->source;
    ts_error unused; /* a load at most widens */
    c->values = ts_span_read(source, span, step->dtype, room, &unused);
    const bool in_place = c->values != room, lasts = in_place || source->strides[0] == 0;
    c->size = in_place ? (int64_t)ts_dtype_size(step->dtype) : 0;
    c->held = in_place ? INT64_MAX : span.count;
    c->end = lasts ? span.first + ts_left_in_column(source, span.first) : 0;
}

static inline ts_status run_step(const ts_program *p, int index, cursor cursors[], ts_span span,
                                 void *room, ts_error *err)
{
    const ts_step *step = &p->steps[index];
    cursor *c = &cursors[index];
    if (step->repeated) {
        c->values = step->repeated;
        return TS_OK;
    }
    if (!step->inputs) {
        if (span.first + span.count > c->end || span.count > c->held)
            seek(step, span, room, c);
        else
            c->values += (span.first - c->first) * c->size;
        c->first = span.first;
        return TS_OK;
    }
    const void *const in[] = {cursors[step->in[0]].values, cursors[step->in[1]].values,
                              cursors[step->in[2]].values};
    c->values = room;
    if (!step->loop)
        return ts_convert((ts_run){room, step->dtype, 1},
                          (ts_run){(void *)in[0], p->steps[step->in[0]].dtype, 1}, span.count, err);
    if (step->guard && step->guard->check(span.count, in, err)) return TS_INVALID;
    step->loop(span.count, room, in);
    return TS_OK;
}

const void *ts_program_read(const ts_program *p, ts_span span, void *room, ts_error *err)
{
    const int last = p->count - 1;
    const ts_step *steps = p->steps;
    if (last == 0) return ts_span_read(&steps->source, span, steps->dtype, room, err);
    char *scratch = __builtin_alloca_with_align(p->scratch_bytes, 8 * _Alignof(ts_strip));
    cursor cursors[TS_MOST_STEPS];
    for (int i = 0; i <= last; i++) cursors[i] = (cursor){.values = scratch};
    for (int64_t done = 0, count; done < span.count; done += count) {
        count = least(span.count - done, p->block);
        if (p->column < INT64_MAX)
            count = least(count, p->column - (span.first + done) % p->column);
        const ts_span block = {span.first + done, count};
        char *out = (char *)room + (size_t)done * ts_dtype_size(steps[last].dtype);
        for (int i = 0; i <= last; i++)
            if (run_step(p, i, cursors, block, i == last ? out : scratch + steps[i].offset, err))
                return NULL;
    }
    return room;
}

typedef struct store_job {
    const ts_program *program;
    ts_elements target;
    int64_t count, piece;
} store_job;

static ts_status store_span(const store_job *job, ts_span span, ts_error *err)
{
    const ts_dtype dtype = job->program->steps[job->program->count - 1].dtype;
    ts_strip spare;
    void *room = ts_span_room(&job->target, span, dtype, &spare);
    const void *values = ts_program_read(job->program, span, room, err);
    if (!values) return TS_INVALID;
    return values == room && room != &spare ? TS_OK
                                            : ts_span_write(&job->target, span, dtype, values, err);
}

/* Values that go straight to their places need no strip, and a number is then repeated once. */
static ts_status store_piece(const void *context, int64_t piece, ts_error *err)
{
    const store_job *job = context;
    const int64_t first = piece * job->piece, end = least(first + job->piece, job->count);
    const ts_span all = {first, end - first};
    const ts_dtype dtype = job->program->steps[job->program->count - 1].dtype;
    const int64_t step = ts_span_room(&job->target, all, dtype, NULL) ? all.count : TS_STRIP;
    ts_status status = TS_OK;
    for (int64_t at = first; at < end && !status; at += step)
        status = store_span(job, (ts_span){at, least(step, end - at)}, err);
    return status;
}

ts_status ts_program_store(const ts_program *p, const ts_array *target, ts_error *err)
{
    enum { PIECE_BYTES = 64 << 10 };
    /* Acquired as for reading, since the program's own expression may still count as a reader. */
    const store_job job = {p, ts_elements_of(target, TS_READ), ts_array_count(target),
                           PIECE_BYTES / least(p->widest, sizeof(double))};
    if (target->storage->sides) ts_sides_acquire_host(target, TS_WRITE);
    const int64_t words = job.count / (int64_t)sizeof(double) * p->widest;
    return ts_for_pieces(shares(job.count, job.piece), words, store_piece, &job, err);
}
