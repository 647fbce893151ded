/* BLAS on blocks against plain loops in c128, for every type and instruction set. */
#include <complex.h>
#include <math.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"
#include "tile/blas.h"
#include "tile/kernels.h"

static uint64_t state = 1;

static int64_t below(int64_t limit)
{
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)(state >> 33) % limit;
}

static double uniform(void)
{
    return (double)below(2001) / 1000 - 1;
}

static int64_t extent(void)
{
    static const int64_t limits[] = {3, 12, 30, 30, 60, 130};
    return below(limits[below(6)]);
}

/* The rows between columns are NaN, so that a stray read shows, and so does a stray write. */
static ts_block random_block(ts_op op, int64_t rows, int64_t columns, ts_dtype dtype)
{
    ts_block a = {NULL, op ? columns : rows, op ? rows : columns, 0, dtype};
    a.leading = a.rows + (below(8) ? below(3) : 256 - a.rows % 256);
    a.data = malloc((size_t)(a.leading * a.columns) * ts_dtype_size(dtype) + 1);
    for (int64_t j = 0; j < a.columns; j++)
        for (int64_t i = 0; i < a.leading; i++)
            ts_block_put(&a, i, j, i < a.rows ? uniform() + uniform() * I : NAN);
    return a;
}

/* op(A) in c128, with zeros outside the part of A. */
static ts_block expand(ts_op op, ts_part part, bool unit, const ts_block *a)
{
    ts_block b = {NULL, op ? a->columns : a->rows, op ? a->rows : a->columns, 0, TS_C128};
    b.leading = b.rows;
    b.data = calloc((size_t)(b.rows * b.columns + 1), sizeof(ts_number));
    for (int64_t j = 0; j < a->columns; j++)
        for (int64_t i = 0; i < a->rows; i++) {
            if (part == TS_LOWER ? i < j : part == TS_UPPER && i > j) continue;
            const ts_number x = unit && i == j ? 1 : ts_block_get(a, i, j);
            ts_block_put(&b, op ? j : i, op ? i : j, op == TS_ADJOINT ? conj(x) : x);
        }
    return b;
}

static ts_number dot(const ts_block *a, int64_t i, const ts_block *b, int64_t j, int64_t depth)
{
    const ts_number *x = (const ts_number *)a->data + i;
    const ts_number *y = (const ts_number *)b->data + j * b->leading;
    ts_number sum = 0;
    for (int64_t k = 0; k < depth; k++) sum += x[k * a->leading] * y[k];
    return sum;
}

/* Compares some rows of each column, and always the first and last. */
#define EACH_SAMPLE(a)                                                                             \
    for (int64_t j = 0; j < (a).columns; j++)                                                      \
        for (int64_t i = 0; i < (a).rows; i += i + 5 < (a).rows ? 1 + below(4) : 1)

static bool is_near(ts_number x, ts_number y, ts_dtype dtype)
{
    return cabs(x - y) < (ts_real_dtype(dtype) == TS_F64 ? 1e-11 : 2e-3);
}

static void release(int count, const ts_block *blocks)
{
    for (const ts_block *a = blocks; a < blocks + count; a++) {
        bool untouched = true;
        for (int64_t j = 0; j < a->columns; j++)
            for (int64_t i = a->rows; i < a->leading; i++)
                untouched &= isnan(creal(ts_block_get(a, i, j))) != 0;
        CHECK(untouched);
        free(a->data);
    }
}

static ts_dtype operand_type(ts_dtype dtype)
{
    return below(6) ? dtype : (ts_dtype)below(TS_FLOAT_TYPES);
}

static void check_product(ts_dtype dtype, int64_t m, int64_t n, int64_t depth)
{
    const ts_op op_a = below(3), op_b = below(3);
    const ts_part part = below(2) ? TS_WHOLE : below(3);
    const ts_number twist = ts_is_complex(dtype) ? 0.5 * I : 0;
    const ts_number alpha = uniform() + twist, beta = below(2) ? uniform() - twist : 0;
    const ts_block a = random_block(op_a, m, depth, operand_type(dtype));
    const ts_block b = random_block(op_b, depth, n, operand_type(dtype));
    const ts_block c = random_block(0, m, n, dtype), old = expand(0, 0, false, &c);
    const ts_block x = expand(op_a, 0, false, &a), y = expand(op_b, 0, false, &b);
    if (beta == 0) ts_block_set(part, NAN, NAN, &c);
    ts_gemm_part(part, op_a, op_b, alpha, &a, &b, beta, &c);
    bool right = true;
    EACH_SAMPLE(c)
    {
        ts_number expected = ts_block_get(&old, i, j);
        if (part == TS_LOWER ? i >= j : part == TS_WHOLE || i <= j)
            expected = alpha * dot(&x, i, &y, j, depth) + beta * expected;
        right &= is_near(ts_block_get(&c, i, j), expected, dtype);
    }
    CHECK(right);
    release(6, (ts_block[]){a, b, c, old, x, y});
}

