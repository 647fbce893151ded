/* f16 and bf16, stored as uint16_t. Narrowing rounds to the nearest, ties to even. */
#ifndef TS_HALF_H
#define TS_HALF_H
#include <stdint.h>

typedef union ts_float_bits {
    float value;
    uint32_t bits;
} ts_float_bits;

/* Narrowing this again rounds as if the double had been narrowed at once. */
static inline float ts_round_to_odd(double value)
{
    ts_float_bits near = {.value = (float)value};
    if (__builtin_fabs((double)near.value) > __builtin_fabs(value)) near.bits--;
    if ((double)near.value != value) near.bits |= 1;
    return near.value;
}

static inline float ts_bf16_to_float(uint16_t half)
{
    return (ts_float_bits){.bits = (uint32_t)half << 16}.value;
}

static inline uint16_t ts_float_to_bf16(float value)
{
    const uint32_t bits = (ts_float_bits){.value = value}.bits;
    const uint32_t rounded = bits + 0x7fff + (bits >> 16 & 1);
    return (uint16_t)(((bits & 0x7fffffff) > 0x7f800000 ? bits | 0x400000 : rounded) >> 16);
}

static inline float ts_f16_to_float(uint16_t half)
{
    const uint32_t magnitude = half & 0x7fffU;
    ts_float_bits wide = {.bits = (magnitude << 13) + (112U << 23)};
    if (magnitude >= 0x7c00) wide.bits |= 0x7f800000;
    if (magnitude < 0x400) wide.value = (float)magnitude * 0x1p-24F;
    wide.bits |= (uint32_t)(half & 0x8000U) << 16;
    return wide.value;
}

static inline uint16_t ts_float_to_f16(float value)
{
    const uint32_t bits = (ts_float_bits){.value = value}.bits;
    const ts_float_bits magnitude = {.bits = bits & 0x7fffffff};
    uint32_t half = (magnitude.bits - (112U << 23) + 0xfff + (magnitude.bits >> 13 & 1)) >> 13;
    /* Floats beside 1/2 are 2^-24 apart, as subnormal halves are, so the sum does the rounding. */
    if (magnitude.value < 0x1p-14F)
        half = (ts_float_bits){.value = magnitude.value + 0.5F}.bits - 0x3f000000;
    if (magnitude.value >= 65520) half = 0x7c00;
    if (magnitude.bits > 0x7f800000) half = 0x7e00;
    return (uint16_t)(half | (bits >> 16 & 0x8000));
}
#endif
