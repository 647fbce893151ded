/* The fused vector passes, for one element on a device or a register of them on the CPU. Whatever
 * the vectors hold, the arithmetic is f64. The includer defines `real`, `number`, `cursor`, get,
 * put, get_wide, put_wide, ONE_IF_ZERO and IS_COMPLEX. Below, v0 to v4 are a step's vectors, c0 to
 * c4 its factors, and (a, b) is the sum of conj(a) b. */

TS_BODY number plus_product(const cursor *at, number sum, number a, number b)
{
    sum.re += a.re * b.re;
    if (!IS_COMPLEX(at)) return sum;
    sum.re -= a.im * b.im;
    sum.im += a.re * b.im + a.im * b.re;
    return sum;
}

TS_BODY number product(const cursor *at, number a, number b)
{
    number z = {a.re * b.re, a.im};
    if (!IS_COMPLEX(at)) return z;
    z.re -= a.im * b.im;
    z.im = a.re * b.im + a.im * b.re;
    return z;
}

TS_BODY void gather(const cursor *at, number *sum, number a, number b)
{
    a.im = -a.im;
    *sum = plus_product(at, *sum, a, b);
}

/* c0 v0 + c1 v1 */
TS_BODY number first_two(const cursor *at, const number *c)
{
    return plus_product(at, product(at, c[0], get(at, 0)), c[1], get(at, 1));
}

#define PASS(name)                                                                                 \
    TS_BODY void pass_##name(const cursor *at, const number *c, TS_UNUSED number *sums)
#define PASS_WITHOUT_FACTORS(name)                                                                 \
    TS_BODY void pass_##name(const cursor *at, TS_UNUSED const number *c, TS_UNUSED number *sums)

/* v0 = c0 */
PASS(fill)
{
    put(at, 0, c[0]);
}

/* v0 = c0 v1 */
PASS(scale)
{
    put(at, 0, product(at, c[0], get(at, 1)));
}

/* v0 = v1 v2 */
PASS_WITHOUT_FACTORS(times)
{
    put(at, 0, product(at, get(at, 1), get(at, 2)));
}

/* v0 = 1 / v0, or 1 where v0 is 0 */
PASS_WITHOUT_FACTORS(invert)
{
    number v = get(at, 0);
    const real square = v.re * v.re + v.im * v.im;
    if (IS_COMPLEX(at)) {
        const real gap = ONE_IF_ZERO(square);
        v.re = (v.re + gap) / (square + gap);
        v.im = -v.im / (square + gap);
    } else {
        v.re = 1.0 / (v.re + ONE_IF_ZERO(v.re));
    }
    put(at, 0, v);
}

/* v0 = c0 v0 + c1 v1; sums (v0, v0) */
PASS(add)
{
    const number v = first_two(at, c);
    put(at, 0, v);
    gather(at, sums, v, v);
}

/* The same; also sums (v0, v2 v0) */
PASS(add_weighted)
{
    const number v = first_two(at, c), weighted = product(at, get(at, 2), v);
    put(at, 0, v);
    gather(at, sums, v, v);
    gather(at, sums + 1, v, weighted);
}

/* v0 = c0 v0 + c1 v1 + c2 v2 */
PASS(add_2)
{
    put(at, 0, plus_product(at, first_two(at, c), c[2], get(at, 2)));
}

/* v0 = c0 v0 + v3 (v1 + c2 v2) */
PASS(add_2_weighted)
{
    const number sum = plus_product(at, get(at, 1), c[2], get(at, 2));
    put(at, 0, plus_product(at, product(at, c[0], get(at, 0)), get(at, 3), sum));
}

/* v0 = c0 v0 + ... + c4 v4 */
PASS(add_4)
{
    const number v = plus_product(at, first_two(at, c), c[2], get(at, 2));
    put(at, 0, plus_product(at, plus_product(at, v, c[3], get(at, 3)), c[4], get(at, 4)));
}

/* These sum (v1, v0), (v2, v0) and so on. */
PASS_WITHOUT_FACTORS(dot_1)
{
    gather(at, sums, get(at, 1), get(at, 0));
}

PASS(dot_2)
{
    pass_dot_1(at, c, sums);
    gather(at, sums + 1, get(at, 2), get(at, 0));
}

PASS(dot_4)
{
    pass_dot_2(at, c, sums);
    gather(at, sums + 2, get(at, 3), get(at, 0));
    gather(at, sums + 3, get(at, 4), get(at, 0));
}

TS_BODY void turn(const cursor *at, const number *c, number z)
{
    const number p = get(at, 1);
    put(at, 0, plus_product(at, get(at, 0), c[0], p));
    put(at, 1, plus_product(at, z, c[1], p));
}

/* v0 += c0 v1, then v1 = v2 + c1 v1 */
PASS(advance)
{
    turn(at, c, get(at, 2));
}

/* The same with v2 v3 for v2 */
PASS(advance_weighted)
{
    turn(at, c, product(at, get(at, 2), get(at, 3)));
}

/* v0 = c0 v1, where v1 is f64 or c128 */
PASS(narrow)
{
    put(at, 0, product(at, c[0], get_wide(at, 1)));
}

/* v1 = v2 + c0 v0, then v0 = c1, where v1 and v2 are f64 or c128 */
PASS(correct)
{
    put_wide(at, 1, plus_product(at, get_wide(at, 2), c[0], get(at, 0)));
    put(at, 0, c[1]);
}
