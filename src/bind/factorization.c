#include "bind/factorization.h"

#include <complex.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "array/on_device.h"
#include "bind/linalg.h"
#include "bind/objects.h"
#include "comm/comm.h"

typedef struct factor {
    ts_factorization f;
    ts_dense like; /* the matrix, without its storage */
    ts_device *device;
    uint64_t birth;
    const void *tag;
} factor;

/* Their addresses are the registry's keys for the metatables. */
static char keys[2];

static factor *test_factor(lua_State *L, int index)
{
    factor *self = lua_touserdata(L, index);
    return self && lua_rawlen(L, index) == sizeof *self && self->tag == keys ? self : NULL;
}

const ts_factorization *ts_test_factorization(lua_State *L, int index, const char *function)
{
    const factor *self = test_factor(L, index);
    if (self && !self->f.diagonal) ts_raise(L, "%s: the factorization has been freed", function);
    return self ? &self->f : NULL;
}

static const factor *check_factor(lua_State *L, const char *method)
{
    const factor *self = test_factor(L, 1);
    if (!self) ts_raise(L, "%s: call it with a colon, as F:%s()", method, method);
    if (!self->f.diagonal) ts_raise(L, "%s: the factorization has been freed", method);
    return self;
}

static const factor *check_square(lua_State *L, const char *method)
{
    const factor *self = check_factor(L, method);
    ts_error err;
    ts_check_status(L, method, ts_dense_check_square(&self->like, &err), &err);
    return self;
}

static int l_release(lua_State *L)
{
    factor *self = test_factor(L, 1);
    if (self) ts_factorization_release(&self->f);
    return 0;
}

static void meet(lua_State *L, int options, const char *method, const factor *self,
                 const ts_dense_argument *b)
{
    const ts_dense_argument itself = {.birth = self->birth};
    ts_meet_on_operands(L, options, method, self->f.tiling.spread ? &itself : NULL, b);
}

static int push_part(lua_State *L, const char *method, ts_part part)
{
    const factor *self = check_factor(L, method);
    const ts_dense *a = &self->like;
    if (self->f.tiling.spread) meet(L, 1, method, self, NULL);
    const int64_t n = ts_min(a->rows, a->columns);
    const ts_dense out =
        ts_push_dense(L, method, a, a->entries.dtype, part == TS_LOWER ? a->rows : n,
                      part == TS_LOWER ? n : a->columns, false);
    ts_array_settle(&out.entries, self->device);
    check_factor(L, method); /* a finalizer may have freed it by hand */
    ts_error err;
    ts_check_status(L, method, ts_factorization_part(&self->f, part, &out, &err), &err);
    return 1;
}

static int l_lower(lua_State *L)
{
    return push_part(L, "lower", TS_LOWER);
}

static int l_upper(lua_State *L)
{
    return push_part(L, "upper", TS_UPPER);
}

static int l_permutation(lua_State *L)
{
    const factor *self = check_factor(L, "permutation");
    const ts_array *rows = ts_push_result(L, "permutation", TS_I64, 1, &self->like.rows);
    ts_array_settle(rows, self->device);
    ts_factorization_permutation(&self->f, ts_array_acquire(rows, TS_WRITE));
    return 1;
}

void ts_check_right_side(lua_State *L, const char *function, const ts_dense_argument *b,
                         int64_t rows)
{
    if (b->dense.rows == rows) return;
    const int64_t shape[] = {b->dense.rows, b->dense.columns};
    ts_raise(L, "%s: the right-hand side must be a vector or matrix of %lld rows, not of shape %s",
             function, (long long)rows, ts_describe_shape(b->vector ? 1 : 2, shape).text);
}

ts_dense ts_push_solution(lua_State *L, const char *function, int arg, const ts_dense_argument *b,
                          ts_dtype dtype, bool overwrite)
{
    if (!overwrite || !b->in_place || dtype != b->dense.entries.dtype)
        return ts_push_dense(L, function, &b->dense, dtype, b->dense.rows, b->dense.columns,
                             b->vector);
    ts_prepare(L, &b->dense.entries, TS_READ_WRITE);
    lua_pushvalue(L, arg);
    return b->dense;
}

