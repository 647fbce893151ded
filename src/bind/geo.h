/* The arguments and results that the bindings of ts.geo share. A check may push values, which must
 * stay on the stack while its result is in use. */
#ifndef TS_BIND_GEO_H
#define TS_BIND_GEO_H
#include "bind/geo_covariance.h"
#include "geo/method.h"

typedef struct ts_model_object {
    ts_model *model;
    int dimension;
    bool sphere;
    ts_user_functions functions;
} ts_model_object; /* its user value is the covariance's layout */

const ts_model_object *ts_geo_model(lua_State *L, int arg, const char *function, bool with_values);
ts_accuracy ts_geo_accuracy(lua_State *L, int arg, const char *function, const ts_model *model);

/* Replaces the vector at index by one in f64. All must have the length *count, once that is set. */
const double *ts_geo_vector(lua_State *L, int index, int64_t *count, bool finite);

typedef struct ts_geo_places {
    ts_coordinates coordinates;
    ts_column covariates[TS_MOST_TERMS];
    const double *noise; /* may be NULL */
    uint64_t digest;
} ts_geo_places;

void ts_geo_targets(lua_State *L, int arg, const ts_model_object *object, ts_geo_places *out);

/* For ranks to compare. The column may be NULL. */
uint64_t ts_geo_digest(const double *column, int64_t count, uint64_t seed);
void ts_geo_meet(lua_State *L, const char *function, const ts_model *model,
                 const ts_accuracy *accuracy, const void *arguments, size_t bytes);

void ts_geo_push_report(lua_State *L, const ts_report *report, const ts_accuracy *accuracy);

/* A matrix that is not positive definite gives nil, the advice and the row; the rest raise. */
int ts_geo_push_failure(lua_State *L, const char *function, ts_status status, const ts_error *err);
#endif
