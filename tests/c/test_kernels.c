/* Each supported kernel set against plain loops, on ragged shapes. */
#include <stdalign.h>

#include "base/half.h"
#include "base/random.h"
#include "check.h"
#include "tile/kernels.h"

enum { MOST = 112, ROOM = MOST * MOST };

typedef struct matrix {
    ts_block block;
    double values[ROOM], stored[ROOM]; /* the values are what the storage holds */
} matrix;

static const double ROUNDING[TS_FLOAT_TYPES] = {0x1p-53, 0x1p-24, 0x1p-11, 0x1p-8};
static const int64_t SHAPES[][3] = {
    {1, 1, 1}, {48, 8, 16}, {50, 9, 7}, {101, 97, 53}, {7, 100, 96}};
enum { SHAPE_COUNT = sizeof SHAPES / sizeof *SHAPES };

static const ts_kernel_set *set;
static matrix a, b, c;
static alignas(64) double packed_a[2 * ROOM], packed_b[2 * ROOM], result[ROOM];

static double at(const matrix *m, int64_t i, int64_t j)
{
    return m->values[i + j * MOST];
}

static void read_back(const matrix *m, double *out)
{
    set->convert(&m->block, &(ts_block){out, m->block.rows, m->block.columns, MOST, TS_F64});
}

static void randomise(matrix *m, int64_t rows, int64_t columns, ts_dtype dtype, double diagonal)
{
    static uint64_t seed;
    ts_random_normal((ts_random){++seed, TS_STREAM_RANDN}, 0, ROOM, m->values);
    for (int64_t i = 0; i < MOST; i++) m->values[i + i * MOST] += diagonal;
    m->block = (ts_block){m->stored, rows, columns, rows + 3, dtype};
    set->convert(&(ts_block){m->values, rows, columns, MOST, TS_F64}, &m->block);
    read_back(m, m->values);
}

static void check_update(ts_arithmetic arithmetic, ts_dtype dtype, const int64_t *shape)
{
    static const double errors[TS_ARITHMETICS] = {1e-15, 5e-7, 6e-5}; /* over the rows' norms */
    const ts_packed_kernels *kernels = &set->packed[arithmetic];
    randomise(&a, shape[0], shape[2], dtype, 0);
    randomise(&b, shape[1], shape[2], TS_F32, 0);
    randomise(&c, shape[0], shape[1], dtype, 0);
    kernels->pack(&a.block, packed_a);
    kernels->pack(&b.block, packed_b);
    kernels->update(&c.block, packed_a, packed_b, shape[2], false);
    read_back(&c, result);
    for (int64_t j = 0; j < shape[1]; j++) {
        for (int64_t i = 0; i < shape[0]; i++) {
            long double exact = at(&c, i, j), a_squares = 0, b_squares = 0;
            for (int64_t k = 0; k < shape[2]; k++) {
                exact -= (long double)at(&a, i, k) * at(&b, j, k);
                a_squares += at(&a, i, k) * at(&a, i, k);
                b_squares += at(&b, j, k) * at(&b, j, k);
            }
            CHECK_NEAR((double)exact, result[i + j * MOST],
                       errors[arithmetic] * (double)sqrtl(a_squares * b_squares) +
                           1.01 * ROUNDING[dtype] * (fabs((double)exact) + 1e-3));
        }
    }
}

static void updates_in_every_arithmetic_and_type(void)
{
    for (int arithmetic = 0; arithmetic < TS_ARITHMETICS; arithmetic++)
        for (int dtype = 0; dtype < TS_FLOAT_TYPES; dtype++)
            for (int i = 0; i < SHAPE_COUNT; i++)
                check_update((ts_arithmetic)arithmetic, (ts_dtype)dtype, SHAPES[i]);
}

/* A row times itself is the largest sum that scaling allows. */
static void fixed_point_sums_do_not_overflow(void)
{
    for (int64_t depth = 1; depth <= ROOM / 48; depth += 37) {
        double row[ROOM / 48], product = 0;
        for (int64_t k = 0; k < depth; k++) row[k] = k % 2 ? -3e5 : 3e5;
        set->packed[TS_IN_I16].pack(&(ts_block){row, 1, depth, 1, TS_F64}, packed_a);
        set->packed[TS_IN_I16].update(&(ts_block){&product, 1, 1, 1, TS_F64}, packed_a, packed_a,
                                      depth, false);
        CHECK_NEAR(-9e10 * (double)depth, product, 4e7 * (double)depth);
    }
}

