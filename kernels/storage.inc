/* Runs of stored numbers, to and from the working type TS_REAL. */

TS_INLINE void TS_NAME(load)(ts_dtype dtype, const void *restrict from, int64_t count,
                             TS_REAL *restrict to)
{
    if (dtype == TS_F64)
        for (int64_t i = 0; i < count; i++) to[i] = (TS_REAL)((const double *)from)[i];
    else if (dtype == TS_F32)
        for (int64_t i = 0; i < count; i++) to[i] = ((const float *)from)[i];
    else if (dtype == TS_F16)
        for (int64_t i = 0; i < count; i++) to[i] = ts_f16_to_float(((const uint16_t *)from)[i]);
    else
        for (int64_t i = 0; i < count; i++) to[i] = ts_bf16_to_float(((const uint16_t *)from)[i]);
}

TS_INLINE void TS_NAME(store)(ts_dtype dtype, const TS_REAL *restrict from, int64_t count,
                              void *restrict to)
{
    if (dtype == TS_F64)
        for (int64_t i = 0; i < count; i++) ((double *)to)[i] = from[i];
    else if (dtype == TS_F32)
        for (int64_t i = 0; i < count; i++) ((float *)to)[i] = (float)from[i];
    else if (dtype == TS_F16)
        for (int64_t i = 0; i < count; i++) ((uint16_t *)to)[i] = ts_float_to_f16((float)from[i]);
    else
        for (int64_t i = 0; i < count; i++) ((uint16_t *)to)[i] = ts_float_to_bf16((float)from[i]);
}
