/* What works along an axis: reductions, scans, sorting and transforms. */
#include <inttypes.h>
#include <string.h>

#include "bind/split.h"
#include "parallel/elementwise.h"
#include "parallel/fft.h"
#include "parallel/reduce.h"
#include "parallel/sort.h"

typedef enum result_type { FLOATS_STAY, SAME_TYPE, REAL_TYPE, OWN_TYPE } result_type;

/* The first four are in the order of ts_operator. */
static const struct reduction {
    const char *name;
    ts_reduction *run;
    result_type type;
} reductions[] = {{"sum", ts_sum, FLOATS_STAY},   {"prod", ts_product, FLOATS_STAY},
                  {"min", ts_least, SAME_TYPE},   {"max", ts_greatest, SAME_TYPE},
                  {"mean", ts_mean, FLOATS_STAY}, {"std", ts_std, REAL_TYPE},
                  {"norm", ts_norm, REAL_TYPE},   {"any", ts_any, OWN_TYPE},
                  {"all", ts_all, OWN_TYPE},      {"argmin", ts_argmin, OWN_TYPE},
                  {"argmax", ts_argmax, OWN_TYPE}};

static const char *const operator_names[] = {"+", "*", "min", "max", NULL};

/* Each list is a tail of this one. */
static const ts_option reduce_options[] = {
    {"init", "any"}, {"keep", "boolean"}, {"dim", "integer"}, {0}};
static const ts_option *const reduction_options = reduce_options + 1;
static const ts_option *const dim_option = reduce_options + 2;

static void refuse_more(lua_State *L, int expected, const char *function)
{
    for (int arg = expected + 1; arg <= lua_gettop(L); arg++)
        if (!lua_isnil(L, arg))
            ts_raise(L, "%s: has no use for argument %d, %s", function, arg, ts_describe(L, arg));
    lua_settop(L, expected);
}

/* The axis that the last argument gives, as a number or as the option dim. */
static int check_axis(lua_State *L, int arg, const char *function, const ts_option *known,
                      const ts_array *a, int otherwise)
{
    refuse_more(L, arg, function);
    if (lua_type(L, arg) == LUA_TNUMBER) {
        lua_pushvalue(L, arg);
    } else {
        ts_check_options(L, arg, function, known);
        if (a->rank == 0 && otherwise != TS_ALL_AXES)
            ts_raise(L, "%s: expected an array or a list, not a single number", function);
        if (!ts_get_option(L, arg, "dim")) return otherwise;
    }
    const int64_t dim = ts_check_integer(L, -1, function, "dim");
    if (dim < 1 || dim > a->rank)
        ts_raise(L, "%s: dim is %" PRId64 ", but the shape is %s", function, dim,
                 ts_describe_shape(a->rank, a->shape).text);
    lua_pop(L, 1);
    return (int)dim - 1;
}

static bool is_set(lua_State *L, int arg, const char *option)
{
    if (!ts_get_option(L, arg, option)) return false;
    const bool set = lua_toboolean(L, -1);
    lua_pop(L, 1);
    return set;
}

/* Pushes the one element of a result that no script will see, and releases it. */
static int push_single(lua_State *L, const char *function, ts_status status, ts_array *result,
                       bool as_boolean, const ts_error *err)
{
    ts_scalar value = {0};
    as_boolean |= result->dtype == TS_BOOL;
    if (!status) value = ts_load_scalar(ts_array_acquire(result, TS_READ), result->dtype);
    ts_array_release(result);
    ts_check_status(L, function, status, err);
    if (as_boolean)
        lua_pushboolean(L, value.as.i64 != 0);
    else
        ts_push_element(L, &value.as, value.dtype);
    return 1;
}

static ts_dtype result_dtype(result_type type, ts_dtype given, ts_dtype own)
{
    if (type == SAME_TYPE) return given;
    if (type == OWN_TYPE || ts_wide_dtype(given) == TS_I64) return own;
    if (type == REAL_TYPE && ts_wide_dtype(given) == TS_C128)
        return given == TS_C64 ? TS_F32 : TS_F64;
    return given;
}

static int push_reduction(lua_State *L, const char *function, const struct reduction *r,
                          const ts_array *a, int axis, bool keep)
{
    ts_error err;
    if (!keep && (axis == TS_ALL_AXES || a->rank == 1)) {
        ts_array result = {0};
        const ts_status status =
            TS_TRY_TWICE(L, &result, ts_reduce_as_stored(r->run, a, axis, &result, &err));
        const bool as_boolean = r->type == SAME_TYPE && a->dtype == TS_BOOL;
        return push_single(L, function, status, &result, as_boolean, &err);
    }
    ts_array *out = ts_push_array(L);
    TS_MAKE(L, function, out, ts_reduce_as_stored(r->run, a, axis, out, &err), &err);
    if (!keep) ts_array_select(out, axis, 0);
    ts_check_contiguous(L, -1, result_dtype(r->type, a->dtype, out->dtype));
    return 1;
}

