/* The uniform values of src/base/random.c, whose generator is Philox 4x64 with ten rounds. */
TS_FUNCTION void philox(u64 *x, u64 key, u64 other_key)
{
    const u64 first = 0xd2e7470ee14c6c93, second = 0xca5a826395121157;
    TS_UNROLL for (i32 turn = 0; turn < 10; turn++)
    {
        const u64 x0 = x[0], x2 = x[2];
        x[0] = ts_mul_hi64(second, x2) ^ x[1] ^ key;
        x[1] = second * x2;
        x[2] = ts_mul_hi64(first, x0) ^ x[3] ^ other_key;
        x[3] = first * x0;
        key += 0x9e3779b97f4a7c15;
        other_key += 0xbb67ae8584caa73b;
    }
}

/* A thread draws one block of four. */
TS_KERNEL_UP_TO(TS_THREADS) pass(PARAMETERS(ts_draw draw))
{
    const i64 block = draw.first / 4 + TS_GLOBAL_ID(0);
    u64 bits[4] = {(u64)block, 0, 0, 0};
    philox(bits, draw.seed, draw.stream);
    TS_UNROLL for (i32 k = 0; k < 4; k++)
    {
        const i64 i = 4 * block + k - draw.first;
        const f64 x = ((f64)(i64)(bits[k] >> 12) + 0.5) / 4503599627370496.0;
        if (i >= 0 && i < COUNT) PUT(i, x < draw.top ? x : draw.top);
    }
}
