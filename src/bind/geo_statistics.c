/* The C half of conditional simulation, cross-validation, efficiency and the variogram. */
#include <math.h>
#include <xxhash.h>

#include "bind/geo.h"
#include "bind/linalg.h"
#include "geo/actual_error.h"
#include "geo/conditional.h"
#include "geo/cross_validation.h"
#include "geo/variogram.h"

/* What every call at given parameters begins with: the model, the parameters and the options. */
typedef struct call {
    const char *function;
    const ts_model_object *object;
    ts_parameters parameters;
    ts_accuracy accuracy;
    ts_report report;
    ts_error err;
} call;

static const ts_model *begin(lua_State *L, const char *function, call *c)
{
    *c = (call){function, .object = ts_geo_model(L, 1, function, true)};
    c->parameters = ts_check_parameters(L, 2, &c->object->model->covariance, true);
    c->accuracy = ts_geo_accuracy(L, 3, function, c->object->model);
    return c->object->model;
}

static void meet(lua_State *L, const call *c, const uint64_t *asked, size_t bytes)
{
    const uint64_t digest =
        XXH3_64bits_withSeed(asked, bytes, XXH3_64bits(&c->parameters, sizeof c->parameters));
    ts_geo_meet(L, c->function, c->object->model, &c->accuracy, &digest, sizeof digest);
}

/* Returns the report and then the results, which are at the top of the stack. */
static int finish(lua_State *L, const call *c, ts_status status, int results)
{
    if (status) return ts_geo_push_failure(L, c->function, status, &c->err);
    ts_geo_push_report(L, &c->report, &c->accuracy);
    lua_insert(L, -1 - results);
    return results + 1;
}

/* simulate(model, parameters, options, columns by kind, draws, noisy) -> report, values */
static int l_simulate(lua_State *L)
{
    const int64_t count = luaL_checkinteger(L, 5);
    const bool noisy = lua_toboolean(L, 6);
    call c;
    const ts_model *model = begin(L, "simulate", &c);
    ts_geo_places places;
    ts_geo_targets(L, 4, c.object, &places);
    luaL_argcheck(L, count > 0 && places.coordinates.count > 0, 5, "there is nothing to draw");
    ts_draws draws = {places.coordinates, places.covariates,    noisy,
                      places.noise,       ts_option_seed(L, 3), .count = count};
    const uint64_t asked[] = {places.digest, draws.seed, (uint64_t)count, noisy};
    meet(L, &c, asked, sizeof asked);
    draws.values = ts_push_new_array(L, TS_F64, 2, (int64_t[]){places.coordinates.count, count});
    return finish(L, &c,
                  ts_model_draw(model, &c.parameters, &c.accuracy, &draws, &c.report, &c.err), 1);
}

/* cross_validate(model, parameters, options, folds) -> report, means, noises, variances.
 * If the trend needs one of the folds: report, nil, a row of that fold. */
static int l_cross_validate(lua_State *L)
{
    luaL_checkany(L, 4);
    call c;
    const ts_model *model = begin(L, "cross_validate", &c);
    int64_t n = model->n, needed;
    ts_validation v = {.folds = ts_geo_vector(L, 4, &n, true)};
    for (int64_t i = 0; i < n; i++)
        luaL_argcheck(L, v.folds[i] >= -1 && v.folds[i] < (double)n, 4, "no such fold");
    const uint64_t asked = ts_geo_digest(v.folds, n, 0);
    meet(L, &c, &asked, sizeof asked);
    v.means = ts_push_new_array(L, TS_F64, 1, &n);
    v.noises = ts_push_new_array(L, TS_F64, 1, &n);
    v.variances = ts_push_new_array(L, TS_F64, 1, &n);
    const ts_status status =
        ts_model_cross_validate(model, &c.parameters, &c.accuracy, &v, &c.report, &needed, &c.err);
    if (needed < 0) return finish(L, &c, status, 3);
    lua_pushnil(L);
    lua_pushinteger(L, needed + 1);
    return finish(L, &c, TS_OK, 2);
}

/* actual_errors(model, parameters, options, columns by kind, true model, true parameters)
 * -> report, mean square errors */