static int l_reduction(lua_State *L) /* a:sum(), a:sum(dim), a:sum { dim =, keep = } */
{
    const struct reduction *r = lua_touserdata(L, lua_upvalueindex(1));
    if (ts_any_split(L)) return ts_forward_split(L, "tessera.split.reduce", "reduction", r->name);
    const ts_array *a = ts_check_operand(L, 1, r->name);
    const int axis = check_axis(L, 2, r->name, reduction_options, a, TS_ALL_AXES);
    return push_reduction(L, r->name, r, a, axis, a->rank && is_set(L, 2, "keep"));
}

/* Calls the kernel compiler's version with (f, a, { dim =, init = }), which have been checked. */
static int leave_to_compiler(lua_State *L, const char *function, const ts_array *a, int axis)
{
    if (a->rank == 0) ts_raise(L, "%s: expected an array or a list, not a single number", function);
    lua_settop(L, 3);
    lua_pushvalue(L, 1);
    lua_pushvalue(L, 2);
    lua_newtable(L);
    if (ts_get_option(L, 3, "init")) lua_setfield(L, -2, "init");
    if (axis != TS_ALL_AXES) {
        lua_pushinteger(L, axis + 1);
        lua_setfield(L, -2, "dim");
    }
    ts_call_lua(L, "tessera.kernel.functional", function, 3, 1);
    return 1;
}

/* Gives the result on top of the stack an extent of 1 on the axis that it has lost. */
static int restore_axis(lua_State *L, const ts_array *a, int axis)
{
    const ts_array *result = ts_check_operand(L, lua_gettop(L), "reduce");
    ts_array *view = ts_push_view(L, ts_check_contiguous(L, -1, result->dtype));
    int64_t shape[TS_MAX_RANK];
    ts_axis_result_shape(a, axis, shape);
    ts_error err;
    ts_check_status(L, "reduce", ts_array_reshape(view, a->rank, shape, &err), &err);
    return 1;
}

/* Pushes the option init of the third argument, if it is there. */
static bool get_init(lua_State *L, const char *function)
{
    ts_scalar init;
    if (!ts_get_option(L, 3, "init")) return false;
    if (!ts_to_scalar(L, -1, &init))
        ts_raise(L, "%s: option 'init' must be a number, not %s", function, ts_describe(L, -1));
    return true;
}

/* With nothing to compare, the result is the option init, which is on top of the stack. */
static int push_init_alone(lua_State *L, const ts_array *a, int axis, bool keep)
{
    if (!keep && (axis == TS_ALL_AXES || a->rank == 1)) return 1;
    const ts_array *init = ts_check_operand(L, lua_gettop(L), "reduce");
    const ts_dtype dtype =
        init->dtype == TS_F64 && ts_wide_dtype(a->dtype) == TS_I64 ? TS_F64 : a->dtype;
    ts_array *out = ts_push_array(L);
    ts_error err;
    TS_MAKE(L, "reduce", out, ts_axis_new_result(a, axis, dtype, out, &err), &err);
    if (!keep) ts_array_select(out, axis, 0);
    ts_check_status(L, "reduce", ts_array_initialize(out, init, &err), &err);
    return 1;
}

static int l_reduce(lua_State *L) /* reduce(op, a, { dim =, keep =, init = }) */
{
    if (ts_any_split(L)) return ts_forward_split(L, "tessera.split.reduce", "reduce", "reduce");
    const bool named = !lua_isfunction(L, 1);
    const int op = named ? ts_check_choice(L, 1, "reduce", "op", operator_names) : 0;
    const ts_array *a = ts_check_operand(L, 2, "reduce");
    const int axis = check_axis(L, 3, "reduce", reduce_options, a, TS_ALL_AXES);
    const bool keep = a->rank && is_set(L, 3, "keep"), has_init = get_init(L, "reduce");
    if (!named) {
        leave_to_compiler(L, "reduce", a, axis);
        return keep ? restore_axis(L, a, axis) : 1;
    }
    if (has_init && op >= TS_MINIMUM && !ts_axis_length(a, axis))
        return push_init_alone(L, a, axis, keep);
    push_reduction(L, "reduce", &reductions[op], a, axis, keep);
    return has_init ? ts_apply(L, 4, "reduce", ts_operation_of((ts_operator)op), NULL) : 1;
}

static int l_accumulate(lua_State *L) /* accumulate(op, a, { dim =, init = }) */
{
    static const ts_option known[] = {{"dim", "integer"}, {"init", "any"}, {0}};
    const bool named = !lua_isfunction(L, 1);
    const ts_operator op = named ? ts_check_choice(L, 1, "accumulate", "op", operator_names) : 0;
    const ts_array *a = ts_check_operand(L, 2, "accumulate");
    const int axis = check_axis(L, 3, "accumulate", known, a, 0);
    const bool has_init = get_init(L, "accumulate");
    if (!named) return leave_to_compiler(L, "accumulate", a, axis);
    ts_array *out = ts_push_array(L);
    ts_error err;
    TS_MAKE(L, "accumulate", out, ts_accumulate(op, a, axis, out, &err), &err);
    return has_init ? ts_apply(L, 4, "accumulate", ts_operation_of(op), NULL) : 1;
}

