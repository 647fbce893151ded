#ifndef TS_FFT_H
#define TS_FFT_H
#include "array/array.h"

/* Makes *out the discrete Fourier transform, along an axis, of an array that may be pending:
 * X_k = sum_j x_j exp(-2 pi i j k / n). The inverse has the other sign, and divides by n. */
ts_status ts_fft(const ts_array *a, int axis, ts_array *out, ts_error *err);
ts_status ts_inverse_fft(const ts_array *a, int axis, ts_array *out, ts_error *err);
#endif
