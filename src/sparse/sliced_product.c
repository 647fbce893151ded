/* Runs the kernels of a sliced matrix, on the CPU's threads or on a device. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "array/strips.h"
#include "base/embed.h"
#include "device/own.h"
#include "kernels/sparse_set.h"
#include "parallel/operations.h"
#include "sparse/sliced.h"

TS_EMBED(ts_sparse_layout_text, "kernels/sparse_layout.h");
TS_EMBED(ts_sparse_text, "kernels/device_sparse.inc");

static const ts_sparse_kernels *kernels_for(ts_dtype dtype)
{
#ifdef __x86_64__
    if (ts_loops() == &ts_loops_avx512) return ts_sparse_avx512[dtype];
    if (ts_loops() == &ts_loops_avx2) return ts_sparse_avx2[dtype];
#endif
    return ts_sparse_baseline[dtype];
}

typedef enum kernel_name { MULTIPLY, ADD_LOOSE, PICK } kernel_name;

static ts_status find_kernel(ts_stream *stream, ts_dtype dtype, kernel_name name,
                             ts_device_kernel **out, ts_error *err)
{
    static const char *const names[] = {"multiply", "add_loose", "pick"};
    static ts_device_kernel *known[TS_MOST_DEVICES][TS_DTYPES][PICK + 1];
    ts_device_kernel **kept =
        &known[ts_device_facts_of(ts_stream_device(stream))->index][dtype][name];
    if ((*out = *kept)) return TS_OK;
    char *text;
    if (asprintf(&text, "%s%s", ts_sparse_layout_text, ts_sparse_text) < 0)
        return TS_FAIL(err, TS_NO_MEMORY, "out of memory for a kernel's text");
    const ts_status status = ts_own_kernel(stream, text, dtype, names[name], out, err);
    free(text);
    if (!status) *kept = *out;
    return status;
}

/* Every kernel takes a table, offsets into it, a count, and then x and y. */
static ts_status launch(kernel_name name, const ts_array *table, int sections, const int64_t *at,
                        int64_t count, const ts_array *x, const ts_array *y, ts_error *err)
{
    enum { LOOSE_GROUP = 128, ROWS_OF_A_GROUP = 8 };
    if (count == 0) return TS_OK;
    ts_stream *stream = ts_main_stream(ts_array_device(table));
    ts_device_kernel *kernel;
    ts_place start, from = {0}, to;
    ts_status status;
    if ((status = find_kernel(stream, y->dtype, name, &kernel, err)) ||
        (status = ts_array_acquire_on(table, stream, TS_READ, &start, err)) ||
        (ts_array_count(x) && (status = ts_array_acquire_on(x, stream, TS_READ, &from, err))) ||
        (status = ts_array_acquire_on(y, stream, TS_READ_WRITE, &to, err)))
        return status;
    int64_t offsets[TS_SECTIONS];
    ts_argument arguments[TS_SECTIONS] = {TS_BUFFER_ARGUMENT(start.buffer)};
    for (int s = 0; s < sections; s++) {
        offsets[s] = start.offset + at[s];
        arguments[1 + s] = TS_VALUE_ARGUMENT(offsets[s]);
    }
    const ts_argument rest[] = {TS_VALUE_ARGUMENT(count), TS_BUFFER_ARGUMENT(from.buffer),
                                TS_VALUE_ARGUMENT(from.offset), TS_BUFFER_ARGUMENT(to.buffer),
                                TS_VALUE_ARGUMENT(to.offset)};
    memcpy(arguments + 1 + sections, rest, sizeof rest);
    const ts_grid grid = name == ADD_LOOSE
                             ? (ts_grid){{(count - 1) / ROWS_OF_A_GROUP + 1}, {LOOSE_GROUP}}
                             : ts_grid_for(kernel, count);
    return ts_device_launch(stream, kernel, grid, sections + 6, arguments, err);
}

static ts_status launch_loose(const ts_sliced *a, int section, const ts_array *x, const ts_array *y,
                              ts_error *err)
{
    return launch(ADD_LOOSE, &a->memory, 3, a->at + section, a->counts[section] - 1, x, y, err);
}

