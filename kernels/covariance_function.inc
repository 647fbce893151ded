/* Adds users' covariance functions to sums, compiled at run time after covariance_call.h.
 * lua/tessera/geo/functions.lua defines SPACE_AXES, ON_SPHERE, HAS_TIME, and FUNCTIONS(X), which
 * applies X to the number N of each function_N. */
enum { AXES = SPACE_AXES + HAS_TIME, RUN = 32 * TS_CALL_PERIOD };

typedef int user_function(TS_SLOTS slots, i64 *fault, double distance, const double *parameters,
                          const double *a, const double *b, double *result);

/* From the embedded point to the user's coordinates. What a function does not read is dropped. */
TS_HELPER void to_coordinates(double *point)
{
#if ON_SPHERE
    const double degrees = 57.295779513082323, x = point[0], y = point[1];
    point[0] = degrees * atan2(y, x);
    point[1] = degrees * atan2(point[2], sqrt(x * x + y * y));
    point[2] = point[AXES - 1];
#endif
}

TS_HELPER int add_function(user_function *function, ts_covariance_call *call)
{
    ts_slot slots[TS_SLOT_COUNT];
    double parameters[TS_CALL_PARAMETERS], others[AXES][RUN], distances[RUN], values[RUN];
    double units[AXES];
    __builtin_memcpy(slots, call->slots, sizeof slots);
    __builtin_memcpy(parameters, call->parameters, sizeof parameters);
    for (int k = 0; k < AXES; k++) {
        units[k] = k < SPACE_AXES ? call->unit : call->time_unit;
        for (i64 i = 0; i < ts_least(RUN, call->count); i += TS_CALL_PERIOD)
            __builtin_memcpy(others[k] + i, call->b[k], TS_CALL_PERIOD * sizeof(double));
    }
    for (i64 first = 0; first < call->count; first += RUN) {
        const i64 count = ts_least(RUN, call->count - first);
        const double *own[AXES];
        for (int k = 0; k < AXES; k++) own[k] = call->a[k] + first;
        for (i64 i = 0; i < count; i++) {
            double a[AXES], b[AXES], squared = 0;
            TS_UNROLL for (int k = 0; k < AXES; k++)
            {
                const double lag = own[k][i] - others[k][i];
                if (k < SPACE_AXES) squared += lag * lag;
                a[k] = own[k][i] * units[k], b[k] = others[k][i] * units[k];
            }
            to_coordinates(a), to_coordinates(b);
            distances[i] = sqrt(squared) * units[0];
            if (function(slots, call->fault, distances[i], parameters, a, b, values + i))
                return TS_CALL_FAULT;
        }
        i64 unfit = 0;
        for (i64 i = 0; i < count; i++) unfit |= !(fabs(values[i]) < TS_INFINITY);
        for (i64 i = 0; unfit; i++) {
            call->distance = distances[i];
            if (!(fabs(values[i]) < TS_INFINITY)) return TS_CALL_NOT_FINITE;
        }
        double *sums = call->sums + first;
        const double amplitude = call->amplitude;
        for (i64 i = 0; i < count; i++) sums[i] += amplitude * values[i];
    }
    return TS_CALL_DONE;
}

#define ENTRY(n)                                                                                   \
    int add_function_##n(ts_covariance_call *call)                                                 \
    {                                                                                              \
        return add_function(function_##n, call);                                                   \
    }
FUNCTIONS(ENTRY)