static void check_triangle(ts_dtype dtype, int64_t n, int64_t others)
{
    const ts_triangle how = {below(2), below(2), below(3), below(2)};
    const ts_block a = random_block(0, n, n, operand_type(dtype));
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = 0; i < n; i++) {
            const ts_number entry = ts_block_get(&a, i, j);
            const bool unused = i == j ? how.unit : (i > j) == how.upper;
            ts_block_put(&a, i, j, unused ? NAN : i == j ? entry + 2 : entry / sqrt((double)n));
        }
    const ts_block b = random_block(how.right, n, others, dtype), old = expand(0, 0, false, &b);
    const ts_block t = expand(how.op, how.upper ? TS_UPPER : TS_LOWER, how.unit, &a);
    ts_trmm(how, 2, &a, &b);
    bool right = true;
    EACH_SAMPLE(b)
    right &= is_near(ts_block_get(&b, i, j),
                     2 * (how.right ? dot(&old, i, &t, j, n) : dot(&t, i, &old, j, n)), dtype);
    ts_trsm(how, 0.5, &a, &b);
    EACH_SAMPLE(b) right &= is_near(ts_block_get(&b, i, j), ts_block_get(&old, i, j), dtype);
    CHECK(right);
    release(4, (ts_block[]){a, b, old, t});
}

static void check_lu(ts_dtype dtype, int64_t m, int64_t n)
{
    const ts_block a = random_block(0, m, n, dtype);
    if (below(4) == 0) ts_block_set(below(3), 1, 1, &a); /* zero pivots */
    const ts_block old = expand(0, 0, false, &a);
    int64_t pivots[200];
    ts_getrf(&a, pivots);
    ts_swap_rows(&old, pivots, 0, ts_min(m, n));
    const ts_block l = expand(0, TS_LOWER, true, &a), u = expand(0, TS_UPPER, false, &a);
    bool right = true;
    EACH_SAMPLE(a)
    right &= is_near(dot(&l, i, &u, j, ts_min(m, n)), ts_block_get(&old, i, j), dtype) &&
             cabs(ts_block_get(&l, i, j)) < (ts_is_complex(dtype) ? 1.415 : 1.001);
    CHECK(right);
    release(4, (ts_block[]){a, old, l, u});
}

static void check_cholesky(ts_dtype dtype, int64_t n)
{
    const ts_block a = random_block(0, n, n, dtype);
    for (int64_t i = 0; i < n; i++) ts_block_put(&a, i, i, 3 + 3 * sqrt((double)n));
    const ts_block old = expand(0, 0, false, &a);
    CHECK(ts_potrf(&a) == -1);
    const ts_block l = expand(0, TS_LOWER, false, &a), u = expand(TS_ADJOINT, TS_LOWER, false, &a);
    bool right = true;
    EACH_SAMPLE(a)
    right &= is_near(i < j ? ts_block_get(&a, i, j) : dot(&l, i, &u, j, n),
                     ts_block_get(&old, i, j), dtype);
    CHECK(right);
    ts_block_copy(TS_PLAIN, &l, &u);
    if (n) ts_block_put(&old, n / 2, n / 2, -1);
    CHECK(ts_potrf(&old) == (n ? n / 2 : -1));
    release(4, (ts_block[]){a, old, l, u});
}

static void check_copy(ts_dtype dtype, int64_t m, int64_t n)
{
    const ts_op op = below(3);
    const ts_block a = random_block(op, m, n, operand_type(dtype));
    const ts_block b = random_block(0, m, n, dtype), x = expand(op, 0, false, &a);
    ts_block_copy(op, &a, &b);
    ts_block_add(2, &b, &x);
    bool right = true;
    EACH_SAMPLE(b) right &= is_near(3 * ts_block_get(&b, i, j), ts_block_get(&x, i, j), dtype);
    CHECK(right);
    if (m && n) ts_block_put(&a, below(a.rows), below(a.columns), -4);
    CHECK(ts_block_largest(&a) == (m && n ? 4 : 0));
    if (m && n) ts_block_put(&a, below(a.rows), below(a.columns), -NAN);
    CHECK(!(m && n) || isnan(ts_block_largest(&a)));
    release(3, (ts_block[]){a, b, x});
}

static void check_type(ts_dtype dtype)
{
    for (int round = 0; round < 120; round++) {
        check_product(dtype, extent(), extent(), extent());
        check_product(dtype, extent(), 1, extent());
        check_triangle(dtype, extent(), round % 4 ? extent() : 1);
        check_lu(dtype, extent(), extent());
        check_cholesky(dtype, extent());
        check_copy(dtype, extent(), extent());
    }
    for (int round = 0; round < 4; round++) {
        check_product(dtype, 300, round % 2 ? 5 : 60, 800);
        check_product(dtype, 60, 400, 400);
        check_triangle(dtype, 210, 110);
    }
}

static void routines_match_plain_loops(void)
{
    for (ts_dtype dtype = 0; dtype <= TS_C64; dtype++)
        if (ts_dense_kernels_for(dtype)) check_type(dtype);
}

/* A process keeps its first choice of kernels, so each set has a child of its own. */
int main(void)
{
    static const char *const sets[] = {"baseline", "avx2", "avx512"};
    for (size_t set = 0; set < sizeof sets / sizeof *sets; set++) {
        if (fork() == 0) {
            setenv("TESSERA_KERNELS", sets[set], 1);
            printf("# %s\n", ts_kernels()->name);
            RUN(routines_match_plain_loops);
            return check_summary();
        }
        int status = 1;
        if (wait(&status) < 0 || status) return 1;
    }
    return 0;
}
