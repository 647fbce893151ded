#include "geo/small_eigen.h"

#include <math.h>
#include <stdint.h>

enum { JACOBI_SWEEPS = 12 }; /* convergence is quadratic: six reach rounding at these orders */

/* (x, y) <- (c x - s y, s x + c y) */
static void rotate(int n, double *x, double *y, int64_t step, double c, double s)
{
    for (int i = 0; i < n; i++, x += step, y += step) {
        const double old = *x;
        *x = c * old - s * *y;
        *y = s * old + c * *y;
    }
}

static void sort_eigenpairs(int n, double *vectors, int leading, double *values)
{
    for (int i = 0; i < n; i++)
        for (int j = i + 1; j < n; j++) {
            if (values[i] <= values[j]) continue;
            const double larger = values[i];
            values[i] = values[j];
            values[j] = larger;
            rotate(n, vectors + i * leading, vectors + j * leading, 1, 0, 1);
        }
}

/* Jacobi's method: each rotation zeroes the entry (p, q). */
void ts_small_eigen(int n, double *a, int leading, double *values)
{
    double m[TS_SMALL_ORDER][TS_SMALL_ORDER];
    for (int j = 0; j < n; j++)
        for (int i = j; i < n; i++) {
            m[i][j] = m[j][i] = a[i + j * leading];
            a[i + j * leading] = a[j + i * leading] = i == j;
        }
    for (int sweep = 0; sweep < JACOBI_SWEEPS; sweep++)
        for (int p = 0; p < n; p++)
            for (int q = p + 1; q < n; q++) {
                if (m[p][q] == 0) continue;
                const double angle = atan(2 * m[p][q] / (m[q][q] - m[p][p])) / 2;
                const double c = cos(angle), s = sin(angle);
                rotate(n, m[p], m[q], 1, c, s);
                for (int i = 0; i < n; i++) rotate(1, &m[i][p], &m[i][q], 1, c, s);
                rotate(n, a + p * leading, a + q * leading, 1, c, s);
                m[p][q] = m[q][p] = 0;
            }
    for (int i = 0; i < n; i++) values[i] = m[i][i];
    sort_eigenpairs(n, a, leading, values);
}
