TS_KERNEL_UP_TO(TS_THREADS) pass(PARAMETERS(ts_ramp ramp))
{
    const i64 i = TS_GLOBAL_ID(0);
    if (i < COUNT) PUT(i, ramp_value(ramp, i));
}
