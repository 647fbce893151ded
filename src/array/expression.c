#include <stdlib.h>

#include "array/storage.h"
#include "base/interrupt.h"

enum { MOST_PENDING = 256, MOST_READERS = 8 };

/* An expression's operands are older than it, so evaluating or freeing it spares the newer ones. */
static ts_expression *oldest, *newest;
static int pending_count;
static uint64_t bytes_deferred;

/* Points the formula at references of its own, in `held`. */
static void hold_operands(ts_formula *f, ts_array held[])
{
    for (int i = f->arity - 1; i >= 0; i--) {
        const ts_array *a = f->operands[i].array;
        if (!a) continue;
        const ts_array *next = i + 1 < f->arity ? f->operands[i + 1].array : NULL;
        held[i] = next && ts_array_same_view(a, next) ? ts_array_share(&held[i + 1])
                                                      : ts_array_in_order(a);
    }
    for (int i = 0; i < f->arity; i++)
        if (f->operands[i].array) f->operands[i].array = &held[i];
}

static ts_status store_in_order(ts_formula f, const ts_array *target, ts_error *err)
{
    ts_array held[TS_MAX_OPERANDS];
    hold_operands(&f, held);
    const ts_status status = ts_formula_store(&f, target, err);
    for (int i = 0; i < f.arity; i++)
        if (f.operands[i].array) ts_array_release(&held[i]);
    return status;
}

ts_status ts_formula_evaluate(const ts_formula *f, const ts_array *layout, ts_array *out,
                              ts_error *err)
{
    ts_status status =
        ts_array_new_on(f->device, layout->dtype, layout->rank, layout->shape, out, err);
    if (status) return status;
    status = out->rank > 1 && ts_array_count(out) > TS_STRIP ? store_in_order(*f, out, err)
                                                             : ts_formula_store(f, out, err);
    if (status) ts_array_release(out);
    return status;
}

ts_status ts_formula_defer(const ts_formula *f, const ts_array *layout, ts_array *out,
                           ts_error *err)
{
    const ts_status status = ts_array_lay_out(layout->dtype, layout->rank, layout->shape, out, err);
    if (status) return status;
    out->storage =
        ts_storage_without_bytes((uint64_t)ts_array_count(out) * ts_dtype_size(out->dtype), err);
    ts_expression *e = out->storage ? malloc(sizeof *e) : NULL;
    if (!e) {
        ts_array_release(out);
        return TS_FAIL(err, TS_NO_MEMORY, "there is no memory left for an expression");
    }
    out->storage->device = f->device;
    e->formula = *f;
    e->result = *out;
    e->computed = false;
    hold_operands(&e->formula, e->operands);
    for (int i = 0; i < f->arity; i++)
        if (f->operands[i].array) e->operands[i].storage->readers++;
    e->older = newest;
    e->newer = NULL;
    *(newest ? &newest->newer : &oldest) = e;
    newest = out->storage->pending = e;
    pending_count++;
    bytes_deferred += out->storage->size;
    return TS_OK;
}

void ts_expression_discard(ts_storage *storage)
{
    ts_expression *e = storage->pending;
    storage->pending = NULL;
    *(e->older ? &e->older->newer : &oldest) = e->newer;
    *(e->newer ? &e->newer->older : &newest) = e->older;
    pending_count--;
    for (int i = 0; i < e->formula.arity; i++) {
        if (!e->formula.operands[i].array) continue;
        e->operands[i].storage->readers--;
        ts_array_release(&e->operands[i]);
    }
    free(e);
}

bool ts_expression_has_room(void)
{
    return pending_count < MOST_PENDING;
}

uint64_t ts_expression_pending_count(void)
{
    return (uint64_t)pending_count;
}

uint64_t ts_expression_bytes_deferred(void)
{
    return bytes_deferred;
}

bool ts_array_is_pending(const ts_array *a)
{
    return a->storage->pending != NULL;
}

/* Adds up a measure of every array that a pending one is made from, itself included. */
typedef uint64_t measure(const ts_array *a, const void *context);

static uint64_t total(const ts_array *a, measure *of, const void *context)
{
    const ts_expression *e = a->storage->pending;
    uint64_t sum = of(a, context);
    for (int i = 0; e && i < e->formula.arity; i++)
        if (e->formula.operands[i].array) sum += total(&e->operands[i], of, context);
    return sum;
}

static uint64_t counts_operations(const ts_array *a, const void *context)
{
    (void)context;
    return ts_array_is_pending(a);
}

static uint64_t counts_uses(const ts_array *a, const void *storage)
{
    return a->storage == storage;
}

/* An operand that only other expressions hold is never asked for its own values. */
static bool is_visible(const ts_storage *storage)
{
    return storage->references > storage->readers;
}

