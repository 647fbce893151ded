#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "array/common.h"
#include "array/pass.h"
#include "array/strips.h"
#include "base/each_cpu.h"
#include "base/embed.h"
#include "base/memory.h"

TS_EMBED(take_text, "kernels/array_take.h");
TS_EMBED(marks_text, "kernels/array_marks.h");

typedef struct take_job {
    ts_elements tops; /* the first element of each column */
    int64_t step;     /* the bytes from one row to the next */
    const int64_t *rows;
    int64_t taken_rows;
    char *out;
} take_job;

/* Whole columns that are evenly spaced. With few rows, each goes across all of them in turn. */
static inline __attribute__((always_inline)) void
gather_columns(const take_job *job, const char *top, int64_t columns, char *out, int64_t size)
{
    const int64_t gap = job->tops.strides[0] * size, taken = job->taken_rows;
    for (int64_t i = 0; i < taken; i++) {
        const char *from = top + (job->rows[i] - 1) * job->step;
#pragma GCC unroll 4
        for (int64_t j = 0; j < columns; j++)
            memcpy(out + (i + j * taken) * size, from + j * gap, (size_t)size);
    }
}

static inline __attribute__((always_inline)) void gather(const take_job *job, ts_span span,
                                                         int64_t size)
{
    enum { FEW_ROWS = 16 };
    const int64_t taken = job->taken_rows, step = job->step;
    int64_t row = span.first % taken, column = span.first / taken;
    char *out = job->out + span.first * size;
    for (int64_t left = span.count, count; left > 0; left -= count, row = 0) {
        const char *top = ts_element_at(&job->tops, column);
        if (taken < FEW_ROWS && row == 0 && left >= taken) {
            const int64_t columns = least(left / taken, ts_left_in_column(&job->tops, column));
            gather_columns(job, top, columns, out, size);
            count = columns * taken;
            column += columns;
        } else {
            const int64_t *rows = job->rows + row;
            count = least(left, taken - row);
#pragma GCC unroll 4
            for (int64_t i = 0; i < count; i++)
                memcpy(out + i * size, top + (rows[i] - 1) * step, (size_t)size);
            column++;
        }
        out += count * size;
    }
}

/* A constant size turns each copy into one move. */
static ts_status take_strip(const void *context, ts_span span, ts_error *err)
{
    (void)err;
    const take_job *job = context;
    switch (ts_dtype_size(job->tops.dtype)) {
    case 1: gather(job, span, 1); break;
    case 2: gather(job, span, 2); break;
    case 4: gather(job, span, 4); break;
    case 8: gather(job, span, 8); break;
    default: gather(job, span, 16);
    }
    return TS_OK;
}

/* Unless few of its rows are wanted, a transposed view is better put in order first. */
static ts_status take_on_host(const ts_array *a, const ts_array *indices, const ts_array *out,
                              ts_error *err)
{
    if (ts_array_count(out) == 0) return TS_OK;
    const int64_t taken = indices->shape[0];
    ts_array tops = 2 * taken > a->shape[0] ? ts_array_in_order(a) : ts_array_share(a);
    ts_array_acquire(&tops, TS_READ); /* all the rows */
    const int64_t step = tops.strides[0] * (int64_t)ts_dtype_size(a->dtype);
    ts_array_select(&tops, 0, 0);
    const take_job job = {ts_elements_of(&tops, TS_READ), step, ts_array_acquire(indices, TS_READ),
                          taken, ts_array_acquire(out, TS_WRITE)};
    const ts_status status = ts_for_strips(ts_array_count(out), take_strip, &job, err);
    ts_array_release(&tops);
    return status;
}

typedef struct pick_job {
    ts_elements marks, source; /* with no source, the positions are picked */
    int64_t *starts;           /* of each strip's picks in `out` */
    char *out;
} pick_job;

FOR_EACH_CPU static ts_status count_marks(const void *context, ts_span span, ts_error *err)
{
    const pick_job *job = context;
    ts_strip spare;
    const uint8_t *marks = ts_span_read(&job->marks, span, TS_BOOL, &spare, err);
    uint16_t marked = 0;
#pragma omp simd reduction(+ : marked)
    for (int64_t i = 0; i < span.count; i++) marked += marks[i];
    job->starts[span.first / TS_STRIP + 1] = marked;
    return TS_OK;
}