static int l_findfirst(lua_State *L) /* findfirst(mask) or findfirst(f, a) */
{
    const bool tests = lua_isfunction(L, 1);
    refuse_more(L, 1 + tests, "findfirst");
    const ts_array *mask = ts_check_operand(L, 1 + tests, "findfirst");
    if (tests) return leave_to_compiler(L, "findfirst", mask, TS_ALL_AXES);
    if (mask->dtype != TS_BOOL && ts_array_count(mask))
        ts_raise(L, "findfirst: expected a function or a mask, such as ts.gt gives, not %s",
                 ts_dtype_names[mask->dtype]);
    ts_array first = {0};
    ts_error err;
    const ts_status status =
        TS_TRY_TWICE(L, &first, ts_axis_find(mask, true, TS_ALL_AXES, &first, &err));
    push_single(L, "findfirst", status, &first, false, &err);
    if (lua_tointeger(L, -1) == TS_NOWHERE) lua_pushnil(L);
    return 1;
}

static int l_dot(lua_State *L)
{
    if (ts_any_split(L)) return ts_forward_split(L, "tessera.split.reduce", "dot", "dot");
    refuse_more(L, 2, "dot");
    const ts_array *a = ts_check_operand(L, 1, "dot"), *b = ts_check_operand(L, 2, "dot");
    ts_array result = {0};
    ts_error err;
    const ts_status status = TS_TRY_TWICE(L, &result, ts_dot(a, b, &result, &err));
    return push_single(L, "dot", status, &result, false, &err);
}

static int l_quantile(lua_State *L)
{
    refuse_more(L, 2, "quantile");
    const ts_array *a = ts_check_operand(L, 1, "quantile");
    ts_check_operand(L, 2, "quantile");
    const ts_array *q = ts_check_contiguous(L, 2, TS_F64);
    const ts_array *result =
        ts_push_result_on(L, NULL, ts_array_device(a), TS_F64, q->rank, q->shape);
    double *out = ts_array_acquire(result, TS_WRITE);
    ts_error err;
    TS_RETRY(L, "quantile",
             ts_quantiles(a, ts_array_count(q), ts_array_acquire(q, TS_READ), out, &err), &err);
    if (q->rank == 0) lua_pushnumber(L, *out);
    return 1;
}

static int sort(lua_State *L, const char *function, bool indices)
{
    static const ts_option known[] = {{"dim", "integer"}, {"descending", "boolean"}, {0}};
    const ts_array *a = ts_check_operand(L, 1, function);
    const int axis = check_axis(L, 2, function, known, a, 0);
    const ts_sort_options options = {axis, is_set(L, 2, "descending"), indices};
    ts_array *out = ts_push_array(L);
    ts_error err;
    TS_MAKE(L, function, out, ts_sort(a, options, out, &err), &err);
    return 1;
}

static int l_sort(lua_State *L)
{
    return sort(L, "sort", false);
}

static int l_argsort(lua_State *L)
{
    return sort(L, "argsort", true);
}

static int along_axis(lua_State *L, const char *function, ts_reduction *run)
{
    const ts_array *a = ts_check_operand(L, 1, function);
    const int axis = check_axis(L, 2, function, dim_option, a, 0);
    ts_array *out = ts_push_array(L);
    ts_error err;
    TS_MAKE(L, function, out, run(a, axis, out, &err), &err);
    return 1;
}

static int l_softmax(lua_State *L)
{
    return along_axis(L, "softmax", ts_softmax);
}

static int l_fft(lua_State *L)
{
    return along_axis(L, "fft", ts_fft);
}

static int l_ifft(lua_State *L)
{
    return along_axis(L, "ifft", ts_inverse_fft);
}

void ts_add_reductions(lua_State *L)
{
    static const luaL_Reg others[] = {{"dot", l_dot}, {"quantile", l_quantile}, {NULL, NULL}};
    luaL_setfuncs(L, others, 0);
    for (size_t i = 0; i < sizeof reductions / sizeof *reductions; i++) {
        lua_pushlightuserdata(L, (void *)&reductions[i]);
        lua_pushcclosure(L, l_reduction, 1);
        lua_setfield(L, -2, reductions[i].name);
    }
}

const luaL_Reg ts_axis_functions[] = {{"reduce", l_reduce},
                                      {"accumulate", l_accumulate},
                                      {"findfirst", l_findfirst},
                                      {"sort", l_sort},
                                      {"argsort", l_argsort},
                                      {"softmax", l_softmax},
                                      {"fft", l_fft},
                                      {"ifft", l_ifft},
                                      {NULL, NULL}};
