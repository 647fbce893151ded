/* Writes values into an array, on whichever side should do the work. */
#include <string.h>

#include "array/common.h"
#include "array/pass.h"
#include "array/program.h"
#include "array/storage.h"
#include "base/embed.h"

TS_EMBED(store_text, "kernels/array_store.h");

static ts_status run_store(ts_pass pass, bool *failed, ts_error *err)
{
    pass.device = pass.target->storage->device;
    pass.texts[0] = store_text;
    pass.count = ts_array_count(pass.target);
    pass.groups = shares(pass.count, TS_TILE);
    return ts_pass_run(&pass, failed, err);
}

ts_status ts_formula_store(const ts_formula *f, const ts_array *target, ts_error *err)
{
    if (f->device && (ts_array_worker(target) || ts_formula_worker(f))) {
        bool failed;
        const ts_status status = run_store(
            (ts_pass){.formula = f, .dtype = f->produced, .target = target}, &failed, err);
        if (status || !failed) return status;
    }
    ts_program program;
    ts_program_of_formula(&program, f, target);
    return ts_program_store(&program, target, err);
}

static ts_status store_on_host(const ts_array *target, const ts_array *source, ts_error *err)
{
    if (source->rank == 0 && source->dtype != target->dtype && ts_array_count(target) > TS_STRIP) {
        ts_array number; /* converted once */
        ts_status status = ts_array_new_on(NULL, target->dtype, 0, NULL, &number, err);
        if (!status) status = store_on_host(&number, source, err);
        if (!status) status = store_on_host(target, &number, err);
        ts_array_release(&number);
        return status;
    }
    ts_program program;
    ts_program_spread(&program, source, target);
    return ts_program_store(&program, target, err);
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
    static const char zeros[sizeof(double _Complex)];
    return source->rank == 0 &&
           memcmp(ts_array_acquire(source, TS_READ), zeros, ts_dtype_size(source->dtype)) == 0;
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