enum { WORD = 64 }; /* marks, which are gathered as its bits */

/* The product moves the low bit of each of eight bytes to its place in the top byte. */
static inline uint64_t bits_of(const uint8_t *marks, int64_t count)
{
    uint8_t last[WORD];
    if (count < WORD) marks = memcpy(memset(last, 0, WORD), marks, (size_t)count);
    uint64_t bits = 0, eight;
#pragma GCC unroll 8
    for (int i = 0; i < WORD; i += 8) {
        memcpy(&eight, marks + i, sizeof eight);
        bits |= le64toh(eight) * 0x0102040810204080 >> 56 << i;
    }
    return bits;
}

/* No branch depends on a single mark. */
static inline __attribute__((always_inline)) void
compact_as(char *out, const char *values, const uint8_t *marks, int64_t count, size_t size)
{
    for (int64_t i = 0; i < count; i += WORD, values += WORD * size)
        for (uint64_t bits = bits_of(marks + i, count - i); bits; bits &= bits - 1, out += size)
            memcpy(out, values + (size_t)__builtin_ctzll(bits) * size, size);
}

FOR_EACH_CPU static void compact(char *out, const char *values, const uint8_t *marks, int64_t count,
                                 size_t size)
{
    switch (size) {
    case 1: compact_as(out, values, marks, count, 1); break;
    case 2: compact_as(out, values, marks, count, 2); break;
    case 4: compact_as(out, values, marks, count, 4); break;
    case 8: compact_as(out, values, marks, count, 8); break;
    default: compact_as(out, values, marks, count, 16);
    }
}

#ifdef __x86_64__
/* The same for values of 4 or 8 bytes, a vector at a time. Only marked values are read. */
__attribute__((target("avx512bw,avx512vl"))) static void
compress(char *out, const char *values, const uint8_t *marks, int64_t count, size_t size)
{
    const int lanes = size == 4 ? 16 : 8;
    for (int64_t i = 0; i < count; i += lanes, values += sizeof(__m512i)) {
        const __m128i some = _mm_maskz_loadu_epi8((1U << least(count - i, lanes)) - 1, marks + i);
        const __mmask16 bits = _mm_test_epi8_mask(some, some);
        const size_t bytes = (size_t)__builtin_popcount(bits) * size;
        const __m512i kept =
            size == 4 ? _mm512_maskz_compress_epi32(bits, _mm512_maskz_loadu_epi32(bits, values))
                      : _mm512_maskz_compress_epi64(bits, _mm512_maskz_loadu_epi64(bits, values));
        _mm512_mask_storeu_epi32(out, (1U << bytes / 4) - 1, kept);
        out += bytes;
    }
}
#endif

FOR_EACH_CPU static void number_from(int64_t first, int64_t positions[static TS_STRIP])
{
    for (int64_t i = 0; i < TS_STRIP; i++) positions[i] = first + i;
}

static ts_status pick_strip(const void *context, ts_span span, ts_error *err)
{
    const pick_job *job = context;
    const int64_t *start = &job->starts[span.first / TS_STRIP], wanted = start[1] - start[0];
    if (wanted == 0) return TS_OK;
    ts_strip spare[2];
    const uint8_t *marks = ts_span_read(&job->marks, span, TS_BOOL, &spare[0], err);
    const void *values = &spare[1];
    if (job->source.data)
        values = ts_span_read(&job->source, span, job->source.dtype, &spare[1], err);
    else
        number_from(span.first + 1, spare[1].i64);
    const size_t size = ts_dtype_size(job->source.dtype);
    char *out = job->out + (size_t)*start * size;
#ifdef __x86_64__
    enum { FEW = 8 }; /* with under one mark in so many, most vectors would be empty */
    if ((size == 4 || size == 8) && wanted * FEW >= span.count && ts_cpu_level() == TS_AVX512) {
        compress(out, values, marks, span.count, size);
        return TS_OK;
    }
#endif
    compact(out, values, marks, span.count, size);
    return TS_OK;
}

