/* Compiles a small function for each level of x86, of which the loader chooses one. */
#ifndef TS_EACH_CPU_H
#define TS_EACH_CPU_H

/* That choice would come before ThreadSanitizer has started. */
#if defined(__x86_64__) && !defined(__clang__) && __GNUC__ >= 12 && !defined(__SANITIZE_THREAD__)
#define FOR_EACH_CPU __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define FOR_EACH_CPU
#endif

typedef enum ts_cpu { TS_BASELINE, TS_AVX2, TS_AVX512 } ts_cpu;

/* For code that is written for each: this CPU's, or a lesser one that TESSERA_KERNELS names. */
ts_cpu ts_cpu_level(void);
#endif
