/* FFTW is opened on first use, and its few declarations are here, so building needs none of it. */
#include "parallel/fft.h"

#include <complex.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "array/pass.h"
#include "array/strips.h"
#include "base/memory.h"
#include "device/fft.h"
#include "parallel/axis_device.h"
#include "parallel/elementwise.h"

enum { FFTW_UNALIGNED = 1 << 1, FFTW_ESTIMATE = 1 << 6, KEPT_PLANS = 4 };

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

typedef struct job {
    const library *fftw;
    void *plan;
    char *lines;
    int64_t length;
    ts_dtype dtype;
    bool inverse;
    char *reals; /* the lines' values, if they are not yet in `lines` */
} job;

/* An estimated plan, unlike a measured one, gives the same bits in every run. */
static ts_status choose_plan(library *fftw, job *j, ts_error *err)
{
    const int sign = j->reals ? 0 : j->inverse ? 1 : -1;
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
    const unsigned flags = FFTW_ESTIMATE | (line_bytes % (j->reals ? 32 : 16) ? FFTW_UNALIGNED : 0);
    j->plan = j->reals ? fftw->make_real_plan(1, &line, 0, NULL, j->reals, j->lines, flags)
                       : fftw->make_plan(1, &line, 0, NULL, j->lines, j->lines, sign, flags);
    if (!j->plan) return TS_FAIL(err, TS_INVALID, "FFTW has no plan for this length");
    *p = (plan){j->plan, j->length, sign};
    return TS_OK;
}

/* Of real values, FFTW gives the first half, whose conjugates are the rest. */
static void transform_reals(const job *j, int64_t index, void *line)
{
    const int64_t n = j->length;
    j->fftw->execute_real(j->plan, j->reals + (size_t)(index * n) * ts_dtype_size(j->dtype) / 2,
                          line);
    double _Complex *wide = line;
    float _Complex *narrow = line;
    if (j->dtype == TS_C128)
        for (int64_t i = n / 2 + 1; i < n; i++) wide[i] = conj(wide[n - i]);
    else
        for (int64_t i = n / 2 + 1; i < n; i++) narrow[i] = conjf(narrow[n - i]);
}

static ts_status transform_line(const void *context, int64_t index, ts_error *err)
{
    (void)err;
    const job *j = context;
    void *line = j->lines + (size_t)(index * j->length) * ts_dtype_size(j->dtype);
    if (j->reals)
        transform_reals(j, index, line);
    else
        j->fftw->execute(j->plan, line, line);
    const int64_t parts = j->inverse ? 2 * j->length : 0;
    const double scale = 1 / (double)j->length;
    if (j->dtype == TS_C128)
        for (int64_t i = 0; i < parts; i++) ((double *)line)[i] *= scale;
    else
        for (int64_t i = 0; i < parts; i++) ((float *)line)[i] *= (float)scale;
    return TS_OK;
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
    job j = {fftw, NULL, NULL, a->shape[axis], single ? TS_C64 : TS_C128, inverse, NULL};
    if (ts_array_worker(a))
        return transform_on_device(
            a, axis, (ts_device_transform){.dtype = j.dtype, .inverse = inverse}, out, err);
    const int64_t count = ts_array_count(a);
    /* FFTW's plans for real values use vectors only at even lengths. */
    const bool halves = !inverse && !ts_is_complex(a->dtype) && j.length % 2 == 0;
    ts_array lines = {0}, reals = {0};
    ts_status status = load(fftw, err);
    if (!status)
        status = halves ? ts_axis_gather(a, axis, single ? TS_F32 : TS_F64, &reals, err)
                        : ts_axis_gather(a, axis, j.dtype, &lines, err);
    if (!status && halves)
        status = ts_array_new_on(ts_array_device(a), j.dtype, a->rank, reals.shape, &lines, err);
    if (!status && count) {
        if (halves) j.reals = ts_array_acquire(&reals, TS_READ);
        j.lines = ts_array_acquire(&lines, TS_READ_WRITE);
        status = choose_plan(fftw, &j, err);
        if (!status) status = ts_for_pieces(count / j.length, 8 * count, transform_line, &j, err);
    }
    ts_array_release(&reals);
    if (!status) status = ts_axis_restore(&lines, axis, j.dtype, out, err);
    ts_array_release(&lines);
    return status;
}

ts_status ts_fft(const ts_array *a, int axis, ts_array *out, ts_error *err)
{
    return transform(a, axis, false, out, err);
}

ts_status ts_inverse_fft(const ts_array *a, int axis, ts_array *out, ts_error *err)
{
    return transform(a, axis, true, out, err);
}
