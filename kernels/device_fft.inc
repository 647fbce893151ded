/* Steps of a Fourier transform along the middle axis of an inner by length by outer array. It
 * follows device_element.inc, for a complex type. */
enum { ROOTS, CHIRP, FILTER };

/* With w = exp(sign 2 pi i / n): the roots w^j; the chirp w^(j^2 / 2); or the chirp's conjugate
 * from 1 - n to n - 1, laid round a circle of `count`. */
TS_KERNEL tabulate(TS_GLOBAL element *table, i64 count, i64 n, i64 kind, double sign)
{
    TS_FOR(at, count)
    {
        const u64 j = kind == FILTER && at >= n ? count - at : at;
        const double half_turns = (double)(kind == ROOTS ? 2 * j : j * j % (2 * n)) / n;
        const element value = make(cospi(half_turns), sign * sinpi(half_turns));
        table[at] = j < (u64)n ? conjugate_if(kind == FILTER, value) : make(0, 0);
    }
}

/* A pass of Stockham's algorithm, which joins `radix` transforms of length `done` into one. */
TS_KERNEL join(TS_GLOBAL char *all_to, i64 to_offset, TS_GLOBAL char *all_from, i64 from_offset,
               TS_GLOBAL const element *roots, i64 count, i64 inner, i64 n, i64 done, i64 radix)
{
    const i64 span = done * radix, part = n / radix * inner, spacing = n / span;
    TS_FOR(at, count)
    {
        const i64 k = at / inner % n, place = k % span;
        TS_GLOBAL const element *from =
            TS_AT(element, all_from, from_offset) + at + (k / span * done + k % done - k) * inner;
        element sum = from[0];
        for (i64 q = 1, power = place; q < radix; q++) {
            sum = plus_product(sum, from[q * part], roots[power * spacing]);
            power += place - (power + place >= span ? span : 0);
        }
        TS_AT(element, all_to, to_offset)[at] = sum;
    }
}

/* Multiplies along the axis, while cutting it short or padding it with zeros. */
TS_KERNEL modulate(TS_GLOBAL char *all_to, i64 to_offset, TS_GLOBAL char *all_from, i64 from_offset,
                   TS_GLOBAL const element *factors, i64 count, i64 inner, i64 n, i64 from_n,
                   double scale)
{
    TS_FOR(at, count)
    {
        const i64 j = at / inner % n, source = at + at / inner / n * (from_n - n) * inner;
        element value = make(0, 0);
        if (j < from_n) value = product(TS_AT(element, all_from, from_offset)[source], factors[j]);
        TS_AT(element, all_to, to_offset)[at] = product(make(scale, 0), value);
    }
}
