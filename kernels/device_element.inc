/* Arithmetic on `element`, which is TS_REAL, or a pair of them if TS_COMPLEX is 1. */
typedef TS_REAL real;
#if TS_COMPLEX
typedef struct {
    real re, im;
} element;
#define REAL_PART(a) (a).re

TS_FUNCTION element make(double re, double im)
{
    const element z = {(real)re, (real)im};
    return z;
}

TS_FUNCTION element conjugate_if(int wanted, element a)
{
    if (wanted) a.im = -a.im;
    return a;
}

TS_FUNCTION element plus_product(element sum, element a, element b)
{
    const element z = {sum.re + a.re * b.re - a.im * b.im, sum.im + a.re * b.im + a.im * b.re};
    return z;
}

/* The divisor is scaled first, so that its square does not overflow. */
TS_FUNCTION element quotient(element a, element b)
{
    const real size = fmax(fabs(b.re), fabs(b.im)), re = b.re / size, im = b.im / size;
    const real norm = re * re + im * im;
    const element z = {(a.re * re + a.im * im) / norm / size,
                       (a.im * re - a.re * im) / norm / size};
    return z;
}
#else
typedef real element;
#define REAL_PART(a) (a)
#define make(re, im) ((real)(re))
#define conjugate_if(wanted, a) (a)
#define plus_product(sum, a, b) ((sum) + (a) * (b))
#define quotient(a, b) ((a) / (b))
#endif
#define product(a, b) plus_product(make(0, 0), a, b)
