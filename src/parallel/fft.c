/* FFTW is opened on first use, and its few declarations are here, so building needs none of it. */
#include "parallel/fft.h"

#include <complex.h>
#include <dlfcn.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "array/common.h"
#include "array/pass.h"
#include "array/strips.h"
#include "base/memory.h"
#include "base/threads.h"
#include "device/fft.h"
#include "parallel/axis_device.h"
#include "parallel/elementwise.h"

enum { FFTW_UNALIGNED = 1 << 1, FFTW_ESTIMATE = 1 << 6, FFTW_ALIGNMENT = 16, KEPT_PLANS = 4 };

typedef struct fftw_dimension {
    ptrdiff_t length, in_stride, out_stride;
} fftw_dimension;

typedef struct plan {
    void *handle;
    int64_t length;
    int sign; /* 0 for a forward transform of real values */
} plan;

typedef struct library {
    const char *file, *variable, *prefix, *package;
    void *(*make_plan)(int rank, const fftw_dimension *dimensions, int batch_rank,
                       const fftw_dimension *batch, void *in, void *out, int sign, unsigned flags);
    void (*execute)(void *plan, void *in, void *out);
    void *(*make_real_plan)(int rank, const fftw_dimension *dimensions, int batch_rank,
                            const fftw_dimension *batch, void *in, void *out, unsigned flags);
    void (*execute_real)(void *plan, void *in, void *out);
    void (*destroy_plan)(void *plan);
    plan plans[KEPT_PLANS]; /* a plan costs several transforms */
    int next_plan;
} library;

static library in_double = {.file = "libfftw3.so.3",
                            .variable = "TESSERA_FFTW_LIBRARY",
                            .prefix = "fftw",
                            .package = "libfftw3-double3"};
static library in_single = {.file = "libfftw3f.so.3",
                            .variable = "TESSERA_FFTWF_LIBRARY",
                            .prefix = "fftwf",
                            .package = "libfftw3-single3"};

static void *find(void *handle, const library *fftw, const char *name)
{
    char symbol[64];
    snprintf(symbol, sizeof symbol, "%s_%s", fftw->prefix, name);
    return dlsym(handle, symbol);
}

static ts_status load(library *fftw, ts_error *err)
{
    if (fftw->make_plan) return TS_OK;
    const char *chosen = getenv(fftw->variable);
    void *handle = dlopen(chosen && *chosen ? chosen : fftw->file, RTLD_LAZY);
#define FIND(field, name) (fftw->field = (__typeof__(fftw->field))find(handle, fftw, name))
    if (handle && FIND(execute, "execute_dft") && FIND(destroy_plan, "destroy_plan") &&
        FIND(execute_real, "execute_dft_r2c") && FIND(make_real_plan, "plan_guru64_dft_r2c") &&
        FIND(make_plan, "plan_guru64_dft"))
        return TS_OK;
    return TS_FAIL(err, TS_IO,
                   "needs the FFTW library: install %s (apt) or fftw (conda-forge), or give its "
                   "path in %s (%s)",
                   fftw->package, fftw->variable, dlerror());
}

/* Lines go a batch at a time, so that those which have to be gathered or scattered stay in the
 * cache. Each batch in progress has a slot: a room for its values, and then one for its results. */
typedef struct job {
    const library *fftw;
    void *plan;
    ts_elements source, target; /* with the lines' axis first */
    ts_dtype read, dtype;       /* the first is real if only half of each line is computed */
    int64_t length, count, batch_length, batches;
    bool inverse;
    char *slots;
    int64_t slot_count, room_bytes, slot_bytes;
} job;

