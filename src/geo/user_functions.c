#include "geo/user_functions.h"

void ts_add_user_function(const ts_field *field, int which, const ts_pairs *pairs, double *out)
{
    (void)field, (void)which, (void)pairs, *out = 0;
}

ts_status ts_user_fault(struct ts_user_functions *functions, ts_status status, ts_error *err)
{
    (void)functions, (void)err;
    return status;
}
