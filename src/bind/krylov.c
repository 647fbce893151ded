/* tessera.core.krylov: solvers, for tessera.krylov, which has checked the kinds of the options. */

#include "bind/objects.h"
#include "bind/operator.h"
#include "krylov/solver.h"

int ts_open_krylov(lua_State *L);

static const char SOLVER[] = "tessera.solver";

typedef struct boxed_solver {
    ts_solver *solver;
    ts_array shape; /* no storage */
    bool busy;
} boxed_solver;

/* solve's arguments, and then what it takes from its options. */
enum { SELF = 1, CALLER, MATRIX, RIGHT_SIDE, OPTIONS, PRECONDITIONER, GUESS, DIAGONAL };

static int l_free(lua_State *L)
{
    boxed_solver *box = luaL_checkudata(L, 1, SOLVER);
    if (box->busy) return 0;
    ts_solver_free(box->solver);
    box->solver = NULL;
    return 0;
}

/* new(caller, like, method, precision, options, reserve) */
static int l_new(lua_State *L)
{
    const char *caller = luaL_checkstring(L, 1);
    luaL_checktype(L, 5, LUA_TTABLE);
    const ts_solver_plan plan = {
        ts_check_choice(L, 3, caller, "option 'method'", ts_krylov_method_names),
        ts_check_choice(L, 4, caller, "option 'precision'",
                        (const char *const[]){"f64", "f32", "f16", "bf16", NULL}),
        ts_integer_field(L, 5, "restart", TS_DEFAULT_RESTART)};
    const bool reserve = lua_toboolean(L, 6);
    boxed_solver *box = lua_newuserdatauv(L, sizeof *box, 0);
    *box = (boxed_solver){0};
    luaL_setmetatable(L, SOLVER);
    const ts_vector like = ts_check_vector(L, 2, caller, reserve ? "option 'like'" : "b");
    box->shape = *ts_vector_whole(&like);
    if (box->shape.rank == 0) ts_raise(L, "%s: a vector needs at least one axis", caller);
    ts_space *space;
    ts_error err;
    ts_status status =
        ts_space_new(&like, &space, &err) ?: ts_solver_new(space, plan, &box->solver, &err);
    if (!status && reserve)
        status = ts_solver_reserve(box->solver, ts_is_complex(box->shape.dtype), &err);
    if (status) ts_solver_free(box->solver), box->solver = NULL;
    ts_check_status(L, caller, status, &err);
    ts_pace_collector(L);
    return 1;
}

/* The array at index, through a second one that takes its place and that no script can free. NULL
 * for nil. */
static const ts_vector *hold_vector(lua_State *L, int index, const char *caller, const char *what,
                                    const ts_array *shape, ts_vector *out)
{
    if (lua_isnil(L, index) && index != RIGHT_SIDE) return NULL;
    *out = ts_check_vector(L, index, caller, what);
    const ts_array *whole = ts_vector_whole(out);
    if (!ts_array_same_shape(whole, shape) && !(index == DIAGONAL && whole->rank == 0))
        ts_raise(L, "%s: %s must have the shape %s, not %s", caller, what,
                 ts_describe_shape(shape->rank, shape->shape).text,
                 ts_describe_shape(whole->rank, whole->shape).text);
    ts_push_vector(L, out);
    lua_replace(L, index);
    return out;
}

static void read_preconditioner(lua_State *L, const char *caller, ts_linear_problem *p)
{
    if (lua_type(L, PRECONDITIONER) == LUA_TSTRING) {
        static const char *const names[] = {"none", "jacobi", "chebyshev", NULL};
        p->preconditioner = ts_check_choice(L, PRECONDITIONER, caller, "option 'precond'", names);
    } else if (!lua_isnil(L, PRECONDITIONER)) {
        p->preconditioner = TS_BY_OPERATOR;
        p->m = ts_check_operator(L, PRECONDITIONER, caller, "the preconditioner");
    }
    p->degree = ts_integer_field(L, OPTIONS, "degree", TS_DEFAULT_DEGREE);
    p->bounds[0] = ts_number_field(L, OPTIONS, "lower", 0);
    p->bounds[1] = ts_number_field(L, OPTIONS, "upper", 0);
}

