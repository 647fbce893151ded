/* cuBLAS, cuSOLVER and cuFFT, and HIP's counterparts. Each stream has handles of its own, since a
 * handle has one workspace. */
#include <complex.h>
#include <stdlib.h>

#include "base/embed.h"
#include "base/memory.h"
#include "device/gpu.h"
#include "device/gpu_api.h"
#include "device/own.h"
#include "device/symbols.h"

TS_EMBED(ts_addresses_text, "kernels/device_addresses.inc");

enum { BATCH = 128, BATCH_ALIGNMENT = 16 };

static struct blas {
    TS_GPU_BLAS_FUNCTIONS(TS_GPU_MEMBER)
} blases[2];
static struct solver {
    TS_GPU_SOLVER_FUNCTIONS(TS_GPU_MEMBER)
} solvers[2];
static struct fft {
    TS_GPU_FFT_FUNCTIONS(TS_GPU_MEMBER)
} ffts[2];

static const struct constants {
    TS_GPU_LIBRARY_CONSTANTS(TS_GPU_FIELD)
} constants[2] = TS_GPU_VALUES(TS_GPU_LIBRARY_CONSTANTS);

typedef enum library { BLAS, SOLVER, FFT } library;

/* ROCm 6 has, under names that end in _v2, what ROCm 7 has under the plain ones. */
static ts_vendor_library libraries[3][2] = {
    {{.what = "cuBLAS",
      .files = {"libcublas.so.13", "libcublas.so.12"},
      TS_CUDA_LIBRARY(TS_GPU_BLAS_FUNCTIONS, blases)},
     {.what = "hipBLAS",
      .files = {"libhipblas.so.3", "libhipblas.so.2"},
      .newer_suffix = "_v2",
      TS_HIP_LIBRARY(TS_GPU_BLAS_FUNCTIONS, blases)}},
    {{.what = "cuSOLVER",
      .files = {"libcusolver.so.12", "libcusolver.so.11"},
      TS_CUDA_LIBRARY(TS_GPU_SOLVER_FUNCTIONS, solvers)},
     {.what = "hipSOLVER",
      .files = {"libhipsolver.so.1", "libhipsolver.so.0"},
      TS_HIP_LIBRARY(TS_GPU_SOLVER_FUNCTIONS, solvers)}},
    {{.what = "cuFFT",
      .files = {"libcufft.so.12", "libcufft.so.11"},
      TS_CUDA_LIBRARY(TS_GPU_FFT_FUNCTIONS, ffts)},
     {.what = "hipFFT", .files = {"libhipfft.so.0"}, TS_HIP_LIBRARY(TS_GPU_FFT_FUNCTIONS, ffts)}}};

typedef struct handles {
    blas_handle blas;
    solver_handle solver;
    fft_plan plan;
    ts_device_transform planned; /* of length 0 without a plan */
    ts_buffer scratch;           /* outside the pool, like the libraries' own workspaces */
} handles;

/* What a routine works with. */
typedef struct call {
    ts_stream *stream;
    library library;
    handles *own;
    const struct blas *blas;
    const struct solver *solver;
    const struct fft *fft;
    const struct constants *k;
} call;

