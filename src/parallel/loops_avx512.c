#include "parallel/operations.h"

#ifdef __x86_64__
#define TS_LOOP_SET ts_loops_avx512
#include "parallel/loops.inc"
#endif
