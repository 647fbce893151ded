/* The C half of ts.geo. The Lua half checks values and words the errors that name rows; this one
 * checks what memory safety and termination need. */
#include "bind/geo.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

#include "bind/distribution.h"
#include "bind/linalg.h"
#include "bind/placement.h"
#include "comm/comm.h"
#include "geo/fit.h"
#include "geo/score.h"
#include "geo/simulate.h"

static const char MODEL[] = "tessera.model";

static const char *const METHODS[] = {"exact", "tlr", "vecchia", NULL};

const double *ts_geo_vector(lua_State *L, int index, int64_t *count, bool finite)
{
    const ts_array *a = ts_check_contiguous(L, lua_absindex(L, index), TS_F64);
    if (a->rank != 1 || (*count >= 0 && a->shape[0] != *count))
        ts_raise(L, "geo: the columns must be vectors of one length");
    const double *values = ts_array_acquire(a, TS_READ);
    *count = a->shape[0];
    for (int64_t i = 0; finite && i < *count; i++)
        if (!isfinite(values[i])) ts_raise(L, "geo: row %lld is not finite", (long long)i + 1);
    return values;
}

/* Reads the list of {name, values} in a field. The vectors stay on the stack. */
static int check_columns(lua_State *L, int arg, const char *field, int most, int64_t *count,
                         ts_column *columns)
{
    luaL_checkstack(L, 3 * most + LUA_MINSTACK, NULL);
    if (!ts_get_option(L, arg, field)) return 0;
    const int list = lua_gettop(L);
    luaL_checktype(L, list, LUA_TTABLE);
    const lua_Unsigned length = lua_rawlen(L, list);
    if (length > (lua_Unsigned)most) ts_raise(L, "geo: at most %d %s are allowed", most, field);
    for (int i = 0; i < (int)length; i++) {
        lua_rawgeti(L, list, i + 1);
        luaL_checktype(L, -1, LUA_TTABLE);
        lua_rawgeti(L, -1, 1);
        columns[i].name = luaL_checkstring(L, -1);
        lua_rawgeti(L, -2, 2);
        columns[i].values = ts_geo_vector(L, -1, count, true);
    }
    return (int)length;
}

static const double *optional_column(lua_State *L, int arg, const char *field, int64_t *count)
{
    ts_column column = {0};
    check_columns(L, arg, field, 1, count, &column);
    return column.values;
}

static ts_coordinates check_coordinates(lua_State *L, int arg, bool sphere)
{
    ts_column columns[3];
    ts_coordinates c = {.sphere = sphere, .count = -1};
    c.dimension = check_columns(L, arg, "coordinates", 3, &c.count, columns);
    luaL_argcheck(L, sphere ? c.dimension == 2 : c.dimension > 0, arg, "coordinates are needed");
    for (int i = 0; i < c.dimension; i++) c.axis[i] = columns[i].values;
    c.time = optional_column(L, arg, "time", &c.count);
    c.replicate = optional_column(L, arg, "replicate", &c.count);
    c.variable = optional_column(L, arg, "variable", &c.count);
    return c;
}

ts_accuracy ts_geo_accuracy(lua_State *L, int arg, const char *function, const ts_model *model)
{
    ts_accuracy accuracy = {ts_option_precision(L, arg, function), 0.01,
                            ts_option_tile(L, arg, function),
                            .distribution = ts_option_distribution(L, arg, function)};
    if (ts_get_option(L, arg, "tolerance")) accuracy.tolerance = luaL_checknumber(L, -1);
    if (ts_get_option(L, arg, "method"))
        accuracy.method = (ts_method)ts_check_choice(L, -1, function, "option 'method'", METHODS);
    if (ts_get_option(L, arg, "neighbours")) {
        const int64_t neighbours = ts_check_integer(L, -1, function, "option 'neighbours'");
        if (neighbours < 1)
            ts_raise(L, "%s: option 'neighbours' must be at least 1, not %lld", function,
                     (long long)neighbours);
        accuracy.neighbours = (int)ts_min(neighbours, INT32_MAX);
    }
    if (accuracy.method != TS_EXACT && ts_has_low_bands(&accuracy.precision))
        ts_raise(L, "%s: method \"%s\" takes the precision \"auto\" or \"f64\"", function,
                 METHODS[accuracy.method]);
    if (!(accuracy.tolerance > 0))
        ts_raise(L, "%s: option 'tolerance' must be positive, not %g", function,
                 accuracy.tolerance);
    accuracy.restricted = ts_get_option(L, arg, "reml") && lua_toboolean(L, -1);
    const int64_t order = accuracy.tile ? accuracy.tile : ts_default_tile_order(model->n);
    accuracy.placement = ts_option_placement(L, arg, function, ts_divide_up(model->n, order), NULL);
    ts_collect_for_tiles(L);
    return accuracy;
}