#define BY_TYPE(table, routine, dtype)                                                             \
    ((dtype) == TS_F64    ? (table)->routine##_gpu_f64                                             \
     : (dtype) == TS_F32  ? (table)->routine##_gpu_f32                                             \
     : (dtype) == TS_C128 ? (table)->routine##_gpu_c128                                            \
                          : (table)->routine##_gpu_c64)
#define MATRIX(a) ts_device_address((a).place), (int)(a).leading

static ts_status check(const call *c, int code, const char *doing, ts_error *err)
{
    if (code == 0) return TS_OK;
    const ts_device_facts *facts = &c->stream->device->facts;
    const int no_memory[] = {c->k->blas_no_memory, c->k->solver_no_memory, c->k->fft_no_memory};
    if (code == no_memory[c->library])
        return TS_FAIL(err, TS_NO_MEMORY, "out of memory on %s, while %s", facts->name, doing);
    return TS_FAIL(err, TS_DEVICE_FAILED, "%s failed while %s: %s error %d", facts->name, doing,
                   libraries[c->library][facts->backend].what, code);
}

static int make_handle(const call *c)
{
    handles *own = c->own;
    void **handle = c->library == BLAS ? &own->blas : &own->solver;
    if (c->library == FFT || *handle) return 0;
    const bool blas = c->library == BLAS;
    int code = (blas ? c->blas->create : c->solver->create)(handle);
    if (!code &&
        (code = (blas ? c->blas->set_stream : c->solver->set_stream)(*handle, c->stream->handle)))
        (blas ? c->blas->destroy : c->solver->destroy)(*handle);
    if (code) *handle = NULL;
    return code;
}

static ts_status begin(ts_stream *stream, library which, call *c, ts_error *err)
{
    const ts_backend b = stream->device->facts.backend;
    if (!stream->libraries &&
        !(stream->libraries = ts_allocate_zeroed(1, sizeof(handles), "a stream", err)))
        return TS_NO_MEMORY;
    *c = (call){stream, which, stream->libraries, &blases[b], &solvers[b], &ffts[b], &constants[b]};
    ts_status status = ts_vendor_load(&libraries[which][b], err);
    if (!status) status = ts_gpu_enter(stream->device, err);
    if (status || !make_handle(c)) return status;
    ts_device_trim(stream->device);
    return check(c, make_handle(c), "starting", err);
}

void ts_gpu_close_libraries(ts_stream *stream)
{
    const ts_backend b = stream->device->facts.backend;
    handles *own = stream->libraries;
    if (!own) return;
    if (own->blas) blases[b].destroy(own->blas);
    if (own->solver) solvers[b].destroy(own->solver);
    if (own->planned.length) ffts[b].destroy(own->plan);
    if (own->scratch.handle) ts_gpu_operations.release(&own->scratch);
    free(own);
}

static ts_status find_libraries(ts_backend backend, ts_error *err)
{
    int version;
    ts_status status = ts_gpu_compiler_version(backend, &version, err);
    for (library which = BLAS; which <= FFT && !status; which++)
        status = ts_vendor_load(&libraries[which][backend], err);
    return status;
}

static ts_status reserve_scratch(const call *c, uint64_t bytes, ts_error *err)
{
    ts_buffer *scratch = &c->own->scratch;
    if (scratch->handle && bytes <= scratch->bytes) return TS_OK;
    if (scratch->handle) {
        const ts_status status = ts_stream_wait(c->stream, err);
        if (status) return status;
        ts_gpu_operations.release(scratch);
    }
    *scratch = (ts_buffer){.device = c->stream->device, .bytes = bytes + 1};
    if (!ts_gpu_operations.allocate(scratch, false, err)) return TS_OK;
    ts_device_trim(c->stream->device);
    return ts_gpu_operations.allocate(scratch, false, err);
}

/* A real number is the first half of a complex one. */
typedef union scalar {
    _Alignas(16) double complex wide;
    float complex narrow;
} scalar;

static bool is_wide(ts_dtype dtype)
{
    return dtype == TS_F64 || dtype == TS_C128;
}

static scalar scalar_of(ts_dtype dtype, double complex value)
{
    return is_wide(dtype) ? (scalar){.wide = value} : (scalar){.narrow = (float complex)value};
}

static blas_op op_of(const call *c, ts_dtype dtype, char op)
{
    if (op == 'N') return c->k->plain;
    return op == 'C' && ts_is_complex(dtype) ? c->k->adjoint : c->k->transposed;
}

static blas_uplo uplo_of(const call *c, char uplo)
{
    return uplo == 'L' ? c->k->lower : c->k->upper;
}

static blas_type type_of(const call *c, ts_dtype dtype)
{
    const struct constants *k = c->k;
    const blas_type types[TS_DTYPES] = {
        [TS_F64] = k->f64,   [TS_F32] = k->f32,   [TS_F16] = k->f16,
        [TS_BF16] = k->bf16, [TS_C128] = k->c128, [TS_C64] = k->c64};
    return types[dtype];
}

/* With a count of 0 the addresses are the operands', and otherwise those of lists of them. */
static ts_status multiply(const call *c, const ts_device_product *p, int count, void *a, void *b,
                          void *result, ts_error *err)
{
    const struct constants *k = c->k;
    const blas_type in = type_of(c, p->dtype), out = ts_dtype_size(p->dtype) == 2 ? k->f32 : in;
    const blas_sums sums = is_wide(p->dtype) ? k->f64_sums : k->f32_sums;
    const scalar alpha = scalar_of(p->dtype, p->alpha), beta = scalar_of(p->dtype, p->beta);
#define OPERANDS                                                                                   \
    c->own->blas, op_of(c, p->dtype, p->op_a), op_of(c, p->dtype, p->op_b), (int)p->m, (int)p->n,  \
        (int)p->k, &alpha, a, in, (int)p->a.leading, b, in, (int)p->b.leading, &beta, result, out, \
        (int)p->c.leading
    const int code = count ? c->blas->gemm_batch(OPERANDS, count, sums, k->any_algorithm)
                           : c->blas->gemm(OPERANDS, sums, k->any_algorithm);
    return check(c, code, "multiplying matrices", err);
}

/* The lists reach the device as a kernel's argument, which needs no memory that outlasts the call.
 */
static ts_status multiply_batch(const call *c, const ts_device_product *p, int count,
                                const ts_device_operands *places, ts_error *err)
{
    void *lists[3][BATCH] = {0};
    for (int i = 0; i < count; i++) {
        lists[0][i] = ts_device_address(places[i].a);
        lists[1][i] = ts_device_address(places[i].b);
        lists[2][i] = ts_device_address(places[i].c);
    }
    ts_device_kernel *kernel;
    const ts_argument arguments[] = {TS_BUFFER_ARGUMENT(&c->own->scratch),
                                     TS_VALUE_ARGUMENT(lists)};
    ts_status status = reserve_scratch(c, sizeof lists, err);
    if (!status)
        status = ts_device_compile(c->stream->device, ts_addresses_text, "put", &kernel, err);
    if (!status)
        status = ts_device_launch(c->stream, kernel, (ts_grid){{3}, {BATCH}}, 2, arguments, err);
    void **there = c->own->scratch.handle;
    return status ? status : multiply(c, p, count, there, there + BATCH, there + 2 * BATCH, err);
}

/* A library cannot see the addresses in a batch, so it takes them to be aligned. */
static bool is_aligned(const ts_device_operands *at)
{
    return (at->a.offset | at->b.offset | at->c.offset) % BATCH_ALIGNMENT == 0;
}

static ts_status gemm(ts_stream *stream, const ts_device_product *p, int64_t count,
                      const ts_device_operands *places, ts_error *err)
{
    call c;
    ts_status status = begin(stream, BLAS, &c, err);
    for (int members; count > 0 && !status; places += members, count -= members) {
        members = 0;
        while (members < count && members < BATCH && is_aligned(&places[members])) members++;
        if (members > 1) {
            status = multiply_batch(&c, p, members, places, err);
        } else {
            members = 1;
            status = multiply(&c, p, 0, ts_device_address(places->a), ts_device_address(places->b),
                              ts_device_address(places->c), err);
        }
    }
    return status;
}

static ts_status syrk(ts_stream *stream, const ts_device_rank_update *u, ts_error *err)
{
    call c;
    const ts_status status = begin(stream, BLAS, &c, err);
    if (status) return status;
    const scalar alpha = scalar_of(u->dtype, u->alpha), beta = scalar_of(u->dtype, u->beta);
    const int code = BY_TYPE(c.blas, syrk, u->dtype)(
        c.own->blas, uplo_of(&c, u->uplo), op_of(&c, u->dtype, u->op), (int)u->n, (int)u->k, &alpha,
        MATRIX(u->a), &beta, MATRIX(u->c));
    return check(&c, code, "updating a triangle", err);
}

static ts_status triangular(ts_stream *stream, const ts_device_triangular *t, bool solves,
                            ts_error *err)
{
    call c;
    const ts_status status = begin(stream, BLAS, &c, err);
    if (status) return status;
    const scalar alpha = scalar_of(t->dtype, t->alpha);
#define TRIANGLE                                                                                   \
    c.own->blas, t->side == 'L' ? c.k->left : c.k->right, uplo_of(&c, t->uplo),                    \
        op_of(&c, t->dtype, t->op), t->diagonal == 'U' ? c.k->unit : c.k->non_unit, (int)t->m,     \
        (int)t->n, &alpha, MATRIX(t->a), MATRIX(t->b)
    const int code = solves ? BY_TYPE(c.blas, trsm, t->dtype)(TRIANGLE)
                            : BY_TYPE(c.blas, trmm, t->dtype)(TRIANGLE, MATRIX(t->b));
    return check(&c, code, "applying a triangle", err);
}

/* It has a workspace on the host too, and so waits. */
static ts_status potrf_64(const call *c, blas_type type, int64_t n, ts_device_matrix a,
                          ts_place info, ts_error *err)
{
    solver_options options = NULL;
    size_t room = 0, host_room = 0;
    void *host = NULL;
#define FACTORED                                                                                   \
    c->own->solver, options, c->k->lower, n, type, ts_device_address(a.place), a.leading, type
    int code = c->solver->options_new(&options);
    if (!code) code = c->solver->room_64(FACTORED, &room, &host_room);
    ts_status status = code ? TS_OK : reserve_scratch(c, room, err);
    if (!code && !status && !(host = ts_allocate(1, host_room, "cuSOLVER's workspace", err)))
        status = TS_NO_MEMORY;
    if (host) {
        code = c->solver->potrf_64(FACTORED, c->own->scratch.handle, room, host, host_room,
                                   ts_device_address(info));
        status = ts_stream_wait(c->stream, err);
    }
    free(host);
    if (options) c->solver->options_free(options);
    return status ? status : check(c, code, "factoring a matrix", err);
}

/* cuSOLVER's usual interface is for matrices whose entries 32 bits can count. */
static ts_status potrf(ts_stream *stream, ts_dtype dtype, int64_t n, ts_device_matrix a,
                       ts_place info, ts_error *err)
{
    call c;
    ts_status status = begin(stream, SOLVER, &c, err);
    if (status) return status;
    if (c.solver->potrf_64 && a.leading * a.leading > INT32_MAX)
        return potrf_64(&c, type_of(&c, dtype), n, a, info, err);
    int room = 0;
    int code = BY_TYPE(c.solver, room, dtype)(c.own->solver, c.k->lower, (int)n, MATRIX(a), &room);
    if (!code && (status = reserve_scratch(&c, room * ts_dtype_size(dtype), err))) return status;
    if (!code)
        code =
            BY_TYPE(c.solver, potrf, dtype)(c.own->solver, c.k->lower, (int)n, MATRIX(a),
                                            c.own->scratch.handle, room, ts_device_address(info));
    return check(&c, code, "factoring a matrix", err);
}

/* A plan covers the inner axis or, where that is 1, the outer. */
static int make_plan(const call *c, const ts_device_transform *t)
{
    int length = (int)t->length;
    const int stride = (int)t->inner, distance = stride == 1 ? length : 1;
    fft_plan plan = 0;
    int code = c->fft->plan(&plan, 1, &length, &length, stride, distance, &length, stride, distance,
                            t->dtype == TS_C128 ? c->k->fft_c128 : c->k->fft_c64,
                            stride == 1 ? (int)t->outer : stride);
    if (!code && (code = c->fft->set_stream(plan, c->stream->handle))) c->fft->destroy(plan);
    if (!code) c->own->plan = plan, c->own->planned = *t;
    return code;
}

static ts_status plan_for(const call *c, const ts_device_transform *t, ts_error *err)
{
    ts_device_transform *last = &c->own->planned;
    if (last->length == t->length && last->inner == t->inner && last->outer == t->outer &&
        last->dtype == t->dtype)
        return TS_OK;
    if (last->length) {
        const ts_status status = ts_stream_wait(c->stream, err);
        if (status) return status;
        c->fft->destroy(c->own->plan);
        last->length = 0;
    }
    if (!make_plan(c, t)) return TS_OK;
    ts_device_trim(c->stream->device);
    return check(c, make_plan(c, t), "planning a Fourier transform", err);
}

static ts_status fft(ts_stream *stream, const ts_device_transform *t, ts_error *err)
{
    if (t->inner * t->length * t->outer > INT32_MAX) return ts_own_fft(stream, t, err);
    call c;
    ts_status status = begin(stream, FFT, &c, err);
    if (status || (status = plan_for(&c, t, err))) return status;
    const int64_t slab = t->inner * t->length * (int64_t)ts_dtype_size(t->dtype);
    int code = 0;
    for (int64_t i = 0; i < (t->inner == 1 ? 1 : t->outer) && !code; i++) {
        char *data = (char *)ts_device_address(t->data) + i * slab;
        code = (t->dtype == TS_C128 ? c.fft->run_c128 : c.fft->run_c64)(
            c.own->plan, data, data, t->inverse ? c.k->backward : c.k->forward);
    }
    return check(&c, code, "taking a Fourier transform", err);
}

const ts_routines ts_gpu_routines = {gemm, syrk, triangular, potrf, fft, find_libraries};
