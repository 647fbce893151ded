#define TS_LOOP_SET ts_loops_baseline
#include "parallel/loops.inc"