static int release_model(lua_State *L)
{
    ts_model_object *object = luaL_checkudata(L, 1, MODEL);
    ts_model_free(object->model);
    object->model = NULL;
    ts_user_functions_release(&object->functions);
    return 0;
}

const ts_model_object *ts_geo_model(lua_State *L, int arg, const char *function, bool with_values)
{
    const ts_model_object *object = luaL_checkudata(L, arg, MODEL);
    luaL_argcheck(L, object->model && (!with_values || object->model->trend.basis), arg,
                  "the model has no data");
    if (!object->model->covariance.functions) return object;
    lua_getiuservalue(L, arg, 1);
    ts_refresh_functions(L, function, &object->model->covariance);
    return object;
}

/* model(function, columns by kind, layout, sphere, constant, coarse_first) -> model[, row, row,
 * agree]. The rows are two at one site; agree is whether each site has one value. */
static int l_model(lua_State *L)
{
    const char *function = luaL_checkstring(L, 1);
    const bool sphere = lua_toboolean(L, 4), constant = lua_toboolean(L, 5);
    const bool coarse_first = lua_toboolean(L, 6);
    ts_column covariates[TS_MOST_TERMS];
    ts_observations from = {check_coordinates(L, 2, sphere), .covariates = covariates,
                            .coarse_first = coarse_first};
    int64_t *count = &from.coordinates.count;
    check_columns(L, 2, "values", 1, count, &from.values);
    from.noise = optional_column(L, 2, "noise", count);
    if (constant)
        from.terms = 1 + check_columns(L, 2, "covariates", TS_MOST_TERMS - 1, count, covariates);
    ts_model_object *object = ts_push_object(L, sizeof *object, 1, MODEL, release_model);
    object->dimension = from.coordinates.dimension;
    object->sphere = sphere;
    const ts_covariance covariance =
        ts_check_covariance(L, 3, &from.coordinates, &object->functions);
    from.covariance = &covariance;
    lua_pushvalue(L, 3);
    lua_setiuservalue(L, -2, 1);
    ts_error err;
    ts_check_status(L, function, ts_model_new(&from, &object->model, &err), &err);
    ts_report_bytes(L, (uint64_t)((256 << 10) + 8 * *count * (10 + from.terms)));
    if (!from.values.values || object->model->repeated[0] < 0) return 1;
    lua_pushinteger(L, object->model->repeated[0] + 1);
    lua_pushinteger(L, object->model->repeated[1] + 1);
    lua_pushboolean(L, object->model->repeats_agree);
    return 4;
}

/* Ranks that differ in the data or in any of these would each hold a part of another matrix. */
void ts_geo_meet(lua_State *L, const char *function, const ts_model *model,
                 const ts_accuracy *accuracy, const void *arguments, size_t bytes)
{
    if (ts_rank_count() == 1) return;
    const ts_distribution *how = &accuracy->distribution;
    const ts_fingerprint *data = &model->fingerprint;
    const uint64_t settings[] = {data->places,
                                 data->values,
                                 data->covariates,
                                 data->sphere,
                                 data->rest,
                                 model->covariance.digest,
                                 accuracy->restricted,
                                 (uint64_t)accuracy->neighbours,
                                 (uint64_t)model->trend.terms,
                                 (uint64_t)accuracy->tile,
                                 accuracy->method,
                                 (uint64_t)model->coarse,
                                 (uint64_t)ts_default_tile_order(model->n),
                                 (uint64_t)how->grid.rows};
    uint64_t digest =
        XXH3_64bits_withSeed(arguments, bytes, XXH3_64bits(settings, sizeof settings));
    digest = XXH3_64bits_withSeed(&accuracy->tolerance, sizeof(double), digest);
    for (int i = 0; i < accuracy->precision.band_count; i++)
        digest = XXH3_64bits_withSeed(&accuracy->precision.bands[i].percent, sizeof(double),
                                      digest + accuracy->precision.bands[i].dtype);
    ts_error err;
    ts_check_status(L, function, ts_meet(function, digest, &err), &err);
}

void ts_geo_push_report(lua_State *L, const ts_report *report, const ts_accuracy *accuracy)
{
    lua_newtable(L);
    ts_set_number(L, "error", report->error);
    ts_set_number(L, "least_error", report->least_error);
    ts_set_number(L, "tolerance", accuracy->tolerance);
    ts_set_integer(L, "factorizations", report->factorizations);
    ts_set_integer(L, "tile", report->tile);
    ts_set_shares(L, &report->shares);
    if (accuracy->method == TS_LOW_RANK && report->shares.entries > 0)
        ts_set_number(L, "stored", report->shares.stored / report->shares.entries);
}