static uint64_t counts_hoarded_bytes(const ts_array *a, const void *context)
{
    (void)context;
    const ts_storage *s = a->storage;
    return s->bytes && !is_visible(s) ? s->size : 0;
}

int ts_array_pending_operations(const ts_array *a)
{
    return (int)total(a, counts_operations, NULL);
}

static bool must_precede_write(const ts_expression *e, const ts_storage *written)
{
    const ts_storage *own = e->result.storage;
    return own != written && is_visible(own) && total(&e->result, counts_uses, written);
}

static ts_status evaluate(ts_storage *storage, ts_error *err)
{
    const ts_expression *e = storage->pending;
    ts_array values;
    const ts_status status = ts_formula_evaluate(&e->formula, &e->result, &values, err);
    if (status) return status;
    ts_storage_adopt(storage, values.storage);
    ts_expression_discard(storage);
    return TS_OK;
}

bool ts_array_is_prepared(const ts_array *a, ts_access access)
{
    return a->storage->bytes && !(access & TS_WRITE && a->storage->readers) &&
           !ts_storage_must_wait(a->storage, access);
}

ts_status ts_array_prepare(const ts_array *a, ts_access access, ts_error *err)
{
    ts_storage *storage = a->storage;
    if (!storage->bytes && !storage->pending)
        return TS_FAIL(err, TS_NO_MEMORY,
                       "there was no memory for this array's values when its operands changed");
    ts_status status = storage->pending    ? evaluate(storage, err)
                       : storage->promised ? ts_array_await(a, access, err)
                                           : TS_OK;
    if (!(access & TS_WRITE)) return status;
    for (ts_expression *e = oldest, *next; e && storage->readers && !status; e = next) {
        next = e->newer;
        if (must_precede_write(e, storage)) status = evaluate(e->result.storage, err);
    }
    return status;
}

/* The newest go first, so that none is left to read a lost one. */
static void lose_readers(const ts_storage *written)
{
    for (ts_expression *e = newest; e;) {
        const bool lost = must_precede_write(e, written);
        if (lost) ts_expression_discard(e->result.storage);
        e = lost ? newest : e->older; /* NOLINT(clang-analyzer-unix.Malloc): it was unlinked */
    }
}

void ts_array_insist(const ts_array *a, ts_access access)
{
    ts_error err;
    ts_status status;
    bool interrupted = false;
    ts_array_await(a, access, &err); /* their block reports the tasks' failure */
    while ((status = ts_array_prepare(a, access, &err)) == TS_INTERRUPTED) {
        interrupted = true;
        ts_set_interrupted(false);
    }
    if (interrupted) ts_set_interrupted(true);
    if (status && access & TS_WRITE) lose_readers(a->storage);
}

ts_status ts_array_reuse(const ts_array *a, ts_error *err)
{
    const ts_expression *e = a->storage->pending;
    if (e && !e->computed && a->storage->readers < MOST_READERS) return TS_OK;
    return ts_array_prepare(a, TS_READ, err);
}

uint64_t ts_array_reader_bytes(const ts_array *a)
{
    uint64_t bytes = 0;
    for (const ts_expression *e = oldest; e && a->storage->readers; e = e->newer)
        if (must_precede_write(e, a->storage)) bytes += e->result.storage->size;
    return bytes;
}

void ts_expression_free_operands(void)
{
    ts_error err;
    for (ts_expression *e = oldest, *next; e; e = next) {
        ts_storage *own = e->result.storage;
        next = e->newer;
        /* One that fails stays pending, and reports it when it is used. */
        if (is_visible(own) && total(&e->result, counts_hoarded_bytes, NULL) > own->size)
            evaluate(own, &err);
    }
}

/* Whether a strip of the target is overwritten before the strips that read it are worked out. */
static uint64_t counts_hazards(const ts_array *a, const void *context)
{
    const ts_array *target = context;
    return a->storage == target->storage && !ts_array_same_view(a, target);
}

ts_status ts_array_move(const ts_array *target, ts_array *source, ts_error *err)
{
    const bool fuses = ts_array_is_pending(source) && source->storage != target->storage &&
                       ts_array_same_shape(source, target) &&
                       !ts_conversion_can_fail(target->dtype, source->dtype) &&
                       !total(source, counts_hazards, target);
    ts_status status;
    if (fuses) {
        source->storage->readers++; /* this last reference does not make it visible */
        status = ts_array_prepare(target, TS_WRITE, err);
        if (!status) status = ts_store_array(target, source, err);
        source->storage->readers--;
    } else {
        status = ts_array_assign(target, source, err);
    }
    if (status != TS_NO_MEMORY) ts_array_release(source);
    return status;
}
