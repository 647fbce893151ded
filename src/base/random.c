#include "base/random.h"

#include <Random123/philox.h>
#include <math.h>
#include <string.h>

#include "base/each_cpu.h"

enum { BLOCK = 4 };

/* The bits are drawn first, so that their conversion vectorises. With m the top 52 of them, the
 * double 1 + m / 2^52 less 1 - 2^-53 is exactly (m + 1/2) / 2^52. */
FOR_EACH_CPU static void uniform_blocks(ts_random random, int64_t first, int64_t count, double *out)
{
    const philox4x64_key_t key = {{random.seed, (uint64_t)random.stream}};
    for (int64_t i = 0; i < count; i++) {
        const philox4x64_ctr_t counter = {{(uint64_t)(first + i), 0, 0, 0}};
        const philox4x64_ctr_t bits = philox4x64(counter, key);
#pragma GCC unroll 4
        for (int k = 0; k < BLOCK; k++) memcpy(out + BLOCK * i + k, &bits.v[k], sizeof *out);
    }
#pragma omp simd
    for (int64_t i = 0; i < BLOCK * count; i++) {
        union {
            double value;
            uint64_t bits;
        } x = {out[i]};
        x.bits = x.bits >> 12 | 0x3ffULL << 52;
        out[i] = x.value - (1 - 0x1p-53);
    }
}

/* Box and Muller's transform. */
static void normal_blocks(ts_random random, int64_t first, int64_t count, double *out)
{
    uniform_blocks(random, first, count, out);
    for (int64_t i = 0; i < BLOCK * count; i += 2) out[i] = sqrt(-2 * log(out[i]));
    for (int64_t i = 0; i < BLOCK * count; i += 2) {
        const double radius = out[i], angle = 2 * M_PI * out[i + 1];
        out[i] = radius * cos(angle);
        out[i + 1] = radius * sin(angle);
    }
}

static inline void fill(void (*draw)(ts_random, int64_t, int64_t, double *), ts_random random,
                        int64_t first, int64_t count, double *out)
{
    double block[BLOCK];
    for (int64_t i = 0; i < count;) {
        const int64_t whole = (first + i) % BLOCK ? 0 : (count - i) / BLOCK;
        draw(random, (first + i) / BLOCK, whole ? whole : 1, whole ? out + i : block);
        for (int64_t k = (first + i) % BLOCK; !whole && k < BLOCK && i < count; k++)
            out[i++] = block[k];
        i += BLOCK * whole;
    }
}

void ts_random_uniform(ts_random random, int64_t first, int64_t count, double *out)
{
    fill(uniform_blocks, random, first, count, out);
}

void ts_random_normal(ts_random random, int64_t first, int64_t count, double *out)
{
    fill(normal_blocks, random, first, count, out);
}

void ts_random_permutation(ts_random random, int64_t count, int64_t *out)
{
    enum { AT_ONCE = 16 * BLOCK };
    double draws[AT_ONCE];
    for (int64_t i = 0; i < count; i++) {
        if (i % AT_ONCE == 0) ts_random_uniform(random, i, AT_ONCE, draws);
        const int64_t other = (int64_t)(draws[i % AT_ONCE] * (double)(i + 1));
        out[i] = other == i ? i : out[other];
        out[other] = i;
    }
}