int ts_geo_push_failure(lua_State *L, const char *function, ts_status status, const ts_error *err)
{
    if (status != TS_NOT_POSITIVE_DEFINITE) ts_check_status(L, function, status, err);
    lua_pushnil(L);
    lua_pushstring(L, err->message);
    lua_pushinteger(L, err->index + 1);
    return 3;
}

static int l_loglik(lua_State *L) /* loglik(model, parameters, options) -> report, value */
{
    const ts_model *model = ts_geo_model(L, 1, "loglik", true)->model;
    const ts_parameters parameters = ts_check_parameters(L, 2, &model->covariance, true);
    const ts_accuracy accuracy = ts_geo_accuracy(L, 3, "loglik", model);
    ts_geo_meet(L, "loglik", model, &accuracy, &parameters, sizeof parameters);
    const ts_shape shape = ts_shape_of(&model->covariance, &parameters);
    ts_engine *engine;
    ts_likelihood likelihood = {0};
    ts_error err;
    ts_status status = ts_engine_new(model, &accuracy, &engine, &err);
    if (!status) status = ts_engine_evaluate(engine, &shape, &likelihood, &err);
    const ts_report report = status ? (ts_report){0} : engine->report;
    ts_engine_free(engine);
    if (status) return ts_geo_push_failure(L, "loglik", status, &err);
    ts_geo_push_report(L, &report, &accuracy);
    lua_pushnumber(L, likelihood.value);
    return 2;
}

static void set_list(lua_State *L, const char *field, const double *values, int count)
{
    lua_createtable(L, count, 0);
    for (int i = 0; i < count; i++) {
        lua_pushnumber(L, values[i]);
        lua_rawseti(L, -2, i + 1);
    }
    lua_setfield(L, -2, field);
}

static void push_fit(lua_State *L, const ts_fit *fit, const ts_model *model)
{
    const int terms = model->trend.terms;
    static const char *const standings[] = {"estimated", "fixed", "lower", "upper", "precision"};
    static const char *const outcomes[] = {"converged", "blocked", "stalled"};
    lua_newtable(L);
    for (int i = 0; i < model->covariance.count; i++) {
        lua_newtable(L);
        ts_set_number(L, "value", fit->parameters.of[i]);
        ts_set_number(L, "stderr", fit->errors.of[i]);
        lua_pushstring(L, standings[fit->standing[i]]);
        lua_setfield(L, -2, "standing");
        lua_rawseti(L, -2, i + 1);
    }
    set_list(L, "beta", fit->beta, terms);
    set_list(L, "beta_stderr", fit->beta_errors, terms);
    ts_set_number(L, "loglik", fit->loglik);
    ts_set_integer(L, "evaluations", fit->evaluations);
    ts_set_integer(L, "approximate_evaluations", fit->approximate_evaluations);
    ts_set_integer(L, "replayed", fit->replayed);
    lua_pushstring(L, outcomes[fit->outcome]);
    lua_setfield(L, -2, "outcome");
}

static const char *option_checkpoint(lua_State *L, int arg)
{
    if (!ts_get_option(L, arg, "checkpoint")) return NULL;
    size_t length;
    const char *path = luaL_checklstring(L, -1, &length);
    if (strlen(path) != length) ts_raise(L, "fit: option 'checkpoint' has a zero byte");
    return path;
}

static int l_fit(lua_State *L) /* fit(model, start, lower, upper, options) -> report, result */
{
    const ts_model *model = ts_geo_model(L, 1, "fit", true)->model;
    const ts_constraints constraints = {ts_check_parameters(L, 2, &model->covariance, false),
                                        ts_check_parameters(L, 3, &model->covariance, false),
                                        ts_check_parameters(L, 4, &model->covariance, false)};
    const ts_accuracy accuracy = ts_geo_accuracy(L, 5, "fit", model);
    const char *checkpoint = option_checkpoint(L, 5);
    ts_geo_meet(L, "fit", model, &accuracy, &constraints, sizeof constraints);
    ts_fit fit;
    ts_error err;
    ts_check_status(L, "fit", ts_model_fit(model, &constraints, &accuracy, checkpoint, &fit, &err),
                    &err);
    ts_geo_push_report(L, &fit.report, &accuracy);
    push_fit(L, &fit, model);
    return 2;
}

uint64_t ts_geo_digest(const double *column, int64_t count, uint64_t seed)
{
    if (!column || ts_rank_count() == 1) return seed;
    return XXH3_64bits_withSeed(column, (size_t)count * sizeof *column, seed);
}

