/* CLBlast does the large products, and through them the bulk of every other routine. It compiles
 * for seconds, which a small product does not repay. Its own solves are not used: they rewrite all
 * of a buffer up to the matrix, where another stream may be at work. */
#include <complex.h>

#include "device/opencl_api.h"
#include "device/own.h"
#include "device/symbols.h"

enum { LEAST_SIDE = 64, LEAST_VOLUME = 1 << 26 };

static struct {
    TS_CLBLAST_FUNCTIONS(TS_CL_MEMBER)
} clblast;

static ts_vendor_library library = {
    .what = "CLBlast (Debian's libclblast1)",
    .files = {"libclblast.so.1"},
    .names = (const char *const[]){TS_CLBLAST_FUNCTIONS(TS_CL_NAME) NULL},
    .functions = &clblast};

static CLBlastTranspose transposition(char op)
{
    return op == 'N'   ? CLBlastTransposeNo
           : op == 'T' ? CLBlastTransposeYes
                       : CLBlastTransposeConjugate;
}

#define MATRIX(name) at->name.buffer->handle, at->name.offset / size, p->name.leading
#define GEMM(routine, alpha, beta)                                                                 \
    clblast.routine(CLBlastLayoutColMajor, transposition(p->op_a), transposition(p->op_b), p->m,   \
                    p->n, p->k, alpha, MATRIX(a), MATRIX(b), beta, MATRIX(c), &stream->handle,     \
                    NULL)

static CLBlastStatusCode call(ts_stream *stream, const ts_device_product *p,
                              const ts_device_operands *at)
{
    const size_t size = ts_dtype_size(p->dtype);
    const cl_double2 alpha = {{creal(p->alpha), cimag(p->alpha)}};
    const cl_double2 beta = {{creal(p->beta), cimag(p->beta)}};
    const cl_float2 short_alpha = {{(float)alpha.s[0], (float)alpha.s[1]}};
    const cl_float2 short_beta = {{(float)beta.s[0], (float)beta.s[1]}};
    switch (p->dtype) {
    case TS_F64: return GEMM(CLBlastDgemm, alpha.s[0], beta.s[0]);
    case TS_F32: return GEMM(CLBlastSgemm, short_alpha.s[0], short_beta.s[0]);
    case TS_C128: return GEMM(CLBlastZgemm, alpha, beta);
    default: return GEMM(CLBlastCgemm, short_alpha, short_beta);
    }
}

static ts_status gemm(ts_stream *stream, const ts_device_product *p, int64_t count,
                      const ts_device_operands *places, ts_error *err)
{
    if (ts_dtype_size(p->dtype) == 2 || p->m < LEAST_SIDE || p->n < LEAST_SIDE ||
        (double)p->m * (double)p->n * (double)p->k < LEAST_VOLUME || p->alpha == 0)
        return ts_own_gemm_batch(stream, p, count, places, err);
    const ts_status status = ts_vendor_load(&library, err);
    for (int64_t i = 0; i < count && !status; i++) {
        const CLBlastStatusCode code = call(stream, p, &places[i]);
        if (code)
            return TS_FAIL(
                err, code == CL_MEM_OBJECT_ALLOCATION_FAILURE ? TS_NO_MEMORY : TS_DEVICE_FAILED,
                "%s failed while multiplying matrices: CLBlast error %d",
                stream->device->facts.name, code);
    }
    return status;
}

static ts_status find_libraries(ts_backend backend, ts_error *err)
{
    (void)backend;
    return ts_vendor_load(&library, err);
}

const ts_routines ts_opencl_routines = {gemm,         ts_own_syrk, ts_own_triangular,
                                        ts_own_potrf, ts_own_fft,  find_libraries};
