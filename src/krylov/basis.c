/* Dot products with many vectors, and their combinations, four vectors a step. */
#include "krylov/space.h"

enum { FIRST = TS_OWN_SCALARS + 1, BATCH = TS_SCALARS - FIRST };

static int width_for(int left)
{
    return left >= 4 ? 4 : left >= 2 ? 2 : 1;
}

ts_status ts_vector_dots(ts_space *space, int count, const ts_vector basis[], const ts_vector *w,
                         double complex out[], ts_error *err)
{
    for (int done = 0; done < count; done += BATCH) {
        const int batch = count - done < BATCH ? count - done : BATCH;
        ts_step steps[TS_MOST_STEPS];
        int n = 0;
        for (int k = 0, width; k < batch; k += width, n++) {
            width = width_for(batch - k);
            const ts_pass_name pass = width == 4   ? TS_PASS_DOT_4
                                      : width == 2 ? TS_PASS_DOT_2
                                                   : TS_PASS_DOT;
            steps[n] = (ts_step){pass, {w}, .summed = true};
            for (int j = 0; j < width; j++) steps[n].vectors[j + 1] = &basis[done + k + j];
        }
        const ts_pair *scalars = NULL;
        const ts_status status =
            ts_sweep_vectors(space, n, steps, FIRST, err) ?: ts_space_scalars(space, &scalars, err);
        if (status) return status;
        for (int k = 0; k < batch; k++)
            out[done + k] = scalars[FIRST + k].re + scalars[FIRST + k].im * I;
    }
    return TS_OK;
}

ts_status ts_vector_combine(ts_space *space, int count, const ts_vector basis[],
                            const double complex weights[], double complex keep, const ts_vector *w,
                            const ts_step *then, double *square, ts_error *err)
{
    ts_step steps[TS_MOST_STEPS];
    ts_status status = TS_OK;
    int n = 0;
    if (keep == 0) steps[n++] = (ts_step){TS_PASS_FILL, .vectors = {w}};
    if (count == 0) steps[n++] = (ts_step){TS_PASS_SCALE, {w, w}, .factors = {ts_constant(keep)}};
    for (int k = 0, width; !status && k < count; k += width) {
        width = width_for(count - k);
        const ts_pass_name pass = width == 4   ? TS_PASS_ADD_4
                                  : width == 2 ? TS_PASS_ADD_2
                                               : TS_PASS_ADD;
        ts_step *step = &steps[n++];
        *step = (ts_step){pass, {w}, .factors = {ts_constant(k ? 1 : keep)}};
        for (int j = 0; j < width; j++) {
            step->vectors[j + 1] = &basis[k + j];
            step->factors[j + 1] = ts_constant(weights[k + j]);
        }
        if (n < TS_MOST_STEPS - 2) continue;
        status = ts_sweep_vectors(space, n, steps, FIRST, err);
        n = 0;
    }
    if (square) steps[n++] = (ts_step){TS_PASS_DOT, {w, w}, .summed = true};
    if (then) steps[n++] = *then;
    if (!status && n) status = ts_sweep_vectors(space, n, steps, FIRST, err);
    if (status || !square) return status;
    const ts_pair *scalars;
    status = ts_space_scalars(space, &scalars, err);
    *square = scalars[FIRST].re;
    return status;
}