static void push_info(lua_State *L, const ts_solution *solution)
{
    lua_createtable(L, 0, 6);
    ts_set_flag(L, "converged", solution->reason == TS_CONVERGED);
    ts_set_text(L, "reason", ts_stop_reason_names[solution->reason]);
    ts_set_integer(L, "iterations", solution->iterations);
    ts_set_number(L, "residual", solution->residual);
    ts_set_text(L, "precision", ts_dtype_names[solution->precision]);
    ts_push_numbers(L, solution->iterations + 1, solution->history);
    lua_setfield(L, -2, "history");
}

/* Pushes x and info. It runs protected, so that the solver is busy until both are made. */
static int solve_and_push(lua_State *L)
{
    const boxed_solver *box = lua_touserdata(L, SELF);
    const char *caller = lua_tostring(L, CALLER);
    static const char *const fields[] = {"precond", "x0", "diagonal"};
    for (int k = 0; k < 3; k++) lua_getfield(L, OPTIONS, fields[k]);
    if (!lua_isnil(L, DIAGONAL) && !ts_test_split(L, DIAGONAL))
        ts_check_operand(L, DIAGONAL, caller);
    ts_vector held[3];
    ts_linear_problem p = {
        ts_check_operator(L, MATRIX, caller, "A"),
        hold_vector(L, RIGHT_SIDE, caller, "b", &box->shape, &held[0]),
        hold_vector(L, GUESS, caller, "x0", &box->shape, &held[1]),
        ts_number_field(L, OPTIONS, "tol", TS_DEFAULT_TOL),
        ts_integer_field(L, OPTIONS, "max_iterations", TS_DEFAULT_ITERATIONS),
        .diagonal = hold_vector(L, DIAGONAL, caller, "the diagonal", &box->shape, &held[2])};
    read_preconditioner(L, caller, &p);

    ts_solution solution;
    ts_error err;
    const ts_status status = ts_solver_run(box->solver, &p, &solution, &err);
    if (status) ts_pass_on_failure(L, MATRIX), ts_pass_on_failure(L, PRECONDITIONER);
    ts_check_status(L, caller, status, &err);
    const bool checks = lua_getfield(L, OPTIONS, "check") == LUA_TNIL || lua_toboolean(L, -1);
    if (checks && solution.reason != TS_CONVERGED) {
        ts_explain_stop(&solution, p.tol, &err);
        ts_check_status(L, caller, TS_INVALID, &err);
    }
    ts_push_vector(L, solution.x);
    push_info(L, &solution);
    return 2;
}

/* solve(solver, caller, A, b, options) -> the solver's own x, and info */
static int l_solve(lua_State *L)
{
    boxed_solver *box = luaL_checkudata(L, SELF, SOLVER);
    const char *caller = luaL_checkstring(L, CALLER);
    luaL_checktype(L, OPTIONS, LUA_TTABLE);
    if (!box->solver) ts_raise(L, "%s: the plan has been closed", caller);
    if (box->busy)
        ts_raise(L, "%s: the plan is in use; a solve inside a solve needs a plan of its own",
                 caller);
    lua_settop(L, OPTIONS);
    lua_pushcfunction(L, solve_and_push);
    for (int arg = SELF; arg <= OPTIONS; arg++) lua_pushvalue(L, arg);
    box->busy = true;
    const int outcome = lua_pcall(L, OPTIONS, 2, 0);
    box->busy = false;
    if (outcome != LUA_OK) return lua_error(L);
    ts_pace_collector(L);
    return 2;
}

int ts_open_krylov(lua_State *L)
{
    luaL_newmetatable(L, SOLVER);
    luaL_setfuncs(L, (const luaL_Reg[]){{"__gc", l_free}, {"__close", l_free}, {NULL, NULL}}, 0);
    lua_newtable(L);
    luaL_setfuncs(
        L, (const luaL_Reg[]){{"new", l_new}, {"solve", l_solve}, {"free", l_free}, {NULL, NULL}},
        0);
    return 1;
}
