/* Users' covariance functions, compiled into kernels/covariance_function.inc. */
#ifndef TS_USER_FUNCTIONS_H
#define TS_USER_FUNCTIONS_H
#include <stdatomic.h>

#include "geo/field.h"
#include "jit/inline.h"
#include "kernels/covariance_call.h"

typedef struct ts_user_functions {
    struct ts_library *library;
    uint64_t text_digest;
    int (*add[TS_MOST_SUMMANDS])(ts_covariance_call *call);
    ts_inline captured; /* the owner sets this before each use */

    atomic_int outcome; /* of the first call that failed */
    ts_covariance_call failed;
} ts_user_functions;

/* Starts from zeroed functions or earlier ones, which it keeps if the text is the same. */
ts_status ts_user_functions_compile(ts_user_functions *functions, const ts_covariance *covariance,
                                    const char *text, ts_error *err);
void ts_user_functions_release(ts_user_functions *functions);

/* Adds a summand's function for each pair. A failure is kept for ts_user_fault. */
void ts_add_user_function(const ts_field *field, int which, const ts_pairs *pairs, double *out);

/* The first failure since the last call, on any rank, in place of `status`. A result that is not
 * finite is TS_NOT_POSITIVE_DEFINITE, since other parameters may do. Accepts NULL. */
ts_status ts_user_fault(ts_user_functions *functions, ts_status status, ts_error *err);
#endif