void ts_geo_targets(lua_State *L, int arg, const ts_model_object *object, ts_geo_places *out)
{
    ts_coordinates *c = &out->coordinates;
    *c = check_coordinates(L, arg, object->sphere);
    const int given =
        check_columns(L, arg, "covariates", TS_MOST_TERMS - 1, &c->count, out->covariates);
    out->noise = optional_column(L, arg, "noise", &c->count);
    const ts_axes *axes = &object->model->sites.axes;
    luaL_argcheck(L,
                  c->dimension == object->dimension && !c->time == !axes->time &&
                      !c->replicate == !axes->replicate && !c->variable == !axes->variable &&
                      given + 1 >= object->model->trend.terms,
                  arg, "the model's columns are needed");
    const double *const columns[] = {c->axis[0], c->axis[1],   c->axis[2],
                                     c->time,    c->replicate, out->noise};
    out->digest = 0;
    for (size_t i = 0; i < sizeof columns / sizeof *columns; i++)
        out->digest = ts_geo_digest(columns[i], c->count, out->digest);
    for (int i = 0; i < given; i++)
        out->digest = ts_geo_digest(out->covariates[i].values, c->count, out->digest);
}

/* predict(model, parameters, options, columns by kind, with_variances)
 * -> report, means, noises[, variances] */
static int l_predict(lua_State *L)
{
    const bool with_variances = lua_toboolean(L, 5);
    const ts_model_object *object = ts_geo_model(L, 1, "predict", true);
    const ts_parameters parameters = ts_check_parameters(L, 2, &object->model->covariance, true);
    const ts_accuracy accuracy = ts_geo_accuracy(L, 3, "predict", object->model);
    ts_geo_places places;
    ts_geo_targets(L, 4, object, &places);
    ts_targets targets = {places.coordinates, .covariates = places.covariates};
    const int64_t *count = &places.coordinates.count;
    const uint64_t asked[] = {XXH3_64bits(&parameters, sizeof parameters), with_variances,
                              places.digest};
    ts_geo_meet(L, "predict", object->model, &accuracy, asked, sizeof asked);
    targets.means = ts_push_new_array(L, TS_F64, 1, count);
    targets.noises = ts_push_new_array(L, TS_F64, 1, count);
    if (with_variances) targets.variances = ts_push_new_array(L, TS_F64, 1, count);
    ts_report report;
    ts_error err;
    const ts_status status =
        ts_model_predict(object->model, &parameters, &accuracy, &targets, &report, &err);
    if (status) return ts_geo_push_failure(L, "predict", status, &err);
    ts_geo_push_report(L, &report, &accuracy);
    lua_insert(L, -3 - with_variances);
    return 3 + with_variances;
}

static int l_simulate(lua_State *L) /* simulate(model, parameters, options) -> values */
{
    const ts_model *model = ts_geo_model(L, 1, "simulate", false)->model;
    const ts_parameters parameters = ts_check_parameters(L, 2, &model->covariance, true);
    const uint64_t seed = ts_option_seed(L, 3);
    const ts_accuracy accuracy = ts_geo_accuracy(L, 3, "simulate", model);
    const uint64_t asked[] = {XXH3_64bits(&parameters, sizeof parameters), seed};
    ts_geo_meet(L, "simulate", model, &accuracy, asked, sizeof asked);
    double *values = ts_push_new_array(L, TS_F64, 1, &model->n);
    ts_error err;
    const ts_status status = ts_model_simulate(model, &parameters, &accuracy, seed, values, &err);
    return status ? ts_geo_push_failure(L, "simulate", status, &err) : 1;
}

static int l_locations(lua_State *L) /* locations(n, options) -> x, y */
{
    const int64_t n = ts_check_integer(L, 1, "locations", "the number of sites");
    if (n < 0)
        ts_raise(L, "locations: the number of sites must not be negative, but is %lld",
                 (long long)n);
    const uint64_t seed = ts_option_seed(L, 2);
    double *x = ts_push_new_array(L, TS_F64, 1, &n);
    ts_jittered_grid(n, seed, x, ts_push_new_array(L, TS_F64, 1, &n));
    return 2;
}

static int l_score(lua_State *L) /* score(means, variances, noises, truths) */
{
    const double *columns[4];
    int64_t count = -1;
    for (int i = 0; i < 4; i++) columns[i] = ts_geo_vector(L, i + 1, &count, false);
    const ts_scores scores = ts_score(count, columns[0], columns[1], columns[2], columns[3]);
    lua_newtable(L);
    ts_set_number(L, "mae", scores.mae);
    ts_set_number(L, "rmse", scores.rmse);
    ts_set_number(L, "crps", scores.crps);
    ts_set_number(L, "interval", scores.interval);
    ts_set_number(L, "coverage", scores.coverage);
    lua_pushinteger(L, scores.count);
    return 2;
}

int ts_open_geo(lua_State *L)
{
    static const luaL_Reg functions[] = {{"model", l_model},       {"loglik", l_loglik},
                                         {"fit", l_fit},           {"predict", l_predict},
                                         {"simulate", l_simulate}, {"locations", l_locations},
                                         {"score", l_score},       {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
