/* Writes values into an array, on whichever side should do the work. */
#include "array/common.h"
#include "array/pass.h"
#include "array/program.h"
#include "array/rearrange.h"
#include "array/storage.h"
#include "base/embed.h"
#include "base/interrupt.h"

TS_EMBED(store_text, "kernels/array_store.h");

static ts_status run_store(ts_pass pass, bool *failed, ts_error *err)
{
    pass.device = pass.target->storage->device;
    pass.texts[0] = store_text;
    pass.count = ts_array_count(pass.target);
    pass.groups = shares(pass.count, TS_TILE);
    return ts_pass_run(&pass, failed, err);
}

/* The elements, if there are `count`, evenly spaced and on the host alone; else a run of NULL. */
static inline ts_run plain_run(const ts_array *a, int64_t count)
{
    const ts_storage *s = a->storage;
    ts_run run = {NULL, a->dtype, a->rank ? a->strides[0] : 0};
    int64_t found = 1;
    for (int axis = 0; axis < a->rank; found *= a->shape[axis++])
        if (a->shape[axis] != 1 && a->strides[axis] != found * run.stride) return run;
    if ((found == count || !a->rank) && s->bytes && !s->sides && !s->promised)
        run.data = s->bytes + a->offset * (int64_t)ts_dtype_size(a->dtype);
    return run;
}

/* One strip of such elements takes less time than planning a program would. It is the program that
 * reports an interrupt. */
static bool is_brief(int64_t count)
{
    return count > 0 && count <= TS_STRIP && !ts_interrupted();
}

static bool store_strip(const ts_formula *f, const ts_array *target, ts_status *status,
                        ts_error *err)
{
    const int64_t count = ts_array_count(target);
    const ts_run to = plain_run(target, count);
    if (!to.data || !is_brief(count) || to.dtype != f->produced || (count > 1 && to.stride != 1))
        return false;
    ts_strip rooms[TS_MAX_OPERANDS];
    const void *in[TS_MAX_OPERANDS];
    for (int i = 0; i < f->arity; i++) {
        const ts_operand *x = &f->operands[i];
        if (i && x->array && x->array == x[-1].array && f->read[i] == f->read[i - 1]) {
            in[i] = in[i - 1];
            continue;
        }
        const ts_run from = x->array ? plain_run(x->array, count)
                                     : (ts_run){(void *)&x->number.as, x->number.dtype, 0};
        if (!from.data) return false;
        in[i] = from.stride == 1 && from.dtype == f->read[i] ? from.data : &rooms[i];
        if (in[i] != from.data && ts_convert((ts_run){&rooms[i], f->read[i], 1}, from, count, err))
            return false;
    }
    *status = f->definition.guard ? f->definition.guard->check(count, in, err) : TS_OK;
    if (!*status) f->definition.loop(count, to.data, in);
    return true;
}

ts_status ts_formula_store(const ts_formula *f, const ts_array *target, ts_error *err)
{
    ts_status status;
    if (f->device && (ts_array_worker(target) || ts_formula_worker(f))) {
        bool failed;
        status = run_store((ts_pass){.formula = f, .dtype = f->produced, .target = target}, &failed,
                           err);
        if (status || !failed) return status;
    }
    if (store_strip(f, target, &status, err)) return status;
    ts_program program;
    ts_program_of_formula(&program, f, target);
    return ts_program_store(&program, target, err);
}

/* A number of another type is converted once. */
static ts_status copy_on_host(const ts_array *target, const ts_array *source, ts_error *err)
{
    ts_array values = *source, number = {0};
    if (source->dtype != target->dtype) {
        const ts_status status = ts_array_contiguous(source, target->dtype, &number, err);
        if (status) return status;
        values = number;
    }
    ts_array_broadcast(&values, target->rank, target->shape, err);
    const ts_status status = ts_rearrange(target, &values, err);
    ts_array_release(&number);
    return status;
}

static ts_status store_on_host(const ts_array *target, const ts_array *source, ts_error *err)
{
    const int64_t count = ts_array_count(target);
    const ts_run to = plain_run(target, count), from = plain_run(source, count);
    if (to.data && from.data && is_brief(count)) return ts_convert(to, from, count, err);
    if (source->dtype == target->dtype ? !ts_array_is_pending(source) : !source->rank && count > 1)
        return copy_on_host(target, source, err);
    /* Writes go in the order of memory, unless a refusal must name the first misfit. */
    if (ts_array_is_transposed(target) && !ts_conversion_can_fail(target->dtype, source->dtype)) {
        const ts_status status = ts_array_prepare(source, TS_READ, err);
        if (status) return status;
        ts_array turned = *target, values = *source;
        ts_array_broadcast(&values, turned.rank, turned.shape, err);
        ts_array_transpose(&turned);
        ts_array_transpose(&values);
        return store_on_host(&turned, &values, err);
    }
    ts_array values = ts_array_in_order(source);
    ts_program program;
    ts_program_spread(&program, &values, target);
    const ts_status status = ts_program_store(&program, target, err);
    ts_array_release(&values);
    return status;
}

