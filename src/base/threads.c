#include "base/threads.h"

#include <omp.h>

int ts_thread_count(void)
{
    const int count = omp_get_max_threads();
    return count < TS_MAX_THREADS ? count : TS_MAX_THREADS;
}

void ts_set_thread_count(int count)
{
    omp_set_num_threads(count);
}
