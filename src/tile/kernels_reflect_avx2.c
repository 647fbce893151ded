#include "kernels/reflect_set.h"

#ifdef __x86_64__
#define TS_REFLECT_SET ts_reflect_avx2
#include "kernels/reflect_set.inc"
#endif