/* Fills `out` with the rows of a that contiguous indices list, of which it has `rows`. */
static ts_status gather_on_device(const ts_array *a, const ts_array *indices, int64_t rows,
                                  const ts_array *out, bool *failed, ts_error *err)
{
    const ts_rows own = {rows, indices->shape[0]};
    const ts_pass pass = {.device = ts_array_device(a),
                          .texts = {take_text},
                          .groups = shares(ts_array_count(out), TS_THREADS),
                          .own = &own,
                          .own_bytes = sizeof own,
                          .dtype = a->dtype,
                          .source = a,
                          .target = out,
                          .count = ts_array_count(out),
                          .arrays = {{indices, TS_READ}},
                          .may_fail = true};
    return ts_pass_run(&pass, failed, err);
}

/* The host adds up the tiles' counts, since it has to wait for their total anyway. */
static ts_status list_marks_on_device(const ts_array *mask, ts_array *out, ts_error *err)
{
    const int64_t count = ts_array_count(mask), tiles = shares(count, TS_TILE);
    int64_t has_list = 0;
    ts_array starts;
    ts_pass pass = {.device = ts_array_device(mask),
                    .texts = {marks_text},
                    .groups = tiles,
                    .own = &has_list,
                    .own_bytes = sizeof has_list,
                    .dtype = TS_BOOL,
                    .source = mask,
                    .count = count,
                    .arrays = {{&starts, TS_READ_WRITE}, {NULL, TS_WRITE}}};
    ts_status status;

    if ((status = ts_array_new_on(pass.device, TS_I64, 1, &(int64_t){tiles + 1}, &starts, err)))
        goto done;
    if ((status = ts_pass_run(&pass, NULL, err)) || (status = ts_array_fetch(&starts, err)))
        goto done;
    int64_t *before = ts_array_acquire(&starts, TS_READ_WRITE);
    before[0] = 0;
    for (int64_t i = 0; i < tiles; i++) before[i + 1] += before[i];
    if ((status = ts_array_new_on(pass.device, TS_I64, 1, &before[tiles], out, err))) goto done;
    has_list = 1;
    pass.arrays[1].array = out;
    if ((status = ts_pass_run(&pass, NULL, err))) ts_array_release(out);
done:
    ts_array_release(&starts);
    return status;
}

static ts_status pick_on_device(const ts_array *a, const ts_array *mask, ts_array *out,
                                ts_error *err)
{
    if (!a) return list_marks_on_device(mask, out, err);
    ts_array positions = {0};
    ts_status status = list_marks_on_device(mask, &positions, err);
    if (!status)
        status = ts_array_new_on(ts_array_device(a), a->dtype, 1, positions.shape, out, err);
    if (!status) status = gather_on_device(a, &positions, ts_array_count(a), out, NULL, err);
    if (status) ts_array_release(out);
    ts_array_release(&positions);
    return status;
}

static ts_status pick_on_host(const ts_array *a, const ts_array *mask, ts_array *out, ts_error *err)
{
    const int64_t count = ts_array_count(mask), strips = ts_strip_count(count);
    int64_t few[16] = {0}; /* allocating them would be a tenth of a small array's time */
    pick_job job = {.marks = ts_elements_of(mask, TS_READ),
                    .source = a ? ts_elements_of(a, TS_READ) : (ts_elements){.dtype = TS_I64},
                    .starts = few};
    if (strips >= (int64_t)(sizeof few / sizeof *few) &&
        !(job.starts = ts_allocate_zeroed(strips + 1, sizeof *few, "the rows", err)))
        return TS_NO_MEMORY;
    ts_status status = ts_for_strips(count, count_marks, &job, err);
    for (int64_t i = 0; !status && i < strips; i++) job.starts[i + 1] += job.starts[i];
    if (!status)
        status = ts_array_new_on(ts_array_device(a ? a : mask), job.source.dtype, 1,
                                 &job.starts[strips], out, err);
    if (!status) job.out = ts_array_acquire(out, TS_WRITE);
    if (!status) status = ts_for_strips(count, pick_strip, &job, err);
    if (status) ts_array_release(out);
    if (job.starts != few) free(job.starts);
    return status;
}