static int64_t bytes_of(const ts_array *a)
{
    return ts_array_count(a) * (int64_t)ts_dtype_size(a->dtype);
}

static bool is_one_run(const ts_array *target, const ts_array *source)
{
    return target->dtype == source->dtype && ts_array_count(target) == ts_array_count(source) &&
           ts_array_is_contiguous(target) && ts_array_is_contiguous(source);
}

static ts_status copy_on_devices(const ts_array *target, const ts_array *source, ts_error *err)
{
    ts_stream *stream = ts_main_stream(target->storage->device);
    ts_place to, from;
    ts_status status = ts_array_acquire_for_copy(source, stream, TS_READ, &from, err);
    if (!status) status = ts_sides_acquire_device(target, stream, TS_WRITE, &to, err);
    return status ? status
                  : ts_device_copy(stream, to, from, ts_bytes_extent(bytes_of(target)), err);
}

static bool share_back_end(const ts_device *one, const ts_device *other)
{
    return one && other && ts_device_facts_of(one)->backend == ts_device_facts_of(other)->backend;
}

/* One run of bytes, between different homes. */
static ts_status send(const ts_array *target, const ts_array *source, ts_error *err)
{
    if (share_back_end(ts_array_worker(target), ts_array_device(source)) &&
        !ts_array_is_on_host(source))
        return copy_on_devices(target, source, err);
    if (!ts_array_worker(target))
        return ts_sides_read(source, ts_array_acquire(target, TS_WRITE), err);
    const ts_status status = ts_array_fetch(source, err);
    return status ? status : ts_sides_write(target, ts_array_acquire(source, TS_READ), err);
}

/* Each side packs or unpacks its own, so that only the source's values cross. */
static ts_status store_across(const ts_array *target, const ts_array *source, ts_error *err)
{
    ts_array packed, arrived = {0};
    ts_status status = ts_array_contiguous(source, source->dtype, &packed, err);
    if (!status && is_one_run(target, &packed)) {
        status = send(target, &packed, err);
    } else if (!status) {
        status = ts_array_new_on(ts_array_device(target), packed.dtype, packed.rank, packed.shape,
                                 &arrived, err);
        if (!status) status = send(&arrived, &packed, err);
        if (!status) status = ts_store_array(target, &arrived, err);
    }
    ts_array_release(&packed);
    ts_array_release(&arrived);
    return status;
}

/* Whether the source is a number whose bits are all zero, as they then are in any type. */
static bool is_zero(const ts_array *source)
{
    return source->rank == 0 && ts_is_all_zero(ts_array_acquire(source, TS_READ), source->dtype);
}

static ts_status zero_on_device(const ts_array *target, ts_error *err)
{
    ts_stream *stream = ts_main_stream(target->storage->device);
    ts_place to;
    const ts_status status = ts_sides_acquire_device(target, stream, TS_WRITE, &to, err);
    return status ? status : ts_device_zero(stream, to, bytes_of(target), err);
}

static ts_status store_on_device(const ts_array *target, const ts_array *source, ts_error *err)
{
    if (is_zero(source) && ts_array_is_contiguous(target)) return zero_on_device(target, err);
    if (source->rank && !ts_array_is_pending(source) && is_one_run(target, source))
        return copy_on_devices(target, source, err);
    ts_array spread = *source;
    ts_array_broadcast(&spread, target->rank, target->shape, err);
    bool failed;
    const ts_status status = run_store(
        (ts_pass){.source = &spread, .dtype = source->dtype, .target = target}, &failed, err);
    return status || !failed ? status : store_on_host(target, source, err);
}

/* A copy has the same bits on either side, so values that have never left the host stay there. */
static bool has_stayed_on_host(const ts_array *target, const ts_array *source)
{
    return source->rank && !source->storage->sides && !ts_array_is_pending(source) &&
           ts_array_count(source) == ts_array_count(target) &&
           ts_array_device(source) == ts_array_device(target) && ts_array_is_on_host(target);
}

ts_status ts_store_array(const ts_array *target, const ts_array *source, ts_error *err)
{
    if (!target->storage->device && !source->storage->device)
        return store_on_host(target, source, err);
    const bool to_device = ts_array_worker(target), from_device = ts_array_worker(source);
    if (!(to_device || from_device) || ts_array_count(target) == 0 ||
        has_stayed_on_host(target, source) ||
        (!to_device && !source->storage->sides && !ts_array_is_pending(source)))
        return store_on_host(target, source, err);
    if (source->rank && ts_array_device(source) != ts_array_device(target))
        return store_across(target, source, err);
    return store_on_device(target, source, err);
}
