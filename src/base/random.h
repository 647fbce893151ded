/* Counter-based random numbers: value i depends on the seed, the stream and i alone. */
#ifndef TS_RANDOM_H
#define TS_RANDOM_H
#include <stdint.h>

/* Each use has a stream of its own, so that one seed gives unrelated values in each. Users'
 * results depend on these numbers: add new ones at the end. */
typedef enum ts_random_stream {
    TS_STREAM_RAND,
    TS_STREAM_RANDN,
    TS_STREAM_SPLIT,
    TS_STREAM_LOCATIONS,
    TS_STREAM_SIMULATE,
    TS_STREAM_PROBES,
    TS_STREAM_ORDERING,
    TS_STREAM_CONDITIONAL
} ts_random_stream;

typedef struct ts_random {
    uint64_t seed;
    ts_random_stream stream;
} ts_random;

/* Write values first .. first + count - 1 of the stream. Uniform values lie strictly inside
 * (0, 1). */
void ts_random_uniform(ts_random random, int64_t first, int64_t count, double *out);
void ts_random_normal(ts_random random, int64_t first, int64_t count, double *out);

/* A random order of 0 .. count - 1. */
void ts_random_permutation(ts_random random, int64_t count, int64_t *out);
#endif
