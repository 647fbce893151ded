/* Each routine against its definition, in plain loops on the host. Runs again on a #device, and on
 * the stand-in for #cuda. */
#include <complex.h>

#include "base/half.h"
#include "device/blas.h"
#include "device/fft.h"
#include "devices.h"

typedef double complex number;
enum { SKIPPED = 3, PADDING = 2 }; /* elements before a matrix, and below each column */

static ts_dtype dtype;
static bool slow;

typedef struct matrix {
    ts_dtype dtype;
    int64_t rows, columns, count;
    number *all, *at;
    ts_device_matrix device;
} matrix;
#define AT(a, i, j) (a).at[(i) + (j) * (a).device.leading]

static bool is_complex(void)
{
    return dtype == TS_C128 || dtype == TS_C64;
}

static double tolerance(void)
{
    return dtype == TS_F64 || dtype == TS_C128 ? 1e-12 : 2e-4;
}

/* Sixty-fourths, which every type holds. */
static number draw(void)
{
    static uint32_t state = 1;
    state = state * 1664525 + 1013904223;
    return ((int)(state >> 25) - 64 + (is_complex() ? (int)(state >> 18 & 127) - 64 : 0) * I) /
           64.0;
}

static matrix random_matrix(ts_dtype type, char op, int64_t rows, int64_t columns)
{
    matrix a = {
        .dtype = type, .rows = op == 'N' ? rows : columns, .columns = op == 'N' ? columns : rows};
    a.device.leading = a.rows + PADDING;
    a.count = SKIPPED + a.device.leading * a.columns;
    a.all = malloc(a.count * sizeof(number));
    a.at = a.all + SKIPPED;
    for (int64_t i = 0; i < a.count; i++) a.all[i] = draw();
    return a;
}

static void send(matrix *a)
{
    void *bytes = malloc(a->count * sizeof(number));
    for (int64_t i = 0; i < a->count; i++) {
        const number z = a->all[i];
        switch (a->dtype) {
        case TS_F64: ((double *)bytes)[i] = creal(z); break;
        case TS_F32: ((float *)bytes)[i] = (float)creal(z); break;
        case TS_F16: ((uint16_t *)bytes)[i] = ts_float_to_f16((float)creal(z)); break;
        case TS_BF16: ((uint16_t *)bytes)[i] = ts_float_to_bf16((float)creal(z)); break;
        case TS_C64: ((float complex *)bytes)[i] = (float complex)z; break;
        default: ((number *)bytes)[i] = z;
        }
    }
    const int64_t size = (int64_t)ts_dtype_size(a->dtype);
    a->device.place = uploaded(bytes, a->count * size);
    a->device.place.offset = SKIPPED * size;
    free(bytes);
}

static void discard(matrix a)
{
    ts_buffer_free(a.device.place.buffer);
    free(a.all);
}

/* Compares all of the device's buffer, the gaps too, with the host's, and discards both. */
static void expect(matrix a, double scale)
{
    void *bytes = malloc(a.count * sizeof(number));
    download(bytes, (ts_place){a.device.place.buffer, 0},
             a.count * (int64_t)ts_dtype_size(a.dtype));
    for (int64_t i = 0; i < a.count; i++) {
        const number z = a.dtype == TS_F64   ? ((double *)bytes)[i]
                         : a.dtype == TS_F32 ? ((float *)bytes)[i]
                         : a.dtype == TS_C64 ? ((float complex *)bytes)[i]
                                             : ((number *)bytes)[i];
        CHECK_NEAR(0, cabs(z - a.all[i]), scale * tolerance());
    }
    free(bytes);
    discard(a);
}

static number entry(matrix a, char op, int64_t i, int64_t j)
{
    return op == 'N' ? AT(a, i, j) : op == 'T' ? AT(a, j, i) : conj(AT(a, j, i));
}

static number dot(matrix a, char op_a, matrix b, char op_b, int64_t i, int64_t j)
{
    number sum = 0;
    for (int64_t l = 0; l < (op_a == 'N' ? a.columns : a.rows); l++)
        sum += entry(a, op_a, i, l) * entry(b, op_b, l, j);
    return sum;
}

