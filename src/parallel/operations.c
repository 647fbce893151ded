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
