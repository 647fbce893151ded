#include "array/program.h"

#include "array/storage.h"

static ts_step *add_step(ts_program *p, ts_dtype dtype)
{
    ts_step *step = &p->steps[p->count++];
    step->loop = NULL;
    step->guard = NULL;
    step->dtype = dtype;
    step->inputs = 0;
    step->gives = NULL;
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

/* Pending operands come first, so that loaded ones do not hold room while they are worked out. */
static int emit_formula(ts_program *p, const ts_formula *f, const ts_array *like)
{
    int in[TS_MAX_OPERANDS];
    for (int i = 0; i < f->arity; i++) {
        const ts_array *a = f->operands[i].array;
        in[i] = a && ts_array_is_pending(a) ? emit_pending(p, a->storage) : -1;
    }
    for (int i = 0; i < f->arity; i++)
        in[i] = in[i] < 0 ? emit_load(p, &f->operands[i], f->read[i], like)
                          : emit_conversion(p, in[i], f->read[i]);
    ts_step *step = add_step(p, f->produced);
    step->loop = f->loop;
    step->guard = f->guard;
    step->inputs = f->arity;
    for (int i = 0; i < f->arity; i++) step->in[i] = in[i];
    return p->count - 1;
}

/* A value's room is used again after its last reader, so that a strip's work stays in cache. */
static void assign_slots(ts_program *p)
{
    int taken_until[TS_MOST_STEPS];
    for (int i = 0; i < p->count; i++)
        for (int k = 0; k < p->steps[i].inputs; k++) p->steps[p->steps[i].in[k]].last_use = i;
    p->slots = 0;
    for (int i = 0; i < p->count - 1; i++) {
        int slot = 0;
        while (slot < p->slots && taken_until[slot] >= i) slot++;
        if (slot == p->slots) p->slots++;
        taken_until[slot] = p->steps[i].last_use;
        p->steps[i].slot = slot;
    }
}

void ts_program_of_array(ts_program *p, const ts_array *a, ts_dtype dtype)
{
    p->count = 0;
    if (ts_array_is_pending(a))
        emit_conversion(p, emit_pending(p, a->storage), dtype);
    else
        emit_load(p, &(ts_operand){.array = a}, dtype, a);
    assign_slots(p);
}

void ts_program_of_formula(ts_program *p, const ts_formula *f, const ts_array *like)
{
    p->count = 0;
    emit_formula(p, f, like);
    assign_slots(p);
}

static const void *run_step(const ts_program *p, const ts_step *step, const void *const values[],
                            ts_span span, void *room, ts_error *err)
{
    if (!step->inputs) return ts_span_read(&step->source, span, step->dtype, room, err);
    const void *in[TS_MAX_OPERANDS] = {0};
    for (int k = 0; k < step->inputs; k++) in[k] = values[step->in[k]];
    if (!step->loop) {
        const ts_run from = {(void *)in[0], p->steps[step->in[0]].dtype, 1};
        return ts_convert((ts_run){room, step->dtype, 1}, from, span.count, err) ? NULL : room;
    }
    if (step->guard && step->guard(span.count, in, err)) return NULL;
    step->loop(span.count, room, in);
    return room;
}

const void *ts_program_read(const ts_program *p, ts_span span, void *room, ts_error *err)
{
    /* TS_MOST_FUSED keeps this to some twenty strips, and most programs need two or three. */
    ts_strip *slots =
        __builtin_alloca_with_align((size_t)p->slots * sizeof(ts_strip), 8 * _Alignof(ts_strip));
    const void *values[TS_MOST_STEPS];
    const int last = p->count - 1;
    for (int i = 0; i < last; i++) {
        values[i] = run_step(p, &p->steps[i], values, span, &slots[p->steps[i].slot], err);
        if (!values[i]) return NULL;
    }
    return run_step(p, &p->steps[last], values, span, room, err);
}

typedef struct store_job {
    const ts_program *program;
    ts_elements target;
} store_job;

static ts_status store_strip(const void *context, ts_span span, ts_error *err)
{
    const store_job *job = context;
    const ts_dtype dtype = job->program->steps[job->program->count - 1].dtype;
    ts_strip spare;
    void *room = ts_span_room(&job->target, span, dtype, &spare);
    const void *values = ts_program_read(job->program, span, room, err);
    if (!values) return TS_INVALID;
    return values == room && room != &spare ? TS_OK
                                            : ts_span_write(&job->target, span, dtype, values, err);
}

ts_status ts_program_store(const ts_program *p, const ts_array *target, ts_error *err)
{
    /* Acquired as for reading, since the program's own expression may still count as a reader. */
    const store_job job = {p, ts_elements_of(target, TS_READ)};
    return ts_for_strips(ts_array_count(target), store_strip, &job, err);
}
