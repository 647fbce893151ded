/* include/tessera.h. Each model is a ts.geo model in a Lua state of its own, so that C and Lua
 * share one set of checks, defaults and messages. */
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/threads.h"
#include "bind/array.h"
#include "bind/bind.h"
#include "bind/modules.h"
#include "bind/objects.h"
#include "geo/trend.h"
#include "tessera.h"

_Static_assert((int)TESSERA_MOST_TERMS == (int)TS_MOST_TERMS, "a fit holds every coefficient");

static const char MODEL[] = "tessera.c_model";
static const char *const AXES[] = {"x", "y", "z"};

struct tessera_model {
    lua_State *L;
    int dimension, covariate_count;
};

/* The arguments of a public function, on their way through lua_pcall. */
typedef struct call {
    const char *function;
    void (*run)(lua_State *L, const struct call *c);
    const tessera_sites *sites;
    const double *values;
    const tessera_model_options *model_options;
    const tessera_fit_options *fit_options;
    const tessera_parameters *parameters;
    const tessera_accuracy *accuracy;
    tessera_likelihood *likelihood;
    tessera_fit *fit;
    double *means, *variances;
} call;

static int fail(tessera_error *err, const char *message)
{
    if (err) snprintf(err->message, sizeof err->message, "%s", message);
    return -1;
}

static int run_call(lua_State *L)
{
    const call *c = lua_touserdata(L, 1);
    c->run(L, c);
    return 0;
}

static int protect(const tessera_model *model, const call *c, tessera_error *err)
{
    lua_State *L = model->L;
    lua_pushcfunction(L, run_call);
    lua_pushlightuserdata(L, (void *)c);
    const int status = lua_pcall(L, 1, 0, 0) == LUA_OK ? 0 : fail(err, lua_tostring(L, -1));
    lua_settop(L, 0);
    lua_gc(L, LUA_GCCOLLECT); /* frees the copies of the caller's arrays */
    return status;
}

static void set_column(lua_State *L, const call *c, const char *name, const double *values)
{
    const int64_t count = c->sites->count;
    if (!values && count) ts_raise(L, "%s: the array for '%s' is NULL", c->function, name);
    double *copy = ts_push_new_array(L, TS_F64, 1, &count);
    if (values) memcpy(copy, values, (size_t)count * sizeof *copy);
    lua_setfield(L, -2, name);
}

typedef struct column_name {
    char text[24];
} column_name;

static column_name covariate_name(int index)
{
    column_name name;
    snprintf(name.text, sizeof name.text, "covariate%d", index + 1);
    return name;
}

static void push_sites(lua_State *L, const call *c)
{
    const tessera_sites *sites = c->sites;
    if (sites->count < 0) ts_raise(L, "%s: the count of sites is negative", c->function);
    if (sites->dimension < 1 || sites->dimension > 3)
        ts_raise(L, "%s: the dimension must be 1, 2 or 3, not %d", c->function, sites->dimension);
    if (sites->covariate_count < 0 || sites->covariate_count >= TS_MOST_TERMS)
        ts_raise(L, "%s: there may be 0 to %d covariates, not %d", c->function, TS_MOST_TERMS - 1,
                 sites->covariate_count);
    lua_newtable(L);
    for (int i = 0; i < sites->dimension; i++) set_column(L, c, AXES[i], sites->coordinates[i]);
    for (int i = 0; i < sites->covariate_count; i++)
        set_column(L, c, covariate_name(i).text, sites->covariates ? sites->covariates[i] : NULL);
}

static void push_parameters(lua_State *L, const tessera_parameters *p)
{
    lua_newtable(L);
    if (!isnan(p->variance)) ts_set_number(L, "variance", p->variance);
    if (!isnan(p->range)) ts_set_number(L, "range", p->range);
    if (!isnan(p->smoothness) && p->smoothness != 0) ts_set_number(L, "smoothness", p->smoothness);
    if (!isnan(p->nugget)) ts_set_number(L, "nugget", p->nugget);
}

static void set_parameters(lua_State *L, const char *field, const tessera_parameters *p)
{
    if (!p) return;
    push_parameters(L, p);
    lua_setfield(L, -2, field);
}

