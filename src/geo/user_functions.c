#include "geo/user_functions.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/embed.h"
#include "comm/comm.h"
#include "jit/cache.h"
#include "parallel/launch.h"

TS_EMBED(ts_covariance_inline_text, "kernels/inline.h");
TS_EMBED(ts_covariance_call_text, "kernels/covariance_call.h");
TS_EMBED(ts_covariance_function_text, "kernels/covariance_function.inc");

_Static_assert((int)TS_CALL_PERIOD == (int)TS_THIN &&
                   (int)TS_CALL_PARAMETERS == (int)TS_MOST_PARAMETERS,
               "a call takes pairs and a shape as they are");

static ts_status load(ts_user_functions *functions, const char *text, ts_error *err)
{
    char *source;
    if (asprintf(&source, "%s%s%s%s", ts_covariance_inline_text, text, ts_covariance_call_text,
                 ts_covariance_function_text) < 0)
        return TS_FAIL(err, TS_NO_MEMORY, "there is no memory left for the covariance's text");
    char *whole = ts_kernel_text(NULL, source, err);
    const ts_status status =
        whole ? ts_library_load(whole, strlen(whole), &functions->library, err) : TS_NO_MEMORY;
    free(source);
    free(whole);
    return status;
}

ts_status ts_user_functions_compile(ts_user_functions *functions, const ts_covariance *covariance,
                                    const char *text, ts_error *err)
{
    const uint64_t digest = XXH3_64bits(text, strlen(text));
    if (functions->library && functions->text_digest == digest) return TS_OK;
    ts_user_functions_release(functions);
    ts_status status = load(functions, text, err);
    for (int k = 0; !status && k < covariance->summand_count; k++) {
        char name[32];
        snprintf(name, sizeof name, "add_function_%d", k + 1);
        const void *symbol = ts_library_symbol(functions->library, name);
        memcpy((void *)&functions->add[k], (const void *)&symbol, sizeof symbol);
        if (!symbol && covariance->summands[k].family == TS_FUNCTION)
            status = TS_FAIL(err, TS_INVALID, "the covariance's text has no %s", name);
    }
    functions->text_digest = digest;
    if (status) ts_user_functions_release(functions);
    return status;
}

void ts_user_functions_release(ts_user_functions *functions)
{
    ts_library_free(functions->library);
    functions->library = NULL;
}

void ts_add_user_function(const ts_field *field, int which, const ts_pairs *pairs, double *out)
{
    ts_user_functions *functions = field->model->covariance.functions;
    ts_covariance_call call = {.slots = functions->captured.slots,
                               .parameters = field->shape.of,
                               .a = pairs->a.axis,
                               .b = pairs->b.axis,
                               .count = pairs->count,
                               .unit = field->model->sites.unit,
                               .time_unit = field->model->sites.time_unit,
                               .amplitude = 1 / field->total / field->shape.most_variance};
    call.sums = out;
    int none = atomic_load_explicit(&functions->outcome, memory_order_relaxed);
    const int outcome = none ? TS_CALL_DONE : functions->add[which](&call);
    if (outcome && atomic_compare_exchange_strong(&functions->outcome, &none, outcome))
        functions->failed = call;
}

static ts_status take_failure(ts_user_functions *functions, ts_error *err)
{
    const int outcome = atomic_exchange(&functions->outcome, TS_CALL_DONE);
    const ts_covariance_call *call = &functions->failed;
    if (outcome == TS_CALL_DONE) return TS_OK;
    if (outcome == TS_CALL_FAULT)
        return ts_inline_fault(&functions->captured,
                               (int64_t[]){call->fault[0], call->fault[1], call->fault[2]}, err);
    err->index = -1;
    return TS_FAIL(err, TS_NOT_POSITIVE_DEFINITE,
                   "the covariance function's result is not finite at the distance %g",
                   call->distance);
}

ts_status ts_user_fault(ts_user_functions *functions, ts_status status, ts_error *err)
{
    const ts_status fault = functions ? ts_agree(take_failure(functions, err), err) : TS_OK;
    return fault ? fault : status;
}
