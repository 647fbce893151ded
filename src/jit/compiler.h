/* The system's C compiler. */
#ifndef TS_COMPILER_H
#define TS_COMPILER_H
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

typedef struct ts_compiler {
    char path[PATH_MAX];
    uint64_t identity; /* changes when the program is replaced */
} ts_compiler;

/* Looks for TESSERA_CC, else cc, and starts no process. On failure the path is empty. */
ts_status ts_compiler_find(ts_compiler *compiler, ts_error *err);

/* A hash of all else that decides the machine code: the flags, the CPU and the C library. */
uint64_t ts_compiler_target(void);

#define TS_COMPILER_OUTPUT "kernel.so"

/* Compiles C text to TS_COMPILER_OUTPUT in a folder, which also takes the temporary files. */
ts_status ts_compiler_run(const ts_compiler *compiler, const char *source, size_t length,
                          const char *folder, ts_error *err);
#endif
