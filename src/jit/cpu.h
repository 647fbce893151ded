#ifndef TS_CPU_H
#define TS_CPU_H
#include <stdint.h>

/* A hash of the CPU's model and of the instructions that this process may use. */
uint64_t ts_cpu_identity(void);
#endif
