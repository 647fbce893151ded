/* What users' functions need at run time, once lua/tessera/kernel/inline.lua has put them in a text
 * of ours: the values that they capture, and the words for their faults. */
#ifndef TS_INLINE_H
#define TS_INLINE_H
#include <stdbool.h>

#include "base/error.h"

typedef struct ts_site {
    const char *format; /* each %s stands for a detail */
    bool is_float;      /* the first detail holds a double's bits */
} ts_site;

/* The bytes that a captured array spans, around the address in its slot. */
typedef struct ts_captured_array {
    int64_t slot, before, bytes;
} ts_captured_array;

typedef struct ts_inline {
    const void *slots;
    const ts_site *sites;
    int64_t slot_count, site_count;
    const ts_captured_array *arrays;
    int64_t array_count;
} ts_inline;

/* For the three numbers that a function left when it returned 1. */
ts_status ts_inline_fault(const ts_inline *functions, const int64_t fault[3], ts_error *err);
#endif
