/* Users' covariance functions, compiled into kernels/covariance_function.inc. */
#ifndef TS_USER_FUNCTIONS_H
#define TS_USER_FUNCTIONS_H
#include "geo/field.h"

/* Adds a summand's function for each pair. A fault leaves NaN, and is kept for ts_user_fault. */
void ts_add_user_function(const ts_field *field, int which, const ts_pairs *pairs, double *out);

/* The first fault since the last call, on any rank, in place of `status`. Accepts NULL. */
ts_status ts_user_fault(struct ts_user_functions *functions, ts_status status, ts_error *err);
#endif