static void check_solve(ts_dtype dtype, const int64_t *shape)
{
    const ts_packed_kernels *kernels = &set->packed[dtype == TS_F64 ? TS_IN_F64 : TS_IN_F32];
    randomise(&a, shape[1], shape[1], dtype, 30);
    randomise(&b, shape[0], shape[1], dtype, 0);
    double squares[TS_COLUMN_GROUPS], expected_squares = 0, total = 0;
    kernels->pack(&a.block, packed_a);
    kernels->solve(&b.block, packed_a, packed_b, squares);
    read_back(&b, result);
    for (int64_t i = 0; i < shape[0]; i++) {
        for (int64_t j = 0; j < shape[1]; j++) {
            double product = 0;
            for (int64_t k = 0; k <= j; k++) product += result[i + k * MOST] * at(&a, j, k);
            CHECK_NEAR(at(&b, i, j), product, 30 * ROUNDING[dtype]);
            expected_squares += pow(result[i + j * MOST], 2);
        }
    }
    for (int group = 0; group < TS_COLUMN_GROUPS; group++) total += squares[group];
    CHECK_NEAR(expected_squares, total, 0.01 * expected_squares);
}

static void solves_in_every_type(void)
{
    for (int dtype = 0; dtype < TS_FLOAT_TYPES; dtype++)
        for (int i = 0; i < SHAPE_COUNT; i++) check_solve((ts_dtype)dtype, SHAPES[i]);
}

/* Multiplies by a triangle, checks that by a plain loop, and solves to get back. */
static void check_thin(int64_t n, bool transpose)
{
    randomise(&a, n, n, TS_F64, 30);
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = 0; i < j; i++) a.values[i + j * MOST] = 0;
    const ts_block l = {a.values, n, n, MOST, TS_F64};
    randomise(&b, MOST, 1, TS_F64, 0);
    const double *x = b.values;
    double y[MOST * TS_THIN] = {0};
    set->thin_product(&l, transpose, -1, x, y);
    for (int64_t i = 0; i < n * TS_THIN; i++) {
        double sum = 0;
        for (int64_t k = 0; k < n; k++)
            sum -= (transpose ? at(&a, k, i / TS_THIN) : at(&a, i / TS_THIN, k)) *
                   x[k * TS_THIN + i % TS_THIN];
        CHECK_NEAR(sum, y[i], 1e-12);
    }
    set->thin_solve(&l, transpose, y);
    for (int64_t i = 0; i < n * TS_THIN; i++) CHECK_NEAR(-x[i], y[i], 1e-13);
}

static void thin_products_and_solves(void)
{
    for (int i = 0; i < SHAPE_COUNT; i++) {
        check_thin(SHAPES[i][0], false);
        check_thin(SHAPES[i][0], true);
    }
}

/* IEEE 754's definition of binary16, and the ties between neighbours. */
static void halves_round_to_nearest_even(void)
{
    for (uint16_t bits = 0; bits < 0x7c00; bits++) {
        const int exponent = bits >> 10, fraction = bits & 1023;
        const float value =
            ldexpf((float)(exponent ? 1024 + fraction : fraction), exponent ? exponent - 25 : -24);
        const float tie = value + ldexpf(1, exponent ? exponent - 26 : -25);
        CHECK(ts_f16_to_float(bits) == value && ts_f16_to_float(bits | 0x8000) == -value);
        CHECK(ts_float_to_f16(value) == bits && ts_float_to_f16(tie) == bits + bits % 2);
        CHECK(ts_float_to_f16(nextafterf(tie, 0)) == bits);
    }
    CHECK(isnan(ts_f16_to_float(ts_float_to_f16(NAN))) &&
          isnan(ts_bf16_to_float(ts_float_to_bf16(NAN))));
    CHECK(ts_bf16_to_float(ts_float_to_bf16(1 + 0x1p-8F)) == 1);
    CHECK(ts_bf16_to_float(ts_float_to_bf16(1 + 0x3p-8F)) == 1 + 0x1p-6F);
}

int main(void)
{
    for (const ts_kernel_set *const *each = ts_supported_kernels(); (set = *each); each++) {
        RUN(updates_in_every_arithmetic_and_type);
        RUN(fixed_point_sums_do_not_overflow);
        RUN(solves_in_every_type);
        RUN(thin_products_and_solves);
        if (tests_failed) printf("with the kernel set %s\n", set->name);
    }
    RUN(halves_round_to_nearest_even);
    return check_summary();
}
