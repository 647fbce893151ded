/* The functions of C's <complex.h>, which devices lack, with its branch cuts. The inverse functions
 * and the tangents follow Kahan, "Branch cuts for complex elementary functions" (1987). */
TS_FUNCTION ts_c128 ts_complex(double re, double im)
{
    const ts_c128 z = {re, im};
    return z;
}

/* Smith's method, which overflows only where the quotient does, or nearly. */
TS_FUNCTION ts_c128 ts_cdiv(ts_c128 a, ts_c128 b)
{
    if (b.re == 0 && b.im == 0) return ts_complex(a.re / b.re, a.im / b.re);
    if (isinf(b.re) && isinf(b.im)) return ts_complex(0 * a.re, 0 * a.im);
    if (fabs(b.re) < fabs(b.im)) a = ts_complex(a.im, -a.re), b = ts_complex(b.im, -b.re);
    const double ratio = b.im / b.re, scale = b.re + b.im * ratio;
    return ts_complex((a.re + a.im * ratio) / scale, (a.im - a.re * ratio) / scale);
}

TS_FUNCTION ts_c128 ts_cexp(ts_c128 z)
{
    const double size = exp(z.re);
    if (z.im == 0 || z.re == -TS_INFINITY) return ts_complex(size, z.im == 0 ? z.im : 0.0);
    return ts_complex(size * cos(z.im), size * sin(z.im));
}

TS_FUNCTION ts_c128 ts_clog(ts_c128 z)
{
    const double size = hypot(z.re, z.im), a = fmax(fabs(z.re), fabs(z.im));
    const double b = fmin(fabs(z.re), fabs(z.im));
    const double re = size > 0.71 && size < 1.73 ? log1p((a - 1) * (a + 1) + b * b) / 2 : log(size);
    return ts_complex(re, atan2(z.im, z.re));
}

TS_FUNCTION ts_c128 ts_cpow(ts_c128 a, ts_c128 b)
{
    const ts_c128 l = ts_clog(a);
    return ts_cexp(ts_complex(b.re * l.re - b.im * l.im, b.re * l.im + b.im * l.re));
}

TS_FUNCTION ts_c128 ts_csqrt(ts_c128 z)
{
    if (isinf(z.im)) return ts_complex(TS_INFINITY, z.im);
    if (z.re == 0 && z.im == 0) return ts_complex(0, z.im);
    const double scale = fmax(fabs(z.re), fabs(z.im)) > 1 ? 0.5 : 4, squared = scale * scale;
    const double root =
        sqrt((fabs(z.re * squared) + hypot(z.re * squared, z.im * squared)) / 2) / scale;
    const double other = z.im / (2 * root);
    return z.re < 0 ? ts_complex(fabs(other), copysign(root, z.im)) : ts_complex(root, other);
}

TS_FUNCTION ts_c128 ts_csinh(ts_c128 z)
{
    if (z.im == 0) return ts_complex(sinh(z.re), z.im);
    return ts_complex(sinh(z.re) * cos(z.im), cosh(z.re) * sin(z.im));
}

TS_FUNCTION ts_c128 ts_ccosh(ts_c128 z)
{
    if (z.im == 0) return ts_complex(cosh(z.re), z.im * copysign(1.0, z.re));
    return ts_complex(cosh(z.re) * cos(z.im), sinh(z.re) * sin(z.im));
}

TS_FUNCTION ts_c128 ts_ctanh(ts_c128 z)
{
    if (fabs(z.re) > 22)
        return ts_complex(copysign(1.0, z.re), 4 * sin(z.im) * cos(z.im) * exp(-2 * fabs(z.re)));
    const double t = tan(z.im), beta = 1 + t * t, s = sinh(z.re), below = 1 + beta * s * s;
    return ts_complex(beta * sqrt(1 + s * s) * s / below, t / below);
}

TS_FUNCTION ts_c128 ts_csin(ts_c128 z)
{
    const ts_c128 w = ts_csinh(ts_complex(-z.im, z.re));
    return ts_complex(w.im, -w.re);
}

TS_FUNCTION ts_c128 ts_ccos(ts_c128 z)
{
    return ts_ccosh(ts_complex(-z.im, z.re));
}

TS_FUNCTION ts_c128 ts_ctan(ts_c128 z)
{
    const ts_c128 w = ts_ctanh(ts_complex(-z.im, z.re));
    return ts_complex(w.im, -w.re);
}

TS_FUNCTION ts_c128 ts_casin(ts_c128 z)
{
    const ts_c128 a = ts_csqrt(ts_complex(1 - z.re, -z.im)),
                  b = ts_csqrt(ts_complex(1 + z.re, z.im));
    return ts_complex(atan2(z.re, a.re * b.re - a.im * b.im), asinh(a.re * b.im - a.im * b.re));
}

TS_FUNCTION ts_c128 ts_cacos(ts_c128 z)
{
    const ts_c128 a = ts_csqrt(ts_complex(1 - z.re, -z.im)),
                  b = ts_csqrt(ts_complex(1 + z.re, z.im));
    return ts_complex(2 * atan2(a.re, b.re), asinh(b.re * a.im - b.im * a.re));
}

TS_FUNCTION ts_c128 ts_catan(ts_c128 z)
{
    const double x = z.re, y = fabs(z.im);
    const double re = atan2(2 * x, (1 - y) * (1 + y) - x * x) / 2;
    return ts_complex(re, copysign(log1p(4 * y / ((1 - y) * (1 - y) + x * x)) / 4, z.im));
}
