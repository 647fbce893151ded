/* kernels/conditioning.inc on the CPU, where a cell has TS_THIN sets. */
typedef vector_f64 lanes;
typedef union cell {
    lanes v;
    double sets[TS_THIN];
} cell;

TS_INLINE lanes lanes_sqrt(lanes x)
{
#if TS_VECTOR_BYTES == 64
    return _mm512_sqrt_pd(x);
#elif TS_VECTOR_BYTES == 32
    return _mm256_sqrt_pd(x);
#else
    return (lanes){sqrt(x[0]), sqrt(x[1])};
#endif
}

TS_INLINE lanes lanes_log(lanes x)
{
    for (int lane = 0; lane < F64_LANES; lane++) x[lane] = log(x[lane]);
    return x;
}

#define TS_FUNCTION TS_INLINE
#define TS_GLOBAL
#include "kernels/conditioning.inc"

TS_INLINE void square_sets(int dimension, const ts_points *members, int64_t size, vector_f64 *out)
{
    enum { PARTS = TS_THIN / F64_LANES };
    const vector_f64 *at[3];
    for (int axis = 0; axis < dimension; axis++) at[axis] = (const vector_f64 *)members->axis[axis];
    for (int64_t i = 0; i < size; i++) {
        vector_f64 own[3][PARTS];
        for (int axis = 0; axis < dimension; axis++)
            for (int part = 0; part < PARTS; part++) own[axis][part] = at[axis][i * PARTS + part];
        for (int64_t j = 0; j <= i; j++) {
            for (int part = 0; part < PARTS; part++) {
                vector_f64 sum = {0};
                for (int axis = 0; axis < dimension; axis++) {
                    const vector_f64 lag = at[axis][j * PARTS + part] - own[axis][part];
                    sum += lag * lag;
                }
                *out++ = sum;
            }
        }
    }
}

static void correlate_sets(const ts_correlation_table *table, const ts_points *members,
                           int64_t size, double *out)
{
    if (members->dimension == 1) square_sets(1, members, size, (vector_f64 *)out);
    if (members->dimension == 2) square_sets(2, members, size, (vector_f64 *)out);
    if (members->dimension == 3) square_sets(3, members, size, (vector_f64 *)out);
    look_up(table, row_start(size) * (TS_THIN / F64_LANES), (vector_f64 *)out);
}

static void factor_sets(int64_t size, double *work)
{
    const unsigned mode = flush_subnormals();
    for (int lane = 0; lane < TS_THIN; lane += F64_LANES) factor_set((cell *)(work + lane), size);
    restore_subnormals(mode);
}

static void condition(const ts_conditioning *layout, double *work, int64_t size)
{
    const unsigned mode = flush_subnormals();
    const ts_conditioning c = *layout;
    for (int lane = 0; lane < TS_THIN; lane += F64_LANES)
        condition_site(&c, (cell *)(work + lane), size);
    restore_subnormals(mode);
}
