#include "base/each_cpu.h"

#include <stdlib.h>
#include <string.h>

static ts_cpu choose(void)
{
#ifdef __x86_64__
    const char *wanted = getenv("TESSERA_KERNELS");
    if (!wanted) wanted = "";
    if (strcmp(wanted, "baseline") == 0) return TS_BASELINE;
    if (strcmp(wanted, "avx2") != 0 && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
        return TS_AVX512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return TS_AVX2;
#endif
    return TS_BASELINE;
}

ts_cpu ts_cpu_level(void)
{
    static _Atomic int chosen = -1;
    if (chosen < 0) chosen = (int)choose();
    return (ts_cpu)chosen;
}
