/* The BLAS of a device that has no library for the job. It follows device_element.inc, and is
 * TS_CONTRACTED. Entry (i, j) of a matrix lies i * down + j * across elements from its start.
 * The constants and structs mirror those of device/own_blas.c. */
enum { ROWS = 8, COLUMNS = 4, BATCH = 32, BASE = 32 };

#ifdef TS_WIDEN
typedef u16 operand;
#else
typedef element operand;
#define TS_WIDEN(a) (a)
#endif

typedef struct {
    i64 m, n, k, a_down, a_across, b_down, b_across, c_across;
    double alpha[2], beta[2];
    i32 conjugate_a, conjugate_b;
    i64 triangle; /* 1 for the lower of a Hermitian C, -1 for the upper, 0 for all */
    i64 offsets[BATCH][3];
} products;

/* A work item sums ROWS by COLUMNS entries. Beyond an edge it repeats the last row or column. */
#define SUM(row_offset)                                                                            \
    for (i64 l = 0; l < p.k; l++) {                                                                \
        element x[ROWS];                                                                           \
        TS_UNROLL for (int r = 0; r < ROWS; r++) x[r] =                                            \
            conjugate_if(p.conjugate_a, TS_WIDEN(a[(row_offset) + l * p.a_across]));               \
        TS_UNROLL for (int s = 0; s < COLUMNS; s++)                                                \
        {                                                                                          \
            const i64 column = j + s < p.n ? j + s : p.n - 1;                                      \
            const element y =                                                                      \
                conjugate_if(p.conjugate_b, TS_WIDEN(b[l * p.b_down + column * p.b_across]));      \
            TS_UNROLL for (int r = 0; r < ROWS; r++) sum[s][r] = plus_product(sum[s][r], x[r], y); \
        }                                                                                          \
    }

TS_KERNEL gemm(TS_GLOBAL char *all_a, TS_GLOBAL char *all_b, TS_GLOBAL char *all_c, products p)
{
    const i64 down = (p.m + ROWS - 1) / ROWS, member = TS_GROUP_ID(1);
    const i64 i = TS_GLOBAL_ID(0) % down * ROWS, j = TS_GLOBAL_ID(0) / down * COLUMNS;
    if (j >= p.n || (p.triangle > 0 && i + ROWS <= j) || (p.triangle < 0 && j + COLUMNS <= i))
        return;
    TS_GLOBAL const operand *a = TS_AT(operand, all_a, p.offsets[member][0]) + i * p.a_down;
    TS_GLOBAL const operand *b = TS_AT(operand, all_b, p.offsets[member][1]);
    TS_GLOBAL element *c = TS_AT(element, all_c, p.offsets[member][2]);
    element sum[COLUMNS][ROWS];
    for (int s = 0; s < COLUMNS; s++)
        for (int r = 0; r < ROWS; r++) sum[s][r] = make(0, 0);
    if (p.a_down == 1 && i + ROWS <= p.m) {
        SUM(r)
    } else {
        SUM((i + r < p.m ? r : p.m - 1 - i) * p.a_down)
    }
    for (int s = 0; s < COLUMNS; s++)
        for (int r = 0; r < ROWS; r++) {
            const i64 below = i + r - j - s;
            if (i + r >= p.m || j + s >= p.n || p.triangle * below < 0) continue;
            TS_GLOBAL element *entry = c + i + r + (j + s) * p.c_across;
            element value = product(make(p.alpha[0], p.alpha[1]), sum[s][r]);
            if (p.beta[0] != 0 || p.beta[1] != 0)
                value = plus_product(value, make(p.beta[0], p.beta[1]), *entry);
            *entry = p.triangle && !below ? make(REAL_PART(value), 0) : value;
        }
}

typedef struct {
    i64 order, vectors, a_offset, a_down, a_across, b_offset, b_down, b_across;
    double alpha[2];
    i32 conjugate, unit;
    i64 solves;
} triangle;

/* x <- alpha L^-1 x or alpha L x, for each column x of B. */
TS_KERNEL triangular(TS_GLOBAL char *all_a, TS_GLOBAL char *all_b, triangle t)
{
    TS_GLOBAL const element *a = TS_AT(element, all_a, t.a_offset);
    const element alpha = make(t.alpha[0], t.alpha[1]);
    TS_FOR(v, t.vectors)
    {
        TS_GLOBAL element *x = TS_AT(element, all_b, t.b_offset) + v * t.b_across;
        for (i64 step = 0; step < t.order; step++) {
            const i64 i = t.solves ? step : t.order - 1 - step;
            TS_GLOBAL const element *row = a + i * t.a_down;
            element sum = make(0, 0), own = x[i * t.b_down];
            for (i64 j = 0; j < i; j++)
                sum = plus_product(sum, conjugate_if(t.conjugate, row[j * t.a_across]),
                                   x[j * t.b_down]);
            const element pivot =
                t.unit ? make(1, 0) : conjugate_if(t.conjugate, row[i * t.a_across]);
            x[i * t.b_down] =
                t.solves ? quotient(plus_product(product(alpha, own), make(-1, 0), sum), pivot)
                         : product(alpha, plus_product(sum, pivot, own));
        }
    }
}

/* One group of BASE, a row each, on the block that `before` rows precede. */
TS_KERNEL cholesky(TS_GLOBAL char *all_a, TS_GLOBAL char *all_info, i64 offset, i64 across, i64 n,
                   i64 info_offset, i64 before)
{
    TS_GLOBAL element *a = TS_AT(element, all_a, offset);
    TS_GLOBAL i32 *info = TS_AT(i32, all_info, info_offset);
    const i64 i = TS_LOCAL_ID(0);
    for (i64 j = 0; j < n; j++) {
        element rest = make(0, 0);
        if (i >= j && i < n) {
            for (i64 l = 0; l < j; l++)
                rest = plus_product(rest, a[i + l * across], conjugate_if(1, a[j + l * across]));
            rest = plus_product(a[i + j * across], make(-1, 0), rest);
        }
        if (i == j) {
            if (!(REAL_PART(rest) > 0) && !*info) *info = (i32)(before + j + 1);
            a[j + j * across] = make(sqrt(REAL_PART(rest)), 0);
        }
        TS_BARRIER();
        if (i > j && i < n) a[i + j * across] = quotient(rest, a[j + j * across]);
        TS_BARRIER();
    }
}