/* An estimated plan, unlike a measured one, gives the same bits in every run. */
static ts_status choose_plan(library *fftw, job *j, ts_error *err)
{
    const bool reals = j->read != j->dtype;
    const int sign = reals ? 0 : j->inverse ? 1 : -1;
    for (int i = 0; i < KEPT_PLANS; i++)
        if (fftw->plans[i].length == j->length && fftw->plans[i].sign == sign)
            j->plan = fftw->plans[i].handle;
    if (j->plan) return TS_OK;
    plan *p = &fftw->plans[fftw->next_plan];
    fftw->next_plan = (fftw->next_plan + 1) % KEPT_PLANS;
    if (p->handle) fftw->destroy_plan(p->handle);
    *p = (plan){0};
    /* FFTW aborts when it runs out of memory, and a prime length takes several lines' worth. */
    const size_t line_bytes = (size_t)j->length * ts_dtype_size(j->dtype);
    if (ts_memory_require(8 * (double)line_bytes, "the transform", err)) return TS_NO_MEMORY;
    const fftw_dimension line = {j->length, 1, 1};
    const bool aligned = (size_t)j->length * ts_dtype_size(j->read) % FFTW_ALIGNMENT == 0;
    const unsigned flags = FFTW_ESTIMATE | (aligned ? 0 : FFTW_UNALIGNED);
    j->plan = reals ? fftw->make_real_plan(1, &line, 0, NULL, j->slots, j->target.data, flags)
                    : fftw->make_plan(1, &line, 0, NULL, j->slots, j->target.data, sign, flags);
    if (!j->plan) return TS_FAIL(err, TS_INVALID, "FFTW has no plan for this length");
    *p = (plan){j->plan, j->length, sign};
    return TS_OK;
}

/* Of real values, FFTW gives the first half, whose conjugates are the rest. */
static void transform_reals(const job *j, void *values, void *line)
{
    const int64_t n = j->length;
    j->fftw->execute_real(j->plan, values, line);
    double _Complex *wide = line;
    float _Complex *narrow = line;
    if (j->dtype == TS_C128)
        for (int64_t i = n / 2 + 1; i < n; i++) wide[i] = conj(wide[n - i]);
    else
        for (int64_t i = n / 2 + 1; i < n; i++) narrow[i] = conjf(narrow[n - i]);
}

static void transform_line(const job *j, void *values, void *line)
{
    if (j->read != j->dtype)
        transform_reals(j, values, line);
    else
        j->fftw->execute(j->plan, values, line);
    const int64_t parts = j->inverse ? 2 * j->length : 0;
    const double scale = 1 / (double)j->length;
    if (j->dtype == TS_C128)
        for (int64_t i = 0; i < parts; i++) ((double *)line)[i] *= scale;
    else
        for (int64_t i = 0; i < parts; i++) ((float *)line)[i] *= (float)scale;
}

/* These plans leave their input as it is. */
static ts_status transform_batch(const void *context, int64_t batch, ts_error *err)
{
    const job *j = context;
    const int64_t first = batch * j->batch_length;
    const ts_span span = {first, least(j->batch_length, j->count - first)};
    const size_t read_size = ts_dtype_size(j->read), size = ts_dtype_size(j->dtype);
    char *room =
        j->slots + (j->slot_count == j->batches ? batch : omp_get_thread_num()) * j->slot_bytes;
    char *values = (char *)ts_span_read(&j->source, span, j->read, room, err);
    if (!values) return TS_INVALID;
    if ((uintptr_t)values % FFTW_ALIGNMENT && values != room)
        values = memcpy(room, values, (size_t)span.count * read_size);
    char *results = ts_span_room(&j->target, span, j->dtype, room + j->room_bytes);
    for (size_t i = 0; i < (size_t)span.count; i += (size_t)j->length)
        transform_line(j, values + i * read_size, results + i * size);
    return ts_span_write(&j->target, span, j->dtype, results, err);
}

/* The other axes keep their order, so that a batch's lines are neighbours in memory. */
static ts_elements lines_of(ts_array a, int axis, ts_access access)
{
    for (; axis > 0; axis--) ts_array_swap_axes(&a, axis, axis - 1);
    return ts_elements_of(&a, access);
}