/* The members of a batch are C's blocks of n columns, in reverse, each with its own block of B. */
static void check_gemm(char op_a, char op_b, int64_t m, int64_t n, int64_t k, int count,
                       number beta)
{
    const ts_dtype result = ts_dtype_size(dtype) == 2 ? TS_F32 : dtype;
    matrix a = random_matrix(dtype, op_a, m, k), b = random_matrix(dtype, op_b, k, n * count);
    matrix c = random_matrix(result, 'N', m, n * count);
    for (int64_t j = 0; j < c.columns && beta == 0; j++) AT(c, m - 1, j) = NAN;
    send(&a), send(&b), send(&c);
    const ts_device_product p = {dtype,      op_a, op_b,     m,        n,       k,
                                 draw() + 2, beta, a.device, b.device, c.device};
    ts_device_operands *places = calloc(count, sizeof *places);
    for (int i = 0; i < count; i++) {
        const int64_t first = n * (count - 1 - i);
        places[i] = (ts_device_operands){p.a.place, p.b.place, p.c.place};
        places[i].b.offset +=
            first * (op_b == 'N' ? p.b.leading : 1) * (int64_t)ts_dtype_size(dtype);
        places[i].c.offset += first * p.c.leading * (int64_t)ts_dtype_size(result);
    }
    OK(count > 1 ? ts_device_gemm_batch(stream, &p, count, places, &err)
                 : ts_device_gemm(stream, &p, &err));
    free(places);
    for (int64_t j = 0; j < c.columns; j++)
        for (int64_t i = 0; i < m; i++)
            AT(c, i, j) = p.alpha * dot(a, op_a, b, op_b, i, j) + (beta ? beta * AT(c, i, j) : 0);
    expect(c, 1), discard(a), discard(b);
}

static void multiplies(void)
{
    for (int ops = 0; ops < 9; ops++)
        check_gemm("NTC"[ops % 3], "NTC"[ops / 3], 19, 7, 11, 1, ops % 2 ? draw() : 0);
    check_gemm('N', 'T', 16, 5, 9, 170, 1);
    check_gemm('N', 'N', 3, 2, 0, 1, 0.5);
    if (!slow && dtype != TS_F64) return;
    check_gemm('N', 'C', 410, 411, 412, 1, 0);
    if (slow)
        check_gemm('C', 'N', 1030, 1025, 1024, 1, 0),
            check_gemm('T', 'N', 410, 411, 412, 2, draw());
}

static void check_syrk(char uplo, char op, int64_t n)
{
    matrix a = random_matrix(dtype, op, n, 5), c = random_matrix(dtype, 'N', n, n);
    send(&a), send(&c);
    const ts_device_rank_update u = {dtype, uplo, op, n, 5, -1.5, 0.25, a.device, c.device};
    OK(ts_device_syrk(stream, &u, &err));
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = uplo == 'L' ? j : 0; i < (uplo == 'L' ? n : j + 1); i++)
            AT(c, i, j) = -1.5 * dot(a, op, a, op == 'N' ? 'C' : 'N', i, j) +
                          0.25 * (i == j ? creal(AT(c, i, j)) : AT(c, i, j));
    expect(c, 1), discard(a);
}

static void updates_one_triangle(void)
{
    for (int i = 0; i < 8; i++) check_syrk("LU"[i % 2], "NC"[i / 2 % 2], i < 4 ? 21 : 523);
}

static void check_triangular(char side, char uplo, char op, char diagonal)
{
    const int64_t order = 75, m = side == 'L' ? order : 6, n = side == 'L' ? 6 : order;
    matrix a = random_matrix(dtype, 'N', order, order), b = random_matrix(dtype, 'N', m, n);
    matrix c = random_matrix(dtype, 'N', m, n);
    for (int64_t i = 0; i < a.count; i++) a.all[i] /= 16;
    for (int64_t i = 0; i < order; i++) AT(a, i, i) += 2;
    memcpy(c.all, b.all, b.count * sizeof(number));
    send(&a), send(&c);
    for (int64_t j = 0; j < order; j++)
        for (int64_t i = 0; i < order; i++)
            if (i == j ? diagonal == 'U' : (i < j) == (uplo == 'L')) AT(a, i, j) = i == j;
    ts_device_triangular t = {dtype, side, uplo,       op,       diagonal,
                              m,     n,    draw() + 2, a.device, c.device};
    OK(ts_device_trmm(stream, &t, &err));
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = 0; i < m; i++)
            AT(c, i, j) =
                t.alpha * (side == 'L' ? dot(a, op, b, 'N', i, j) : dot(b, 'N', a, op, i, j));
    matrix product = b;
    product.all = c.all;
    send(&product);
    b.device = t.b = product.device;
    t.alpha = 1 / t.alpha;
    OK(ts_device_trsm(stream, &t, &err));
    expect(c, 1), expect(b, 1), discard(a);
}

