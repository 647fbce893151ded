#ifndef TS_MEMORY_H
#define TS_MEMORY_H
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum { TS_ALIGNMENT = 64 };

/* Bytes that the process can still take: the least that the machine, its control groups and its
 * address-space limit allow. */
double ts_memory_available(void);

/* For one of several ranks on a node. They run the same script, and so ask at the same moment:
 * each may count on its part alone of what is free. */
void ts_share_memory(int ranks);

/* Bytes left under `ulimit -v` and `ulimit -d`; infinite without them. */
double ts_address_space_left(void);

typedef struct ts_size_text {
    char text[32];
} ts_size_text;

ts_size_text ts_describe_size(double bytes); /* "3.2 GiB" */

/* Refuses a need beyond ts_memory_available, as "<what> needs 3.2 GiB of memory, but ...". */
ts_status ts_memory_require(double bytes, const char *what, ts_error *err);

/* Aligned room for count elements, not initialised; release it with free(). Returns NULL, with a
 * message for TS_NO_MEMORY, where the room overflows or is not available. */
void *ts_allocate(int64_t count, size_t size, const char *what, ts_error *err);
void *ts_allocate_zeroed(int64_t count, size_t size, const char *what, ts_error *err);
#endif