static ts_status transform_on_host(library *fftw, job *j, ts_error *err)
{
    enum { LEAST_ELEMENTS = 2048, LINES_ACROSS = 8 };
    const bool scatters = j->target.rank > 1;
    const int64_t lines = j->count / j->length, threads = ts_thread_count();
    const int64_t across = scatters ? least(LINES_ACROSS, shares(lines, threads)) : 1;
    j->batch_length = least(lines, across * shares(LEAST_ELEMENTS, across * j->length)) * j->length;
    j->batches = shares(j->count, j->batch_length);
    j->slot_count = least(j->batches, threads);
    j->room_bytes =
        shares(j->batch_length * (int64_t)ts_dtype_size(j->dtype), TS_ALIGNMENT) * TS_ALIGNMENT;
    j->slot_bytes = (1 + scatters) * j->room_bytes;
    ts_array slots;
    ts_status status =
        ts_array_new(TS_U8, 2, (int64_t[]){j->slot_bytes, j->slot_count}, &slots, err);
    if (status) return status;
    j->slots = ts_array_acquire(&slots, TS_WRITE);
    status = choose_plan(fftw, j, err);
    if (!status) status = ts_for_pieces(j->batches, 8 * j->count, transform_batch, j, err);
    ts_array_release(&slots);
    return status;
}

static ts_status transform_on_device(const ts_array *a, int axis, ts_device_transform t,
                                     ts_array *out, ts_error *err)
{
    const ts_lines lines = ts_lines_along(a, axis);
    t.inner = lines.inner;
    t.length = lines.length;
    t.outer = lines.outer;
    ts_stream *stream = ts_main_stream(ts_array_device(a));
    ts_status status = ts_array_new_on(ts_array_device(a), t.dtype, a->rank, a->shape, out, err);
    if (!status) status = ts_array_initialize(out, a, err);
    if (!status) status = ts_array_acquire_on(out, stream, TS_READ_WRITE, &t.data, err);
    if (!status) status = ts_device_fft(stream, &t, err);
    if (status || !t.inverse) return status;
    const ts_array parts = ts_array_parts(out);
    return ts_update(&parts, ts_operation_of(TS_MULTIPLY), 1 / (double)t.length, err);
}

static ts_status transform(const ts_array *a, int axis, bool inverse, ts_array *out, ts_error *err)
{
    const bool single = ts_wide_dtype(a->dtype) != TS_I64 && ts_wide_dtype(a->dtype) != a->dtype;
    library *fftw = single ? &in_single : &in_double;
    job j = {fftw, .dtype = single ? TS_C64 : TS_C128, .length = a->shape[axis],
             .count = ts_array_count(a), .inverse = inverse};
    if (ts_array_worker(a))
        return transform_on_device(
            a, axis, (ts_device_transform){.dtype = j.dtype, .inverse = inverse}, out, err);
    /* FFTW's plans for real values use vectors only at even lengths. */
    const bool halves = !inverse && !ts_is_complex(a->dtype) && j.length % 2 == 0;
    j.read = !halves ? j.dtype : single ? TS_F32 : TS_F64;
    ts_status status = load(fftw, err);
    if (!status) status = ts_array_prepare(a, TS_READ, err);
    if (!status) status = ts_array_new_on(ts_array_device(a), j.dtype, a->rank, a->shape, out, err);
    if (status || !j.count) return status;
    j.source = lines_of(*a, axis, TS_READ);
    j.target = lines_of(*out, axis, TS_WRITE);
    return transform_on_host(fftw, &j, err);
}

ts_status ts_fft(const ts_array *a, int axis, ts_array *out, ts_error *err)
{
    return transform(a, axis, false, out, err);
}

ts_status ts_inverse_fft(const ts_array *a, int axis, ts_array *out, ts_error *err)
{
    return transform(a, axis, true, out, err);
}
