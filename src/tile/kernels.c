#include "tile/kernels.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static const ts_kernel_set *supported[5], *chosen;
static pthread_once_t once = PTHREAD_ONCE_INIT;

static void choose(void)
{
    int count = 0;
    supported[count++] = &ts_kernels_baseline;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        supported[count++] = &ts_kernels_avx2;
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl")) {
        supported[count++] = &ts_kernels_avx512;
        if (__builtin_cpu_supports("avx512vnni")) supported[count++] = &ts_kernels_avx512_vnni;
    }
#endif
    chosen = supported[count - 1];
    const char *wanted = getenv("TESSERA_KERNELS");
    for (int i = 0; wanted && i < count; i++)
        if (strcmp(wanted, supported[i]->name) == 0) chosen = supported[i];
}

const ts_kernel_set *const *ts_supported_kernels(void)
{
    pthread_once(&once, choose);
    return supported;
}

const ts_kernel_set *ts_kernels(void)
{
    pthread_once(&once, choose);
    return chosen;
}

const ts_dense_kernels *ts_dense_kernels_for(ts_dtype dtype)
{
    static const ts_dense_kernels *const *_Atomic tables;
    if (!tables) tables = ts_kernels()->dense;
    return tables[dtype];
}
