/* The functions that make arrays. */
#include <math.h>

#include "array/strips.h"
#include "base/random.h"
#include "bind/split.h"
#include "parallel/generate.h"

/* Each list is a tail of this one. */
static const ts_option random_options[] = {
    {"seed", "integer"}, {"like", "array"},   {"dtype", "string"},    {"device", "string"},
    {"halo", "any"},     {"periodic", "any"}, {"distributed", "any"}, {0}};
static const ts_option *const shaped_options = random_options + 1;
static const ts_option *const type_options = random_options + 2;

typedef struct choices {
    ts_device *device;
    ts_dtype dtype;
    bool names_dtype, names_device;
} choices;

/* Checks the options at index arg. `dtype` is the type for those that give none. */
static choices read_options(lua_State *L, int arg, const char *function, const ts_option *known,
                            ts_dtype dtype)
{
    const int top = lua_gettop(L);
    if (lua_type(L, arg) == LUA_TNUMBER && known != type_options)
        ts_raise(L, "%s: give the shape as one list, as in {2, 3}", function);
    ts_check_options(L, arg, function, known);
    choices c = {.device = ts_default_device(), .dtype = dtype};
    if (!lua_istable(L, arg)) return c;
    if (ts_get_option(L, arg, "like")) {
        const ts_array *like = ts_check_pending(L, -1);
        c.dtype = like->dtype;
        if (like->rank) c.device = ts_array_device(like);
    }
    c.names_device = ts_get_option(L, arg, "device");
    if (c.names_device) c.device = ts_check_home(L, -1, function);
    c.names_dtype = ts_get_option(L, arg, "dtype");
    if (c.names_dtype)
        c.dtype = (ts_dtype)ts_check_choice(L, -1, function, "dtype", ts_dtype_names);
    lua_settop(L, top);
    return c;
}

static ts_array *push_chosen(lua_State *L, const char *function, choices c, int rank,
                             const int64_t *shape)
{
    ts_array *a = ts_push_result_on(L, function, c.device, c.dtype, rank, shape);
    if (c.names_device) ts_array_pin(a);
    return a;
}

/* Pushes the array for (shape, ..., options), with the options at index `options`. */
static ts_array *push_shaped(lua_State *L, int options, const char *function,
                             const ts_option *known, ts_dtype dtype)
{
    lua_settop(L, options);
    const bool only_options = lua_istable(L, 1) && lua_rawlen(L, 1) == 0 && lua_isnil(L, options);
    if (only_options) lua_copy(L, 1, options);
    const choices c = read_options(L, options, function, known, dtype);
    if (only_options && ts_get_option(L, options, "like")) {
        const ts_array *like = ts_check_pending(L, -1);
        if (like->rank == 0) ts_raise(L, "%s: a complex number has no shape to copy", function);
        return push_chosen(L, function, c, like->rank, like->shape);
    }
    int64_t shape[TS_MAX_RANK];
    const int rank = ts_check_shape(L, 1, function, shape);
    return push_chosen(L, function, c, rank, shape);
}

static int fill(lua_State *L, const ts_array *a, const char *function, ts_scalar value)
{
    ts_error err;
    TS_RETRY(L, function, ts_array_fill(a, value, &err), &err);
    return 1;
}

static const ts_scalar ZERO = {TS_F64, {.f64 = 0}}, ONE = {TS_F64, {.f64 = 1}};

static int l_zeros(lua_State *L)
{
    return fill(L, push_shaped(L, 2, "zeros", shaped_options, TS_F64), "zeros", ZERO);
}

static int l_ones(lua_State *L)
{
    return fill(L, push_shaped(L, 2, "ones", shaped_options, TS_F64), "ones", ONE);
}

static int l_full(lua_State *L)
{
    ts_scalar value;
    if (!ts_to_scalar(L, 2, &value))
        ts_raise(L, "full: the value must be a number, not %s", ts_describe(L, 2));
    const ts_dtype numeric = value.dtype == TS_C128 ? TS_C128 : TS_F64;
    const ts_dtype dtype = lua_isboolean(L, 2) ? TS_BOOL : numeric;
    return fill(L, push_shaped(L, 3, "full", shaped_options, dtype), "full", value);
}

static int l_eye(lua_State *L)
{
    const int64_t n = ts_check_integer(L, 1, "eye", "the order");
    const choices c = read_options(L, 2, "eye", type_options, TS_F64);
    const ts_array *a = push_chosen(L, "eye", c, 2, (const int64_t[]){n, n});
    fill(L, a, "eye", ZERO);
    ts_array diagonal = *a;
    diagonal.rank = 1;
    diagonal.strides[0] = n + 1;
    return fill(L, &diagonal, "eye", ONE);
}

static int l_rand(lua_State *L)
{
    const ts_array *a = push_shaped(L, 2, "rand", random_options, TS_F64);
    ts_error err;
    ts_check_status(L, "rand", ts_fill_uniform(a, ts_option_seed(L, 2), 0, &err), &err);
    return 1;
}

static int l_randn(lua_State *L)
{
    const ts_array *a = push_shaped(L, 2, "randn", random_options, TS_F64);
    ts_error err;
    ts_check_status(L, "randn", ts_fill_normal(a, ts_option_seed(L, 2), 0, &err), &err);
    return 1;
}

