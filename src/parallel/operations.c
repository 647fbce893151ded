#include "parallel/operations.h"

#include <stdlib.h>
#include <string.h>

static const ts_loop_set *choose(void)
{
#ifdef __x86_64__
    const char *wanted = getenv("TESSERA_KERNELS");
    if (!wanted) wanted = "";
    if (strcmp(wanted, "baseline") == 0) return &ts_loops_baseline;
    if (strcmp(wanted, "avx2") != 0 && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
        return &ts_loops_avx512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return &ts_loops_avx2;
#endif
    return &ts_loops_baseline;
}

static ts_status refuse_zero_divisor(int64_t count, const void *const in[], ts_error *err)
{
    const uint64_t *divisors = in[1];
    uint64_t zeros = 0; /* in its top bit, since the baseline's vectors cannot compare these */
#pragma omp simd reduction(| : zeros)
    for (int64_t i = 0; i < count; i++) zeros |= (divisors[i] - 1) & ~divisors[i];
    return zeros >> 63 ? TS_FAIL(err, TS_INVALID, "an integer is divided by zero") : TS_OK;
}

const ts_restriction ts_nonzero_divisor = {refuse_zero_divisor, "y == 0"};

const ts_loop_set *ts_loops(void)
{
    static const ts_loop_set *_Atomic chosen;
    if (!chosen) chosen = choose();
    return chosen;
}

const ts_operation *ts_find_operation(const char *name)
{
    for (const ts_operation *op = ts_loops()->operations; op->name; op++)
        if (strcmp(op->name, name) == 0) return op;
    return NULL;
}
