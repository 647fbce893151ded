/* What a user's compiled covariance function is called with. */
#ifndef TS_COVARIANCE_CALL_H
#define TS_COVARIANCE_CALL_H
enum { TS_CALL_PERIOD = 8, TS_CALL_PARAMETERS = 24 };

/* Point i of `a` goes with point i % TS_CALL_PERIOD of `b`. Their axes are space's, then time. */
typedef struct ts_covariance_call {
    const void *slots;
    const double *parameters, *const *a, *const *b;
    long long count; /* a multiple of the period */
    double unit, time_unit, amplitude;
    double *sums;
    long long fault[3];
    double distance; /* where the result was not finite */
} ts_covariance_call;

typedef enum ts_call_outcome { TS_CALL_DONE, TS_CALL_FAULT, TS_CALL_NOT_FINITE } ts_call_outcome;
#endif
