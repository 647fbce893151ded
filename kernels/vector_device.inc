/* One kernel runs any of vector_passes.inc, so that a type costs one compilation. A scalar has
 * a partial sum from each group, which `totals` adds up in a fixed order. */

#define CASE(NAME, body, vectors, written, sum_count)                                              \
    case TS_PASS_##NAME:                                                                           \
        TS_FOR(i, launch.runs.count)                                                               \
        {                                                                                          \
            at.index = launch.runs.axes > 1 ? ts_run_offset(&launch.runs, i) : i;                  \
            pass_##body(&at, c, sums);                                                             \
        }                                                                                          \
        break;

TS_KERNEL_UP_TO(TS_PASS_GROUP)
step_of_sweep(TS_GLOBAL char *v0, TS_GLOBAL char *v1, TS_GLOBAL char *v2, TS_GLOBAL char *v3,
              TS_GLOBAL char *v4, TS_GLOBAL const ts_pair *scalars, TS_GLOBAL ts_pair *partials,
              ts_pass_launch launch)
{
    TS_SHARED ts_pair part[TS_STEP_SUMS * TS_PASS_GROUP];
    cursor at = {{v0, v1, v2, v3, v4}, 0};
    number c[TS_STEP_VECTORS], sums[TS_STEP_SUMS];
    const int id = TS_LOCAL_ID(0);
    TS_UNROLL for (int k = 0; k < TS_STEP_VECTORS; k++)
    {
        at.vectors[k] += launch.offsets[k];
        c[k] = ts_factor_value(launch.factors[k], scalars);
    }
    TS_UNROLL for (int k = 0; k < TS_STEP_SUMS; k++) sums[k].re = sums[k].im = 0;
    switch (launch.pass) {
        TS_VECTOR_PASSES(CASE)
    }
    TS_UNROLL for (int k = 0; k < TS_STEP_SUMS; k++) part[k * TS_PASS_GROUP + id] = sums[k];
    TS_BARRIER();
    if (id >= launch.sums) return;
    ts_pair sum = {0, 0};
    for (int i = 0; i < TS_PASS_GROUP; i++) {
        sum.re += part[id * TS_PASS_GROUP + i].re;
        sum.im += part[id * TS_PASS_GROUP + i].im;
    }
    partials[(launch.first_sum + id) * TS_GROUPS(0) + TS_GROUP_ID(0)] = sum;
}

TS_KERNEL_UP_TO(TS_PASS_GROUP)
totals(TS_GLOBAL ts_pair *scalars, TS_GLOBAL const ts_pair *partials, int first, int groups)
{
    TS_SHARED ts_pair part[TS_PASS_GROUP];
    const i64 slot = first + TS_GROUP_ID(0);
    const int id = TS_LOCAL_ID(0);
    ts_pair sum = {0, 0};
    for (int group = id; group < groups; group += TS_PASS_GROUP) {
        sum.re += partials[slot * groups + group].re;
        sum.im += partials[slot * groups + group].im;
    }
    part[id] = sum;
    for (int width = TS_PASS_GROUP / 2; width > 0; width /= 2) {
        TS_BARRIER();
        if (id < width) {
            part[id].re += part[id + width].re;
            part[id].im += part[id + width].im;
        }
    }
    if (id == 0) scalars[slot] = part[0];
}
