/* Our own kernels, for what a back end's libraries lack. */
#ifndef TS_DEVICE_OWN_H
#define TS_DEVICE_OWN_H
#include "device/backend.h"

/* A kernel of a text that is written for any element, as kernels/device_element.inc defines it. */
ts_status ts_own_kernel(ts_stream *stream, const char *text, ts_dtype dtype, const char *name,
                        ts_device_kernel **out, ts_error *err);

ts_status ts_own_gemm_batch(ts_stream *stream, const ts_device_product *p, int64_t count,
                            const ts_device_operands *places, ts_error *err);

/* These halve a matrix until it is small, and leave the bulk to ts_device_gemm. */
ts_status ts_own_syrk(ts_stream *stream, const ts_device_rank_update *u, ts_error *err);
ts_status ts_own_triangular(ts_stream *stream, const ts_device_triangular *t, bool solves,
                            ts_error *err);
ts_status ts_own_potrf(ts_stream *stream, ts_dtype dtype, int64_t n, ts_device_matrix a,
                       ts_place info, ts_error *err);

ts_status ts_own_fft(ts_stream *stream, const ts_device_transform *t, ts_error *err);
#endif