static int l_linspace(lua_State *L)
{
    for (int arg = 1; arg <= 2; arg++)
        if (lua_type(L, arg) != LUA_TNUMBER || !isfinite(lua_tonumber(L, arg)))
            ts_raise(L, "linspace: the ends must be finite numbers, not %s", ts_describe(L, arg));
    const int64_t count = ts_check_integer(L, 3, "linspace", "the count");
    const choices c = read_options(L, 4, "linspace", type_options, TS_F64);
    const ts_array *a = push_chosen(L, "linspace", c, 1, &count);
    ts_error err;
    const ts_status status = ts_fill_linear(a, lua_tonumber(L, 1), lua_tonumber(L, 2), &err);
    ts_check_status(L, "linspace", status, &err);
    return 1;
}

static int l_array(lua_State *L)
{
    const ts_array *source = ts_test_pending(L, 1);
    if (source ? source->rank == 0 : !lua_istable(L, 1))
        ts_raise(L, "array: expected a list or an array, not %s", ts_describe(L, 1));
    choices c = read_options(L, 2, "array", type_options, source ? source->dtype : TS_F64);
    if (!source) {
        const ts_array *a = ts_push_nested(L, 1, "array", c.names_dtype ? &c.dtype : NULL);
        ts_array_settle(a, c.device);
        if (c.names_device) ts_array_pin(a);
        return 1;
    }
    if (!c.names_device) c.device = ts_array_device(source);
    const ts_array *a = push_chosen(L, "array", c, source->rank, source->shape);
    ts_error err;
    ts_check_operand(L, 1, "array");
    TS_RETRY(L, "array", ts_array_initialize(a, source, &err), &err);
    return 1;
}

static int l_from_list(lua_State *L) /* from_list(caller, list): ts.array under another name */
{
    luaL_checktype(L, 2, LUA_TTABLE);
    ts_push_nested(L, 2, luaL_checkstring(L, 1), NULL);
    return 1;
}

/* The last index starts after `skipped`. */
static int push_from_function(lua_State *L, int64_t skipped)
{
    if (!lua_isfunction(L, 2))
        ts_raise(L, "fromfunction: expected a function, not %s", ts_describe(L, 2));
    const ts_array *a = push_shaped(L, 3, "fromfunction", shaped_options, TS_F64);
    const ts_elements out = ts_elements_of(a, TS_WRITE);
    int64_t index[TS_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};
    index[a->rank - 1] += skipped;
    for (int64_t i = 0, count = ts_array_count(a); i < count; i++) {
        lua_pushvalue(L, 2);
        for (int axis = 0; axis < a->rank; axis++) lua_pushinteger(L, index[axis]);
        lua_call(L, a->rank, 1);
        ts_scalar value;
        ts_error err;
        if (!ts_to_scalar(L, -1, &value))
            ts_raise(L, "fromfunction: at %s the function must return a number, not %s",
                     ts_describe_shape(a->rank, index).text, ts_describe(L, -1));
        if (ts_store_scalar(ts_element_at(&out, i), a->dtype, value, &err))
            ts_raise(L, "fromfunction: at %s: %s", ts_describe_shape(a->rank, index).text,
                     err.message);
        lua_pop(L, 1);
        for (int axis = 0; ++index[axis] > a->shape[axis] && axis < a->rank - 1; axis++)
            index[axis] = 1;
    }
    return 1;
}

static int l_fromfunction(lua_State *L)
{
    return push_from_function(L, 0);
}

static int l_piece_from_function(lua_State *L) /* (shape, f, options, planes before the piece) */
{
    return push_from_function(L, luaL_checkinteger(L, 4));
}

/* random_mask(count, marked, options): a mask with `marked` elements set, chosen at random. */
static int l_random_mask(lua_State *L)
{
    const int64_t count = luaL_checkinteger(L, 1), marked = luaL_checkinteger(L, 2);
    const ts_random random = {ts_option_seed(L, 3), TS_STREAM_SPLIT};
    int64_t *order = ts_push_new_array(L, TS_I64, 1, &count);
    uint8_t *mask = ts_push_new_array(L, TS_BOOL, 1, &count);
    ts_random_permutation(random, count, order);
    for (int64_t i = 0; i < count; i++) mask[i] = order[i] < marked;
    return 1;
}

int ts_open_constructors(lua_State *L)
{
    static const luaL_Reg constructors[] = {{"zeros", l_zeros},
                                            {"ones", l_ones},
                                            {"full", l_full},
                                            {"eye", l_eye},
                                            {"rand", l_rand},
                                            {"randn", l_randn},
                                            {"linspace", l_linspace},
                                            {"array", l_array},
                                            {"fromfunction", l_fromfunction},
                                            {NULL, NULL}};
    static const luaL_Reg functions[] = {{"from_list", l_from_list},
                                         {"piece_from_function", l_piece_from_function},
                                         {"random_mask", l_random_mask},
                                         {NULL, NULL}};
    luaL_newlib(L, functions);
    ts_offer_splits(L, constructors);
    return 1;
}