static int l_solve(lua_State *L)
{
    lua_settop(L, 3);
    const factor *self = check_square(L, "solve");
    ts_check_options(L, 3, "solve", (const ts_option[]){{"overwrite", "boolean"}, {0}});
    const ts_dense_argument b = ts_check_dense(L, 2, "solve", "the right-hand side", TS_OR_VECTOR);
    ts_check_right_side(L, "solve", &b, self->like.rows);
    if (self->f.tiling.spread || ts_is_distributed(&b.dense)) meet(L, 3, "solve", self, &b);
    ts_dtype dtype = b.dense.entries.dtype;
    if (ts_is_complex(self->f.working)) dtype = ts_joint_dtype(dtype, TS_C64);
    const bool overwrite = ts_option_flag(L, 3, "overwrite", false) &&
                           b.dense.entries.storage != self->f.factors.storage.storage;
    const ts_dense x = ts_push_solution(L, "solve", 2, &b, dtype, overwrite);
    check_factor(L, "solve");
    ts_error err;
    ts_check_status(L, "solve", ts_factorization_solve(&self->f, &b.dense, &x, &err), &err);
    return 1;
}

void ts_push_number_of(lua_State *L, ts_number value, ts_dtype dtype)
{
    ts_push_element(L, &value, ts_is_complex(dtype) ? TS_C128 : TS_F64);
}

static double log_size(const ts_factorization *f, ts_number *sign)
{
    int64_t exponent;
    const ts_number mantissa = ts_factorization_determinant(f, &exponent);
    *sign = mantissa / cabs(mantissa);
    return log(cabs(mantissa)) + M_LN2 * (double)exponent;
}

static int l_logdet(lua_State *L)
{
    const factor *self = check_square(L, "logdet");
    ts_number sign;
    lua_pushnumber(L, log_size(&self->f, &sign));
    if (!self->f.pivots) return 1;
    ts_push_number_of(L, sign, self->f.working);
    return 2;
}

static int l_tostring(lua_State *L)
{
    const factor *self = check_factor(L, "tostring");
    char text[128];
    ts_number sign;
    if (self->f.pivots)
        snprintf(text, sizeof text, "LU factorization of a %lld x %lld %s matrix",
                 (long long)self->like.rows, (long long)self->like.columns,
                 ts_dtype_names[self->like.entries.dtype]);
    else
        snprintf(text, sizeof text, "Cholesky factorization, log determinant %.6g",
                 log_size(&self->f, &sign));
    lua_pushstring(L, text);
    return 1;
}

/* The methods are its upvalue. */
static int l_index_cholesky(lua_State *L)
{
    lua_settop(L, 2);
    lua_pushvalue(L, 2);
    if (lua_rawget(L, lua_upvalueindex(1)) != LUA_TNIL) return 1;
    const ts_shares shares = ts_factorization_shares(&check_factor(L, "share")->f);
    lua_newtable(L);
    ts_set_shares(L, &shares);
    lua_pushvalue(L, 2);
    lua_rawget(L, -2);
    return 1;
}

static void make_metatable(lua_State *L, bool lu)
{
    static const luaL_Reg methods[] = {
        {"permutation", l_permutation}, {"lower", l_lower}, {"upper", l_upper}, {"solve", l_solve},
        {"logdet", l_logdet},           {NULL, NULL}};
    static const luaL_Reg events[] = {
        {"__gc", l_release}, {"__tostring", l_tostring}, {NULL, NULL}};
    luaL_newlib(L, events);
    ts_set_text(L, "__name", lu ? "LU factorization" : "Cholesky factorization");
    lua_newtable(L);
    luaL_setfuncs(L, methods + !lu, 0);
    if (!lu) lua_pushcclosure(L, l_index_cholesky, 1);
    lua_setfield(L, -2, "__index");
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &keys[lu]);
}

ts_factorization *ts_push_factorization(lua_State *L, bool lu, const ts_dense *a)
{
    ts_pace_collector(L);
    factor *self = lua_newuserdatauv(L, sizeof *self, 0);
    *self = (factor){.like = *a, .device = ts_array_device(&a->entries), .tag = keys};
    self->birth = ts_meeting_count();
    if (ts_array_has_device_side(&a->entries)) self->like.held_on = self->device;
    self->like.entries = (ts_array){.dtype = a->entries.dtype};
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &keys[lu]) == LUA_TNIL) {
        lua_pop(L, 1);
        make_metatable(L, lu);
    }
    lua_setmetatable(L, -2);
    return &self->f;
}
