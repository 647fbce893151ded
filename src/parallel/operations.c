#include "parallel/operations.h"

#include <string.h>

#include "base/each_cpu.h"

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
#ifdef __x86_64__
    const ts_cpu level = ts_cpu_level();
    if (level != TS_BASELINE) return level == TS_AVX512 ? &ts_loops_avx512 : &ts_loops_avx2;
#endif
    return &ts_loops_baseline;
}

const ts_operation *ts_find_operation(const char *name)
{
    for (const ts_operation *op = ts_loops()->operations; op->name; op++)
        if (strcmp(op->name, name) == 0) return op;
    return NULL;
}