static void push_accuracy(lua_State *L, const tessera_accuracy *accuracy)
{
    lua_newtable(L);
    if (!accuracy) return;
    ts_set_text(L, "precision", accuracy->precision);
    if (accuracy->tolerance != 0) ts_set_number(L, "tolerance", accuracy->tolerance);
}

/* Pushes the model, its method, and the model again as the first argument. */
static void push_method(lua_State *L, const call *c)
{
    lua_getfield(L, LUA_REGISTRYINDEX, MODEL);
    lua_getfield(L, -1, c->function);
    lua_pushvalue(L, -2);
}

/* These read a field of the table on top of the stack. An absent number is NaN. */
static double get_number(lua_State *L, const char *field)
{
    return ts_number_field(L, -1, field, NAN);
}

static tessera_parameters get_parameters(lua_State *L, const char *field)
{
    lua_getfield(L, -1, field);
    const tessera_parameters p = {get_number(L, "variance"), get_number(L, "range"),
                                  get_number(L, "smoothness"), get_number(L, "nugget")};
    lua_pop(L, 1);
    return p;
}

static double get_error(lua_State *L, const char *report)
{
    lua_getfield(L, -1, report);
    const double error = get_number(L, "error");
    lua_pop(L, 1);
    return error;
}

static int get_list(lua_State *L, const char *field, double *out)
{
    lua_getfield(L, -1, field);
    const int count = (int)lua_rawlen(L, -1);
    for (int i = 0; i < count; i++) {
        lua_rawgeti(L, -1, i + 1);
        out[i] = lua_tonumber(L, -1);
        lua_pop(L, 1);
    }
    lua_pop(L, 1);
    return count;
}

static void get_column(lua_State *L, const char *field, double *out)
{
    lua_getfield(L, -1, field);
    const ts_array *column = ts_check_contiguous(L, lua_gettop(L), TS_F64);
    if (column->shape[0])
        memcpy(out, ts_array_acquire(column, TS_READ), (size_t)column->shape[0] * sizeof *out);
    lua_pop(L, 1);
}

static void set_trend(lua_State *L, const call *c)
{
    if (!c->sites->covariate_count) {
        ts_set_text(L, "trend", c->model_options->trend);
        return;
    }
    if (c->model_options->trend) ts_raise(L, "model: give covariates or a trend, not both");
    lua_newtable(L);
    for (int i = 0; i < c->sites->covariate_count; i++) {
        lua_pushstring(L, covariate_name(i).text);
        lua_rawseti(L, -2, i + 1);
    }
    lua_setfield(L, -2, "trend");
}

static void run_new(lua_State *L, const call *c)
{
    luaL_openlibs(L);
    luaL_requiref(L, "tessera", luaopen_tessera, 0);
    lua_newtable(L);
    push_sites(L, c);
    set_column(L, c, "value", c->values);
    lua_setfield(L, -2, "data");
    lua_newtable(L);
    for (int i = 0; i < 3 && i < c->sites->dimension; i++) {
        lua_pushstring(L, AXES[i]);
        lua_rawseti(L, -2, i + 1);
    }
    lua_setfield(L, -2, "coords");
    ts_set_text(L, "covariance", c->model_options->covariance);
    ts_set_text(L, "distance", c->model_options->distance);
    set_trend(L, c);
    ts_call_lua(L, "tessera.geo", "model", 1, 1);
    lua_setfield(L, LUA_REGISTRYINDEX, MODEL);
}

static void run_loglik(lua_State *L, const call *c)
{
    push_method(L, c);
    push_parameters(L, c->parameters);
    push_accuracy(L, c->accuracy);
    lua_call(L, 3, 1);
    c->likelihood->value = lua_tonumber(L, -1);
    lua_pop(L, 1);
    c->likelihood->error = get_error(L, "last");
}