static ts_loose_view loose_view(const ts_sliced *a, const char *memory, int section)
{
    const int64_t *at = a->at + section;
    return (ts_loose_view){(const void *)(memory + at[0]), (const void *)(memory + at[1]),
                           memory + at[2]};
}

typedef struct job {
    const ts_sparse_kernels *kernels;
    ts_sliced_view slices;
    ts_loose_view tails;
    ts_chunk *chunks;
    const void *x, *with;
    void *y;
} job;

/* The dot product finds the chunk's rows still in the cache. */
static ts_status multiply_chunk(const void *context, int64_t index, ts_error *err)
{
    (void)err;
    const job *j = context;
    ts_chunk *c = j->chunks + index;
    j->kernels->multiply(&j->slices, c->row, c[1].row, j->x, j->y);
    j->kernels->add_loose(&j->tails, c->tail, c[1].tail, j->x, j->y, NULL, NULL);
    if (j->with) j->kernels->dot(c->row, c[1].row, j->with, j->y, c->dot);
    return TS_OK;
}

ts_status ts_sliced_multiply(const ts_sliced *a, const ts_array *x, const ts_array *y,
                             const ts_array *with, double dot[2], ts_error *err)
{
    if (ts_array_device(&a->memory)) {
        const ts_status status = launch(MULTIPLY, &a->memory, TS_TAILS, a->at, a->rows, x, y, err);
        return status ? status : launch_loose(a, TS_TAILS, x, y, err);
    }
    char *memory = ts_array_acquire(&a->memory, TS_READ_WRITE);
    const job j = {kernels_for(a->dtype),
                   {(void *)(memory + a->at[TS_SLICES]), (void *)(memory + a->at[TS_STEPS]),
                    (void *)(memory + a->at[TS_OFFSETS]), memory + a->at[TS_SETS]},
                   loose_view(a, memory, TS_TAILS),
                   (void *)(memory + a->at[TS_CHUNKS]),
                   ts_array_acquire(x, TS_READ),
                   with ? ts_array_acquire(with, TS_READ) : NULL,
                   ts_array_acquire(y, TS_WRITE)};
    const int64_t chunks = a->counts[TS_CHUNKS] - 1;
    const ts_status status = ts_for_pieces(chunks, a->work, multiply_chunk, &j, err);
    for (int64_t c = 0; with && c < chunks; c++)
        dot[0] += j.chunks[c].dot[0], dot[1] += j.chunks[c].dot[1];
    return status;
}

ts_status ts_sliced_add_border(const ts_sliced *a, const ts_array *ghosts, const ts_array *y,
                               const ts_array *with, double dot[2], ts_error *err)
{
    if (ts_array_device(&a->memory)) return launch_loose(a, TS_BORDER, ghosts, y, err);
    const ts_loose_view border = loose_view(a, ts_array_acquire(&a->memory, TS_READ), TS_BORDER);
    kernels_for(a->dtype)->add_loose(
        &border, 0, a->counts[TS_BORDER] - 1, ts_array_acquire(ghosts, TS_READ),
        ts_array_acquire(y, TS_READ_WRITE), with ? ts_array_acquire(with, TS_READ) : NULL, dot);
    return TS_OK;
}

ts_status ts_pick(const ts_array *which, const ts_array *x, const ts_array *picked, ts_error *err)
{
    const int64_t count = which->shape[0], parts = (int64_t)ts_dtype_size(x->dtype) / 4;
    if (ts_array_device(which)) return launch(PICK, which, 1, &(int64_t){0}, count, x, picked, err);
    const int32_t *indices = ts_array_acquire(which, TS_READ);
    const char *from = ts_array_acquire(x, TS_READ);
    char *to = ts_array_acquire(picked, TS_WRITE);
    for (int64_t i = 0; i < count; i++)
        for (int64_t p = 0; p < parts; p++)
            memcpy(to + 4 * (i * parts + p), from + 4 * (indices[i] * parts + p), 4);
    return TS_OK;
}
