/* tessera.core.eigs, for tessera.krylov.eigs, which has checked the options and filled them in. */
#include "krylov/eigs.h"

#include "bind/objects.h"
#include "bind/operator.h"

int ts_open_eigs(lua_State *L);

static const char SEARCH[] = "eigenproblem";
enum { MATRIX = 1, LIKE, PRECONDITIONER, OPTIONS, GUESSES };

typedef struct search {
    ts_space *space;
    int count;
    ts_vector vectors[]; /* the results, and then the guesses */
} search;

static int release_search(lua_State *L)
{
    search *self = luaL_checkudata(L, 1, SEARCH);
    for (int j = 0; j < self->count; j++) ts_vector_release(&self->vectors[j]);
    ts_space_free(self->space);
    self->space = NULL;
    return 0;
}

static ts_eigen_problem read_problem(lua_State *L)
{
    ts_eigen_problem p = {.count = (int)ts_integer_field(L, OPTIONS, "k", 0),
                          .basis = (int)ts_integer_field(L, OPTIONS, "basis", 0),
                          .most_iterations = ts_integer_field(L, OPTIONS, "max_iterations", 0),
                          .seed = (uint64_t)ts_integer_field(L, OPTIONS, "seed", 0),
                          .guess_count = (int)lua_rawlen(L, GUESSES)};
    luaL_argcheck(L, p.count > 0 && p.count <= TS_MOST_EIGENPAIRS && p.guess_count <= p.count,
                  OPTIONS, "k");
    luaL_argcheck(L, p.basis >= 0 && p.basis <= TS_LARGEST_BASIS, OPTIONS, "basis");
    lua_getfield(L, OPTIONS, "method");
    p.method = luaL_checkoption(L, -1, NULL, (const char *const[]){"lanczos", "lobpcg", NULL});
    lua_getfield(L, OPTIONS, "which");
    p.largest = luaL_checkoption(L, -1, NULL, (const char *const[]){"smallest", "largest", NULL});
    lua_pop(L, 2);
    p.tolerance = ts_number_field(L, OPTIONS, "tol", 0);
    p.a = ts_check_operator(L, MATRIX, "eigs", "A");
    if (!lua_isnil(L, PRECONDITIONER))
        p.preconditioner = ts_check_operator(L, PRECONDITIONER, "eigs", "the preconditioner");
    return p;
}

static void hold_guesses(lua_State *L, ts_eigen_problem *p, const ts_array *shape, ts_vector out[])
{
    p->guesses = out;
    for (int j = 0; j < p->guess_count; j++) {
        lua_rawgeti(L, GUESSES, j + 1);
        const ts_vector guess = ts_check_vector(L, -1, "eigs", "each of x0");
        const ts_array *whole = ts_vector_whole(&guess);
        if (!ts_array_same_shape(whole, shape))
            ts_raise(L, "eigs: x0[%d] must have the shape %s, not %s", j + 1,
                     ts_describe_shape(shape->rank, shape->shape).text,
                     ts_describe_shape(whole->rank, whole->shape).text);
        p->is_complex |= ts_is_complex(whole->dtype);
        out[j] = ts_vector_share(&guess);
        lua_pop(L, 1);
    }
}

static void push_results(lua_State *L, int count, const ts_eigenpairs *pairs)
{
    static const char *const reasons[] = {"converged", "iteration limit", "stagnation"};
    ts_push_numbers(L, count, pairs->values);
    lua_createtable(L, count, 0);
    for (int j = 0; j < count; j++)
        ts_push_vector(L, &pairs->vectors[j]), lua_rawseti(L, -2, j + 1);
    lua_createtable(L, 0, 6);
    ts_set_flag(L, "converged", pairs->end == TS_EIGEN_CONVERGED);
    ts_set_text(L, "reason", reasons[pairs->end]);
    ts_set_integer(L, "iterations", pairs->iterations);
    ts_set_integer(L, "products", pairs->products);
    ts_push_numbers(L, count, pairs->residuals), lua_setfield(L, -2, "residuals");
}

static int l_solve(lua_State *L) /* (A, like, precond, options, guesses) -> values, vectors, info */
{
    luaL_checktype(L, OPTIONS, LUA_TTABLE);
    luaL_checktype(L, GUESSES, LUA_TTABLE);
    ts_eigen_problem p = read_problem(L);
    const ts_vector like = ts_check_vector(L, LIKE, "eigs", "option 'like'");
    const ts_array shape = *ts_vector_whole(&like);
    p.is_complex = ts_is_complex(shape.dtype);
    const int held = p.count + p.guess_count;
    search *self = ts_push_object(L, sizeof *self + (size_t)held * sizeof(ts_vector), 0, SEARCH,
                                  release_search);
    self->count = held;
    ts_error err;
    ts_check_status(L, "eigs", ts_space_new(&like, &self->space, &err), &err);
    hold_guesses(L, &p, &shape, self->vectors + p.count);
    double values[TS_MOST_EIGENPAIRS], residuals[TS_MOST_EIGENPAIRS];
    ts_eigenpairs pairs = {self->vectors, values, .residuals = residuals};
    const ts_status status = ts_eigs(self->space, &p, &pairs, &err);
    if (status) ts_pass_on_failure(L, MATRIX), ts_pass_on_failure(L, PRECONDITIONER);
    ts_check_status(L, "eigs", status, &err);
    push_results(L, p.count, &pairs);
    ts_pace_collector(L);
    return 3;
}

int ts_open_eigs(lua_State *L)
{
    lua_newtable(L);
    lua_pushcfunction(L, l_solve), lua_setfield(L, -2, "solve");
    ts_set_integer(L, "most_pairs", TS_MOST_EIGENPAIRS);
    ts_set_integer(L, "largest_basis", TS_LARGEST_BASIS);
    return 1;
}
