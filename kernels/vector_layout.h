/* What the host and the fused vector passes agree on, for the CPU and for devices. */
#ifndef TS_VECTOR_LAYOUT_H
#define TS_VECTOR_LAYOUT_H

/* X(NAME, body, vectors, the mask of those written, sums). vector_passes.inc has the formulas. */
#define TS_VECTOR_PASSES(X)                                                                        \
    X(FILL, fill, 1, 1, 0)                                                                         \
    X(SCALE, scale, 2, 1, 0)                                                                       \
    X(TIMES, times, 3, 1, 0)                                                                       \
    X(INVERT, invert, 1, 1, 0)                                                                     \
    X(ADD, add, 2, 1, 1)                                                                           \
    X(ADD_WEIGHTED, add_weighted, 3, 1, 2)                                                         \
    X(ADD_2, add_2, 3, 1, 0)                                                                       \
    X(ADD_2_WEIGHTED, add_2_weighted, 4, 1, 0)                                                     \
    X(ADD_4, add_4, 5, 1, 0)                                                                       \
    X(DOT, dot_1, 2, 0, 1)                                                                         \
    X(DOT_2, dot_2, 3, 0, 2)                                                                       \
    X(DOT_4, dot_4, 5, 0, 4)                                                                       \
    X(ADVANCE, advance, 3, 3, 0)                                                                   \
    X(ADVANCE_WEIGHTED, advance_weighted, 4, 3, 0)                                                 \
    X(NARROW, narrow, 2, 1, 0)                                                                     \
    X(CORRECT, correct, 3, 3, 0)

#define TS_PASS_NAME(NAME, body, vectors, written, sums) TS_PASS_##NAME,
typedef enum ts_pass_name { TS_VECTOR_PASSES(TS_PASS_NAME) TS_PASS_COUNT } ts_pass_name;
#undef TS_PASS_NAME

enum { TS_STEP_VECTORS = 5, TS_STEP_SUMS = 4, TS_RUN_AXES = 8 };
enum { TS_PASS_GROUP = 128, TS_PASS_GROUPS = 1024 };

typedef struct ts_pair {
    double re, im;
} ts_pair;

/* A coefficient: value * s[top] / s[bottom] * s[top2] / s[bottom2], where s are the scalars that
 * earlier sweeps have summed and s[0] is 1. Division by zero gives 0. */
typedef struct ts_factor {
    ts_pair value;
    int top, bottom, top2, bottom2;
} ts_factor;

/* A piece's own elements among its halos. Axis 0 is a contiguous run. */
typedef struct ts_runs {
    i64 count, axes, extents[TS_RUN_AXES], strides[TS_RUN_AXES];
} ts_runs;

typedef struct ts_pass_launch {
    ts_runs runs;
    i64 offsets[TS_STEP_VECTORS]; /* bytes */
    ts_factor factors[TS_STEP_VECTORS];
    int pass, first_sum, sums;
} ts_pass_launch;

TS_FUNCTION i64 ts_run_offset(const ts_runs *runs, i64 position)
{
    i64 offset = 0, axis = 0;
    for (; axis < runs->axes - 1; axis++) {
        offset += position % runs->extents[axis] * runs->strides[axis];
        position /= runs->extents[axis];
    }
    return offset + position * runs->strides[axis];
}

/* a * top / bottom. The divisor is scaled first, so that its square does not overflow. */
TS_FUNCTION ts_pair ts_times_ratio(ts_pair a, ts_pair top, ts_pair bottom)
{
    ts_pair ratio = {0, 0};
    if (bottom.im != 0) {
        const double size = fabs(bottom.re) + fabs(bottom.im);
        const double re = bottom.re / size, im = bottom.im / size,
                     norm = (re * re + im * im) * size;
        ratio.re = (top.re * re + top.im * im) / norm;
        ratio.im = (top.im * re - top.re * im) / norm;
    } else if (bottom.re != 0) {
        ratio.re = top.re / bottom.re;
        ratio.im = top.im / bottom.re;
    }
    const ts_pair product = {a.re * ratio.re - a.im * ratio.im, a.re * ratio.im + a.im * ratio.re};
    return product;
}

TS_FUNCTION ts_pair ts_factor_value(ts_factor f, TS_GLOBAL const ts_pair *scalars)
{
    if (f.top) f.value = ts_times_ratio(f.value, scalars[f.top], scalars[f.bottom]);
    if (f.top2) f.value = ts_times_ratio(f.value, scalars[f.top2], scalars[f.bottom2]);
    return f.value;
}
#endif
