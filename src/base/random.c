#include "base/random.h"

#include <Random123/philox.h>
#include <math.h>
#include <string.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "base/each_cpu.h"

enum { BLOCK = 4 };

#ifdef __x86_64__
#define WIDE __attribute__((target("avx512f")))
enum { LANES = 8 };

/* The high words of 128-bit products, from four of 32-bit halves. */
WIDE static inline __m512i multiply_wide(uint64_t factor, __m512i x, __m512i *low)
{
    const __m512i a = _mm512_set1_epi64((int64_t)factor), b = _mm512_srli_epi64(a, 32);
    const __m512i y = _mm512_srli_epi64(x, 32), half = _mm512_set1_epi64(UINT32_MAX);
    const __m512i least = _mm512_mul_epu32(a, x);
    const __m512i first = _mm512_add_epi64(_mm512_mul_epu32(a, y), _mm512_srli_epi64(least, 32));
    const __m512i second = _mm512_add_epi64(_mm512_mul_epu32(b, x), first & half);
    *low = _mm512_slli_epi64(second, 32) | (least & half);
    return _mm512_add_epi64(_mm512_add_epi64(_mm512_mul_epu32(b, y), _mm512_srli_epi64(first, 32)),
                            _mm512_srli_epi64(second, 32));
}

/* philox4x64 of 2 LANES counters. One vector of them would wait for its own products. */
WIDE static void philox_wide(philox4x64_key_t key, int64_t first, double *out)
{
    const __m512i lanes = {0, 1, 2, 3, 4, 5, 6, 7};
    __m512i words[2][BLOCK] = {{lanes + first}, {lanes + first + LANES}};
#pragma GCC unroll 10
    for (int round = 0; round < 10; round++, key = _philox4x64bumpkey(key))
#pragma GCC unroll 2
        for (int set = 0; set < 2; set++) {
            __m512i *x = words[set];
            const __m512i keyed[] = {x[1] ^ (long long)key.v[0], x[3] ^ (long long)key.v[1]},
                          x0 = x[0];
            x[0] = multiply_wide(PHILOX_M4x64_1, x[2], &x[1]) ^ keyed[0];
            x[2] = multiply_wide(PHILOX_M4x64_0, x0, &x[3]) ^ keyed[1];
        }
    for (int set = 0; set < 2; set++) {
        long long bits[BLOCK][LANES], blocks[LANES][BLOCK];
        memcpy(bits, words[set], sizeof bits);
#pragma omp simd
        for (int i = 0; i < LANES; i++)
            blocks[i][0] = bits[0][i], blocks[i][1] = bits[1][i], blocks[i][2] = bits[2][i],
            blocks[i][3] = bits[3][i];
        memcpy(out + set * LANES * BLOCK, blocks, sizeof blocks);
    }
}
#endif

/* The bits are drawn first, so that their conversion vectorises. With m the top 52 of them, the
 * double 1 + m / 2^52 less 1 - 2^-53 is exactly (m + 1/2) / 2^52. */
FOR_EACH_CPU static void uniform_blocks(ts_random random, int64_t first, int64_t count, double *out)
{
    const philox4x64_key_t key = {{random.seed, (uint64_t)random.stream}};
    int64_t i = 0;
#ifdef __x86_64__
    for (; i + 2 * LANES <= count && ts_cpu_level() == TS_AVX512; i += 2 * LANES)
        philox_wide(key, first + i, out + BLOCK * i);
#endif
    for (; i < count; i++) {
        const philox4x64_ctr_t counter = {{(uint64_t)(first + i), 0, 0, 0}};
        const philox4x64_ctr_t bits = philox4x64(counter, key);
#pragma GCC unroll 4
        for (int k = 0; k < BLOCK; k++) memcpy(out + BLOCK * i + k, &bits.v[k], sizeof *out);
    }
#pragma omp simd
    for (int64_t k = 0; k < BLOCK * count; k++) {
        union {
            double value;
            uint64_t bits;
        } x = {out[k]};
        x.bits = x.bits >> 12 | 0x3ffULL << 52;
        out[k] = x.value - (1 - 0x1p-53);
    }
}

enum { MOST_PAIRS = 512, SECTORS = 64 };

/* Box and Muller's transform. libm's sine branches on its angle, and takes half the time if the
 * angles come sector by sector. */
static void transform_pairs(int count, double (*pairs)[2])
{
    uint16_t starts[SECTORS + 1] = {0}, order[MOST_PAIRS];
    double cosines[MOST_PAIRS], sines[MOST_PAIRS];
    for (int i = 0; i < count; i++) {
        pairs[i][0] = log(pairs[i][0]);
        starts[1 + (int)(SECTORS * pairs[i][1])]++;
    }
    for (int sector = 1; sector < SECTORS; sector++) starts[sector] += starts[sector - 1];
    for (int i = 0; i < count; i++) order[starts[(int)(SECTORS * pairs[i][1])]++] = (uint16_t)i;
    for (int i = 0; i < count; i++) {
        const double angle = 2 * M_PI * pairs[order[i]][1];
        cosines[order[i]] = cos(angle), sines[order[i]] = sin(angle);
    }
    for (int i = 0; i < count; i++) {
        const double radius = sqrt(-2 * pairs[i][0]);
        pairs[i][0] = radius * cosines[i], pairs[i][1] = radius * sines[i];
    }
}

static void normal_blocks(ts_random random, int64_t first, int64_t count, double *out)
{
    uniform_blocks(random, first, count, out);
    for (int64_t done = 0, pairs = count * BLOCK / 2; done < pairs; done += MOST_PAIRS)
        transform_pairs(pairs - done < MOST_PAIRS ? (int)(pairs - done) : MOST_PAIRS,
                        (double(*)[2])out + done);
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
