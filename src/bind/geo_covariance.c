#include "bind/geo_covariance.h"

#include <math.h>
#include <xxhash.h>

#include "bind/inline.h"
#include "bind/objects.h"
#include "comm/comm.h"

/* These read a field of the table on top. */
static int choice_in(lua_State *L, const char *field, const char *const choices[])
{
    lua_getfield(L, -1, field);
    const int choice = ts_check_choice(L, -1, "geo", field, choices);
    lua_pop(L, 1);
    return choice;
}

static int parameter_in(lua_State *L, const char *field, const ts_covariance *c, bool needed)
{
    const double position = ts_number_field(L, -1, field, NAN);
    if (position >= 1 && position <= c->count) return (int)position - 1;
    if (needed) ts_raise(L, "geo: the covariance has no %s", field);
    return TS_NO_PARAMETER;
}

/* Pushes the list, and returns its length. */
static int list_in(lua_State *L, const char *field, int fewest, int most)
{
    lua_getfield(L, -1, field);
    const lua_Integer length = luaL_len(L, -1);
    if (length < fewest || length > most)
        ts_raise(L, "geo: a covariance has %d to %d %s", fewest, most, field);
    return (int)length;
}

static ts_summand read_summand(lua_State *L, const ts_covariance *c, const ts_coordinates *where)
{
    static const char *const families[] = {"matern", "powered", "gneiting", "function", NULL};
    const ts_family family = (ts_family)choice_in(L, "family", families);
    const bool bivariate = where->variable, gneiting = family == TS_GNEITING;
    if (gneiting && !where->time) ts_raise(L, "geo: Gneiting's covariance needs times");
    return (ts_summand){
        family,
        {parameter_in(L, "variance", c, true), parameter_in(L, "second_variance", c, bivariate)},
        {parameter_in(L, "smoothness", c, family != TS_FUNCTION),
         bivariate ? parameter_in(L, "second_smoothness", c, false) : TS_NO_PARAMETER},
        parameter_in(L, "correlation", c, bivariate),
        {parameter_in(L, "range1", c, false), parameter_in(L, "range2", c, false),
         parameter_in(L, "range3", c, false)},
        parameter_in(L, "angle", c, false),
        where->time ? parameter_in(L, "time_range", c, gneiting) : TS_NO_PARAMETER,
        parameter_in(L, "time_smoothness", c, gneiting),
        parameter_in(L, "interaction", c, gneiting)};
}

ts_covariance ts_check_covariance(lua_State *L, int arg, const ts_coordinates *coordinates,
                                  ts_user_functions *functions)
{
    static const char *const roles[] = {"variance", "noise",  "length", "duration",
                                        "positive", "number", NULL};
    luaL_checktype(L, arg, LUA_TTABLE);
    lua_pushvalue(L, arg);
    ts_covariance c = {.count = list_in(L, "slots", TS_USUAL_PARAMETERS, TS_MOST_PARAMETERS)};
    for (int p = 0; p < c.count; p++, lua_pop(L, 1)) {
        lua_geti(L, -1, p + 1);
        c.kinds[p] = (ts_parameter_kind){
            (ts_role)choice_in(L, "role", roles), ts_number_field(L, -1, "typical", NAN),
            ts_number_field(L, -1, "step", NAN), ts_number_field(L, -1, "lower", NAN),
            ts_number_field(L, -1, "upper", NAN)};
    }
    lua_pop(L, 1);
    c.summand_count = list_in(L, "summands", 1, TS_MOST_SUMMANDS);
    for (int k = 0; k < c.summand_count; k++, lua_pop(L, 1)) {
        lua_geti(L, -1, k + 1);
        c.summands[k] = read_summand(L, &c, coordinates);
        if (c.summands[k].family == TS_FUNCTION) c.functions = functions;
    }
    lua_pop(L, 1);
    c.second_nugget = parameter_in(L, "second_nugget", &c, coordinates->variable);
    c.location = parameter_in(L, "location", &c, false);
    c.g = parameter_in(L, "g", &c, c.location >= 0);
    c.h = parameter_in(L, "h", &c, c.location >= 0);
    lua_getfield(L, -1, "signature");
    size_t length;
    const char *signature = luaL_checklstring(L, -1, &length);
    c.digest = XXH3_64bits(signature, length);
    lua_pop(L, 2);
    return c;
}

/* Of the list on top, whose items are strings and arrays. */
static uint64_t digest_list(lua_State *L)
{
    uint64_t digest = 0;
    for (lua_Integer i = 1; i <= luaL_len(L, -1); i++, lua_pop(L, 1)) {
        size_t size = sizeof(double);
        const void *bytes;
        if (lua_geti(L, -1, i) == LUA_TSTRING) {
            bytes = lua_tolstring(L, -1, &size);
        } else {
            const ts_array *a = ts_check_contiguous(L, lua_gettop(L), TS_F64);
            for (int axis = 0; axis < a->rank; axis++) size *= (size_t)a->shape[axis];
            bytes = ts_array_acquire(a, TS_READ);
        }
        digest = XXH3_64bits_withSeed(bytes, size, digest);
    }
    return digest;
}

void ts_refresh_functions(lua_State *L, const char *function, ts_covariance *covariance)
{
    lua_pushstring(L, function);
    ts_call_lua(L, "tessera.geo.functions", "refresh", 2, 3);
    covariance->digest = digest_list(L);
    ts_error err;
    const char *text = luaL_checkstring(L, -3);
    ts_check_status(L, function, ts_meet(function, covariance->digest, &err), &err);
    const ts_status status =
        ts_user_functions_compile(covariance->functions, covariance, text, &err);
    ts_check_status(L, function, ts_agree(status, &err), &err);
    covariance->functions->captured = ts_check_inline(L, -2);
    covariance->functions->outcome = TS_CALL_DONE;
}

ts_parameters ts_check_parameters(lua_State *L, int arg, const ts_covariance *covariance,
                                  bool complete)
{
    luaL_checktype(L, arg, LUA_TTABLE);
    ts_parameters parameters = {{0}};
    for (int p = 0; p < covariance->count; p++, lua_pop(L, 1)) {
        lua_geti(L, arg, p + 1);
        const double value = parameters.of[p] = luaL_optnumber(L, -1, NAN);
        luaL_argcheck(L, covariance->kinds[p].role == TS_A_NUMBER || !(value < 0), arg,
                      "a parameter is negative");
        luaL_argcheck(L, !complete || !isnan(value), arg, "a parameter is missing");
        if (complete && ts_is_variance(covariance, p) &&
            !isfinite(value / parameters.of[TS_VARIANCE]))
            ts_raise(L, "geo: %s is too many times the variance for f64",
                     covariance->kinds[p].role == TS_A_NOISE ? "the nugget" : "a later variance");
    }
    return parameters;
}