static void run_fit(lua_State *L, const call *c)
{
    push_method(L, c);
    push_accuracy(L, &c->fit_options->accuracy);
    set_parameters(L, "fixed", c->fit_options->fixed);
    set_parameters(L, "start", c->fit_options->start);
    set_parameters(L, "lower", c->fit_options->lower);
    set_parameters(L, "upper", c->fit_options->upper);
    lua_call(L, 2, 1);
    tessera_fit *fit = c->fit;
    *fit = (tessera_fit){.estimates = get_parameters(L, "params"),
                         .standard_errors = get_parameters(L, "stderr"),
                         .loglik = {get_number(L, "loglik"), get_error(L, "report")}};
    fit->terms = get_list(L, "beta", fit->beta);
    get_list(L, "beta_stderr", fit->beta_errors);
    lua_getfield(L, -1, "converged");
    fit->converged = lua_toboolean(L, -1);
    if (lua_getfield(L, -2, "reason") == LUA_TSTRING)
        snprintf(fit->reason, sizeof fit->reason, "%s", lua_tostring(L, -1));
}

static void run_predict(lua_State *L, const call *c)
{
    push_method(L, c);
    push_parameters(L, c->parameters);
    push_sites(L, c);
    push_accuracy(L, c->accuracy);
    ts_set_flag(L, "variance", c->variances != NULL);
    lua_call(L, 4, 1);
    get_column(L, "mean", c->means);
    if (c->variances) get_column(L, "variance", c->variances);
}

const char *tessera_version(void)
{
    return TESSERA_VERSION;
}

int tessera_threads(void)
{
    return ts_thread_count();
}

int tessera_set_threads(int count, tessera_error *err)
{
    if (count < 1 || count > TS_MAX_THREADS) {
        ts_error why;
        ts_error_format(&why, "set_threads: the count must be from 1 to %d, not %d", TS_MAX_THREADS,
                        count);
        return fail(err, why.message);
    }
    ts_set_thread_count(count);
    return 0;
}

int tessera_model_new(const tessera_sites *sites, const double *values,
                      const tessera_model_options *options, tessera_model **out, tessera_error *err)
{
    static const tessera_model_options defaults;
    if (out) *out = NULL;
    if (!sites || !out) return fail(err, "model: the sites and the result may not be NULL");
    const call c = {"model", run_new, .sites = sites, .values = values,
                    .model_options = options ? options : &defaults};
    tessera_model *model = malloc(sizeof *model);
    if (model) *model = (tessera_model){luaL_newstate(), sites->dimension, sites->covariate_count};
    const int status =
        model && model->L ? protect(model, &c, err) : fail(err, "model: not enough memory");
    if (status)
        tessera_model_free(model);
    else
        *out = model;
    return status;
}

void tessera_model_free(tessera_model *model)
{
    if (model && model->L) lua_close(model->L);
    free(model);
}

int tessera_model_loglik(tessera_model *model, const tessera_parameters *parameters,
                         const tessera_accuracy *accuracy, tessera_likelihood *out,
                         tessera_error *err)
{
    if (!model || !parameters || !out)
        return fail(err, "loglik: the model, the parameters and the result may not be NULL");
    const call c = {"loglik", run_loglik, .parameters = parameters, .accuracy = accuracy,
                    .likelihood = out};
    return protect(model, &c, err);
}

int tessera_model_fit(tessera_model *model, const tessera_fit_options *options, tessera_fit *out,
                      tessera_error *err)
{
    static const tessera_fit_options defaults;
    if (!model || !out) return fail(err, "fit: the model and the result may not be NULL");
    const call c = {"fit", run_fit, .fit_options = options ? options : &defaults, .fit = out};
    return protect(model, &c, err);
}

int tessera_model_predict(tessera_model *model, const tessera_parameters *parameters,
                          const tessera_sites *targets, const tessera_accuracy *accuracy,
                          double *means, double *variances, tessera_error *err)
{
    if (!model || !parameters || !targets || !means)
        return fail(err, "predict: the model, parameters, targets and means may not be NULL");
    if (targets->dimension != model->dimension ||
        targets->covariate_count != model->covariate_count)
        return fail(err, "predict: the targets must have the model's dimension and covariates");
    call c = {"predict", run_predict, .sites = targets, .parameters = parameters,
              .accuracy = accuracy};
    c.means = means;
    c.variances = variances;
    return protect(model, &c, err);
}
