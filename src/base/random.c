#include "base/random.h"

#include <Random123/philox.h>
#include <math.h>

enum { BLOCK = 4 };

static void uniform_block(ts_random random, int64_t block, double out[BLOCK])
{
    const philox4x64_ctr_t counter = {{(uint64_t)block, 0, 0, 0}};
    const philox4x64_key_t key = {{random.seed, (uint64_t)random.stream}};
    const philox4x64_ctr_t bits = philox4x64(counter, key);
    for (int i = 0; i < BLOCK; i++) out[i] = ((double)(int64_t)(bits.v[i] >> 12) + 0.5) * 0x1p-52;
}

/* Box and Muller's transform. */
static void normal_block(ts_random random, int64_t block, double out[BLOCK])
{
    uniform_block(random, block, out);
    for (int i = 0; i < BLOCK; i += 2) {
        const double radius = sqrt(-2 * log(out[i])), angle = 2 * M_PI * out[i + 1];
        out[i] = radius * cos(angle);
        out[i + 1] = radius * sin(angle);
    }
}

static inline void fill(void (*draw)(ts_random, int64_t, double[BLOCK]), ts_random random,
                        int64_t first, int64_t count, double *out)
{
    double block[BLOCK];
    for (int64_t i = 0; i < count;) {
        draw(random, (first + i) / BLOCK, block);
        for (int64_t k = (first + i) % BLOCK; k < BLOCK && i < count; k++) out[i++] = block[k];
    }
}

void ts_random_uniform(ts_random random, int64_t first, int64_t count, double *out)
{
    fill(uniform_block, random, first, count, out);
}

void ts_random_normal(ts_random random, int64_t first, int64_t count, double *out)
{
    fill(normal_block, random, first, count, out);
}

void ts_random_permutation(ts_random random, int64_t count, int64_t *out)
{
    double block[BLOCK];
    for (int64_t i = 0; i < count; i++) {
        if (i % BLOCK == 0) uniform_block(random, i / BLOCK, block);
        const int64_t other = (int64_t)(block[i % BLOCK] * (double)(i + 1));
        out[i] = other == i ? i : out[other];
        out[other] = i;
    }
}
