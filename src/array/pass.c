#include "array/pass.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "array/common.h"
#include "array/pass_code.h"
#include "array/storage.h"
#include "base/embed.h"
#include "base/interrupt.h"

TS_EMBED(common_text, "kernels/array_common.h");
TS_EMBED(values_text, "kernels/array_values.h");
TS_EMBED(complex_functions_text, "kernels/device_complex.h");
TS_EMBED(complex_names_text, "kernels/array_complex.h");

static ts_status compile(const ts_pass *pass, const ts_pass_code *code, ts_device_kernel **out,
                         ts_error *err)
{
    const char *const *own = pass->texts;
    char *text;
    if (asprintf(&text, "%s%s%s%s%s%s%s%s%s", common_text, values_text,
                 code->has_complex ? complex_functions_text : "",
                 code->has_complex ? complex_names_text : "", strchr(code->text, 0) + 1, code->text,
                 own[0], own[1] ? own[1] : "", own[2] ? own[2] : "") < 0)
        return TS_FAIL(err, TS_NO_MEMORY, "there is no memory left for a kernel's text");
    const ts_status status = ts_device_compile(pass->device, text, "pass", out, err);
    free(text);
    if (status || ts_device_kernel_largest_group(*out) >= TS_THREADS) return status;
    return TS_FAIL(err, TS_DEVICE_FAILED, "arrays need groups of %d threads, which %s cannot run",
                   TS_THREADS, ts_device_facts_of(pass->device)->name);
}

/* Joining and hashing the whole text would take longer than a launch. */
static ts_status find_kernel(const ts_pass *pass, const ts_pass_code *code, ts_device_kernel **out,
                             ts_error *err)
{
    enum { RECENT = 512 };
    static struct {
        XXH128_hash_t key;
        ts_device_kernel *kernel;
    } recent[RECENT];
    const void *const fixed[] = {pass->device, pass->texts[0], pass->texts[1], pass->texts[2]};
    const XXH128_hash_t key =
        XXH3_128bits_withSeed(code->text, code->length, XXH3_64bits(fixed, sizeof fixed));
    const size_t slot = key.low64 % RECENT;
    if (!recent[slot].kernel || !XXH128_isEqual(recent[slot].key, key)) {
        const ts_status status = compile(pass, code, out, err);
        if (status) return status;
        recent[slot].key = key;
        recent[slot].kernel = *out;
    }
    *out = recent[slot].kernel;
    return TS_OK;
}

/* Takes away one level of the expression that a kernel has too few arguments for. */
static ts_status evaluate_operands(const ts_pass *pass, ts_error *err)
{
    ts_status status = pass->source ? ts_array_prepare(pass->source, TS_READ, err) : TS_OK;
    for (int i = 0; pass->formula && i < pass->formula->arity && !status; i++)
        if (pass->formula->operands[i].array)
            status = ts_array_prepare(pass->formula->operands[i].array, TS_READ, err);
    return status;
}

/* The target is not prepared again, since the pass's own expression may count as its reader. */
static ts_status acquire(const ts_pass *pass, const ts_array *a, int buffer, ts_place *out,
                         ts_error *err)
{
    ts_stream *stream = ts_main_stream(pass->device);
    if (buffer == TS_TARGET_BUFFER || buffer == TS_FLAG_BUFFER)
        return ts_sides_acquire_device(a, stream, TS_WRITE, out, err);
    const ts_access access = buffer < TS_PASS_ARRAYS ? pass->arrays[buffer].access : TS_READ;
    return ts_array_acquire_on(a, stream, access, out, err);
}

static ts_status launch(const ts_pass *pass, ts_pass_code *code, ts_error *err)
{
    static const int64_t unused;
    ts_device_kernel *kernel;
    ts_status status = find_kernel(pass, code, &kernel, err);
    ts_argument arguments[TS_MOST_SLOTS + 2] = {
        pass->own ? (ts_argument){.value = pass->own, .bytes = pass->own_bytes}
                  : TS_VALUE_ARGUMENT(unused),
        {.value = code->word, .bytes = (size_t)code->words * sizeof *code->word}};
    for (int i = code->buffers - 1; i >= 0 && !status; i--) {
        ts_place place = {0};
        if (code->buffer[i].array) status = acquire(pass, code->buffer[i].array, i, &place, err);
        code->word[code->buffer[i].offset_word] = place.offset;
        arguments[2 + i] = TS_BUFFER_ARGUMENT(place.buffer);
    }
    if (status) return status;
    return ts_device_launch(ts_main_stream(pass->device), kernel,
                            (ts_grid){{pass->groups}, {TS_THREADS}}, 2 + code->buffers, arguments,
                            err);
}

static ts_status launch_and_watch(const ts_pass *pass, ts_pass_code *code, bool *failed,
                                  ts_error *err)
{
    ts_stream *stream = ts_main_stream(pass->device);
    ts_array flag;
    ts_place place;
    ts_status status = ts_array_new_on(pass->device, TS_I64, 1, &(int64_t){1}, &flag, err);
    code->buffer[TS_FLAG_BUFFER].array = &flag;
    if (!status) status = ts_array_acquire_on(&flag, stream, TS_WRITE, &place, err);
    if (!status) status = ts_device_zero(stream, place, sizeof(int64_t), err);
    if (!status) status = launch(pass, code, err);
    if (!status) status = ts_array_fetch(&flag, err);
    if (!status) *failed = *(const int64_t *)ts_array_acquire(&flag, TS_READ) != 0;
    code->buffer[TS_FLAG_BUFFER].array = NULL;
    ts_array_release(&flag);
    return status;
}

ts_status ts_pass_run(const ts_pass *pass, bool *failed, ts_error *err)
{
    static ts_pass_code code; /* nothing runs another pass between its writing and the launch */
    if (failed) *failed = false;
    ts_status status = ts_poll_interrupt(err);
    if (status || pass->groups == 0) return status;
    ts_write_pass_code(pass, &code);
    if (code.too_large) {
        if ((status = evaluate_operands(pass, err))) return status;
        ts_write_pass_code(pass, &code);
    }
    return code.may_fail && failed ? launch_and_watch(pass, &code, failed, err)
                                   : launch(pass, &code, err);
}

static uint64_t most_bytes_on_host(void)
{
    static int64_t bytes = -1;
    if (bytes < 0) {
        const char *chosen = getenv("TESSERA_HOST_BYTES");
        bytes = chosen && *chosen ? strtoll(chosen, NULL, 10) : 4096;
    }
    return (uint64_t)bytes;
}

ts_device *ts_array_worker(const ts_array *a)
{
    const ts_storage *s = a->storage;
    if (!s->device || !a->rank || ts_array_count(a) == 0) return NULL;
    if (s->size > most_bytes_on_host()) return s->device;
    return s->pending ? ts_formula_worker(&s->pending->formula) : NULL;
}

ts_device *ts_formula_worker(const ts_formula *f)
{
    for (int i = 0; i < f->arity; i++)
        if (f->operands[i].array && ts_array_worker(f->operands[i].array)) return f->device;
    return NULL;
}

ts_array ts_array_parts(const ts_array *a)
{
    const int64_t parts = ts_wide_dtype(a->dtype) == TS_C128 ? 2 : 1;
    const ts_dtype dtype = ts_real_dtype(a->dtype);
    return (ts_array){a->storage, dtype, 1, parts * a->offset, {parts * ts_array_count(a)}, {1}};
}