static void multiplies_and_solves_with_triangles(void)
{
    for (int i = 0; i < 24; i++)
        check_triangular("LR"[i % 2], "LU"[i / 2 % 2], "NTC"[i / 8], "NU"[i / 4 % 2]);
}

static void check_cholesky(int64_t n, int32_t broken_order)
{
    matrix l = random_matrix(dtype, 'N', n, n), a = random_matrix(dtype, 'N', n, n);
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = 0; i <= j; i++) AT(l, i, j) = i == j ? 8 : 0;
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = j; i < n; i++) AT(a, i, j) = dot(l, 'N', l, 'C', i, j);
    if (broken_order) AT(a, broken_order - 1, broken_order - 1) -= 65;
    send(&a);
    int32_t info[2] = {-1, -1};
    const ts_place infos = uploaded(info, sizeof info);
    OK(ts_device_potrf(stream, dtype, n, a.device, (ts_place){infos.buffer, 4}, &err));
    download(info, infos, sizeof info);
    CHECK(info[0] == -1 && info[1] == broken_order);
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = j; i < n; i++) AT(a, i, j) = AT(l, i, j);
    broken_order ? discard(a) : expect(a, 1);
    discard(l), ts_buffer_free(infos.buffer);
}

static void factors_or_names_the_minor(void)
{
    check_cholesky(1, 0), check_cholesky(101, 0), check_cholesky(101, 70), check_cholesky(5, 1);
}

static void factors_a_corner_of_a_huge_matrix(void)
{
    enum { LEADING = 50000 };
    static double a[LEADING + 2];
    a[0] = 4, a[1] = 6, a[LEADING + 1] = 25;
    int32_t info = -1;
    const ts_place place = uploaded(a, sizeof a), infos = uploaded(&info, sizeof info);
    OK(ts_device_potrf(stream, TS_F64, 2, (ts_device_matrix){place, LEADING}, infos, &err));
    download(a, place, sizeof a), download(&info, infos, sizeof info);
    CHECK(info == 0 && a[0] == 2 && a[1] == 3 && a[LEADING + 1] == 4);
    ts_buffer_free(place.buffer), ts_buffer_free(infos.buffer);
}

static void check_fft(int64_t inner, int64_t n, int64_t outer, bool inverse)
{
    const int64_t count = inner * n * outer;
    matrix x = random_matrix(dtype, 'N', count, 1);
    send(&x);
    OK(ts_device_fft(
        stream, &(ts_device_transform){dtype, inverse, inner, n, outer, x.device.place}, &err));
    number *sums = calloc(count, sizeof *sums);
    for (int64_t at = 0; at < count; at++)
        for (int64_t j = 0, k = at / inner % n; j < n; j++)
            sums[at] += x.at[at + (j - k) * inner] *
                        cexp((inverse ? 2 : -2) * M_PI * I * (double)(j * k % n) / (double)n);
    memcpy(x.at, sums, count * sizeof *sums);
    free(sums);
    expect(x, 1);
}

static void transforms_any_length(void)
{
    const int64_t lengths[] = {1, 2, 8, 13, 60, 67, 128, 202};
    for (int i = 0; i < 8; i++)
        check_fft(1, lengths[i], 3, i % 2), check_fft(3, lengths[i], 2, i % 2 == 0);
}

static void refuses_a_matrix_that_does_not_fit(void)
{
    matrix a = random_matrix(TS_F64, 'N', 9, 9);
    send(&a);
    ts_device_product p = {TS_F64, 'N', 'N', 9, 99, 9, 1, 0, a.device, a.device, a.device};
    REFUSED(TS_INVALID, "outside", ts_device_gemm(stream, &p, &err));
    p.n = 1, p.m = 12;
    REFUSED(TS_INVALID, "wrong", ts_device_gemm(stream, &p, &err));
    discard(a);
}

int main(void)
{
    const char *setting = getenv("SLOW");
    slow = setting && strcmp(setting, "1") == 0;
    open_devices();
    RUN(factors_a_corner_of_a_huge_matrix);
    RUN(refuses_a_matrix_that_does_not_fit);
    const ts_dtype types[] = {TS_F64, TS_C64, TS_F16, TS_BF16, TS_F32, TS_C128};
    for (int i = 0; i < 6; i++) {
        dtype = types[i];
        RUN(multiplies);
        if (ts_dtype_size(dtype) == 2 || (i > 3 && !slow)) continue;
        RUN(updates_one_triangle);
        RUN(multiplies_and_solves_with_triangles);
        RUN(factors_or_names_the_minor);
        if (is_complex()) RUN(transforms_any_length);
    }
    return check_summary();
}