static int l_actual_errors(lua_State *L)
{
    luaL_checkany(L, 6);
    call c;
    const ts_model *model = begin(L, "efficiency", &c);
    ts_truth truth = {.model = ts_geo_model(L, 5, "efficiency", true)->model};
    truth.parameters = ts_check_parameters(L, 6, &truth.model->covariance, true);
    ts_geo_places places;
    ts_geo_targets(L, 4, c.object, &places);
    luaL_argcheck(L, places.coordinates.count > 0, 4, "targets are needed");
    const uint64_t asked[] = {places.digest, truth.model->covariance.digest,
                              XXH3_64bits(&truth.parameters, sizeof truth.parameters)};
    meet(L, &c, asked, sizeof asked);
    ts_targets targets = {places.coordinates, .covariates = places.covariates};
    targets.variances = ts_push_new_array(L, TS_F64, 1, &places.coordinates.count);
    const ts_status status = ts_model_actual_errors(model, &c.parameters, &c.accuracy, &truth,
                                                    &targets, &c.report, &c.err);
    return finish(L, &c, status, 1);
}

static int l_hold_neighbours(lua_State *L) /* hold_neighbours(model, parameters) */
{
    luaL_checkany(L, 2);
    ts_model *model = ts_geo_model(L, 1, "interval", true)->model;
    const ts_parameters parameters = ts_check_parameters(L, 2, &model->covariance, true);
    model->metric_shape = ts_shape_of(&model->covariance, &parameters);
    model->has_own_metric = true;
    return 0;
}

static double number_at(lua_State *L, int arg, const char *field)
{
    lua_getfield(L, arg, field);
    const double value = luaL_checknumber(L, -1);
    luaL_argcheck(L, !isnan(value), arg, "a number is missing");
    lua_pop(L, 1);
    return value;
}

static ts_variogram_request check_request(lua_State *L, int arg, const ts_model *model)
{
    luaL_checktype(L, arg, LUA_TTABLE);
    const double bins = number_at(L, arg, "bins");
    if (bins < 1 || bins > TS_MOST_BINS)
        ts_raise(L, "variogram: option 'bins' must be from 1 to %d, not %.0f", TS_MOST_BINS, bins);
    const ts_variogram_request request = {(int64_t)bins,
                                          number_at(L, arg, "cutoff"),
                                          number_at(L, arg, "angle"),
                                          number_at(L, arg, "spread"),
                                          number_at(L, arg, "least_lag"),
                                          number_at(L, arg, "most_lag"),
                                          number_at(L, arg, "variable") != 0,
                                          number_at(L, arg, "pairs")};
    luaL_argcheck(L, request.spread >= 90 || model->sites.axes.space > 1, arg, "no directions");
    return request;
}

/* variogram(model, parameters or nil, request) -> a column of pairs, distance, semivariance and
 * fitted for each bin */
static int l_variogram(lua_State *L)
{
    luaL_checkany(L, 3);
    const ts_model *model = ts_geo_model(L, 1, "variogram", true)->model;
    const bool fitted = !lua_isnil(L, 2);
    struct {
        ts_variogram_request request;
        ts_parameters parameters;
    } asked = {.request = check_request(L, 3, model)};
    if (fitted) asked.parameters = ts_check_parameters(L, 2, &model->covariance, true);
    ts_geo_meet(L, "variogram", model, &(ts_accuracy){0}, &asked, sizeof asked);
    const int64_t shape[] = {sizeof(ts_bin) / sizeof(double), asked.request.bins};
    ts_bin *bins = ts_push_new_array(L, TS_F64, 2, shape);
    ts_error err;
    const ts_status status =
        ts_model_variogram(model, fitted ? &asked.parameters : NULL, &asked.request, bins, &err);
    return status ? ts_geo_push_failure(L, "variogram", status, &err) : 1;
}

int ts_open_geo_statistics(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"simulate", l_simulate},           {"cross_validate", l_cross_validate},
        {"actual_errors", l_actual_errors}, {"hold_neighbours", l_hold_neighbours},
        {"variogram", l_variogram},         {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
