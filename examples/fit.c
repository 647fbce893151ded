/* Fits a field to noisy samples of a smooth surface, and predicts it at a new place.
 *   cc fit.c $(pkg-config --cflags --libs tessera) -lm -o fit && ./fit */
#include <math.h>
#include <stdio.h>
#include <tessera.h>

enum { SIDE = 20, COUNT = SIDE * SIDE };

static double surface(double x, double y)
{
    return sin(6 * x) * cos(4 * y);
}

int main(void)
{
    double x[COUNT], y[COUNT], values[COUNT];
    for (int i = 0; i < COUNT; i++) {
        const int row = i / SIDE, column = i % SIDE;
        x[i] = (column + 0.5) / SIDE;
        y[i] = (row + 0.5) / SIDE;
        values[i] = surface(x[i], y[i]) + 0.05 * sin(i * i);
    }
    const tessera_sites sites = {.count = COUNT, .dimension = 2, .coordinates = {x, y}};
    const double east = 0.3, north = 0.1;
    const tessera_sites target = {.count = 1, .dimension = 2, .coordinates = {&east, &north}};

    tessera_model *model;
    tessera_fit fit;
    tessera_error err;
    double mean, variance;
    const int failed =
        tessera_model_new(&sites, values, NULL, &model, &err) ||
        tessera_model_fit(model, NULL, &fit, &err) ||
        tessera_model_predict(model, &fit.estimates, &target, NULL, &mean, &variance, &err);
    tessera_model_free(model);
    if (failed || !fit.converged) {
        fprintf(stderr, "%s\n", failed ? err.message : fit.reason);
        return 1;
    }
    printf("range %.3f, log-likelihood %.2f\n", fit.estimates.range, fit.loglik.value);
    printf("predicted %.3f +- %.3f, truth %.3f\n", mean, sqrt(variance), surface(east, north));
    return 0;
}