/* Makes *out the marked elements of an array of the mask's shape, or for NULL their positions. */
static ts_status pick(const ts_array *a, const ts_array *mask, ts_array *out, ts_error *err)
{
    if (ts_array_worker(mask) || (a && ts_array_worker(a)))
        return pick_on_device(a, mask, out, err);
    if (!a) return pick_on_host(NULL, mask, out, err);
    ts_array values = ts_array_in_order(a);
    const ts_status status = pick_on_host(&values, mask, out, err);
    ts_array_release(&values);
    return status;
}

static ts_status checked_indices(const ts_array *rows, int64_t extent, ts_array *out, ts_error *err)
{
    const ts_status status = ts_array_contiguous(rows, TS_I64, out, err);
    if (status) return status;
    const int64_t *indices = ts_array_acquire(out, TS_READ);
    if (ts_all_within(indices, out->shape[0], 1, extent)) return TS_OK;
    for (int64_t i = 0; i < out->shape[0]; i++) {
        const int64_t index = indices[i];
        if (index >= 1 && index <= extent) continue;
        ts_array_release(out);
        return TS_FAIL(err, TS_INVALID, "index %" PRId64 " is out of range 1..%" PRId64, index,
                       extent);
    }
    return TS_OK;
}

ts_status ts_array_row_indices(const ts_array *rows, int64_t extent, ts_array *out, ts_error *err)
{
    *out = (ts_array){0};
    if (rows->rank != 1)
        return TS_FAIL(err, TS_INVALID, "cannot choose among %" PRId64 " rows with the shape %s",
                       extent, ts_describe_shape(rows->rank, rows->shape).text);
    if (rows->dtype != TS_BOOL) return checked_indices(rows, extent, out, err);
    if (rows->shape[0] == extent) return pick(NULL, rows, out, err);
    return TS_FAIL(err, TS_INVALID, "the mask has %" PRId64 " rows, but the data has %" PRId64,
                   rows->shape[0], extent);
}

/* Leaves *out empty, for the host to say why, unless the rows are a good choice. */
static ts_status take_on_device(const ts_array *a, const ts_array *rows, ts_array *out,
                                ts_error *err)
{
    ts_array indices = {0}, result = *a;
    bool failed = false;
    ts_status status = rows->dtype == TS_BOOL
                           ? ts_array_row_indices(rows, a->shape[0], &indices, err)
                           : ts_array_contiguous(rows, TS_I64, &indices, err);
    result.shape[0] = indices.shape[0];
    if (!status)
        status = ts_array_new_on(ts_array_device(a), a->dtype, a->rank, result.shape, out, err);
    if (!status) status = gather_on_device(a, &indices, a->shape[0], out, &failed, err);
    if (status || failed) ts_array_release(out);
    ts_array_release(&indices);
    return status;
}

ts_status ts_array_take(const ts_array *a, const ts_array *rows, ts_array *out, ts_error *err)
{
    ts_array indices = {0}, result = *a;
    *out = (ts_array){0};
    if (a->rank == 0) return TS_FAIL(err, TS_INVALID, "a complex number has no rows");
    ts_device *device;
    ts_status status = ts_arrays_device(2, (const ts_array *const[]){a, rows}, &device, err);
    if (status) return status;
    if (rows->dtype == TS_BOOL && ts_array_same_shape(a, rows)) return pick(a, rows, out, err);
    if (rows->rank == 1 && ts_array_count(a) && (ts_array_worker(a) || ts_array_worker(rows)))
        status = take_on_device(a, rows, out, err);
    if (status || out->storage) return status;
    if ((status = ts_array_row_indices(rows, a->shape[0], &indices, err))) goto done;

    result.shape[0] = indices.shape[0];
    if ((status = ts_array_new_on(device, a->dtype, result.rank, result.shape, out, err)))
        goto done;
    if ((status = take_on_host(a, &indices, out, err))) ts_array_release(out);
done:
    ts_array_release(&indices);
    return status;
}
