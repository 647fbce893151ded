/* The complex arithmetic in which src/parallel/loops.inc writes its operations: C's own on the CPU,
 * and that of device_complex.h on a device. */
#ifdef TS_KERNEL
typedef ts_c128 c128;
#define creal(z) (z).re
#define cimag(z) (z).im
#define cabs(z) hypot((z).re, (z).im)
#define carg(z) atan2((z).im, (z).re)
#define conj(z) make_complex((z).re, -(z).im)
#define csqrt ts_csqrt
#define cexp ts_cexp
#define clog ts_clog
#define cpow ts_cpow
#define csin ts_csin
#define ccos ts_ccos
#define ctan ts_ctan
#define casin ts_casin
#define cacos ts_cacos
#define catan ts_catan
#define csinh ts_csinh
#define ccosh ts_ccosh
#define ctanh ts_ctanh
#define ON_EACH(cpu, device) device
#else
typedef double _Complex c128;
#define ON_EACH(cpu, device) cpu

TS_FUNCTION c128 make_complex(f64 re, f64 im)
{
    return (union {
               f64 parts[2];
               c128 z;
           }){{re, im}}
        .z;
}
#endif

TS_FUNCTION c128 complex_negative(c128 x)
{
    return make_complex(-creal(x), -cimag(x));
}

TS_FUNCTION c128 complex_sum(c128 x, c128 y)
{
    return ON_EACH(x + y, make_complex(x.re + y.re, x.im + y.im));
}

TS_FUNCTION c128 complex_difference(c128 x, c128 y)
{
    return ON_EACH(x - y, make_complex(x.re - y.re, x.im - y.im));
}

TS_FUNCTION c128 complex_product(c128 x, c128 y)
{
    return ON_EACH((x * y), make_complex(x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re));
}

TS_FUNCTION c128 complex_quotient(c128 x, c128 y)
{
    return ON_EACH(x / y, ts_cdiv(x, y));
}

/* cpow goes through logarithms, which would make i^2 inexact. */
TS_FUNCTION c128 complex_power(c128 x, c128 y)
{
    if (cimag(y) != 0 || !(fabs(creal(y)) <= 64) || creal(y) != floor(creal(y))) return cpow(x, y);
    c128 product = make_complex(1, 0);
    for (int bits = (int)fabs(creal(y)); bits; bits >>= 1, x = complex_product(x, x))
        if (bits & 1) product = complex_product(product, x);
    return creal(y) < 0 ? complex_quotient(make_complex(1, 0), product) : product;
}
