/* The C half of ts.amr. The Lua half checks the options; this one, what memory safety needs. */
#include "bind/amr.h"

#include "amr/device_physics.h"
#include "amr/measure.h"
#include "base/progress.h"
#include "bind/device.h"
#include "bind/inline.h"
#include "bind/objects.h"
#include "comm/comm.h"

int ts_open_amr(lua_State *L);

static const char SIMULATION[] = "tessera.simulation";
enum { STATE = 2, MOST_FIELDS = 256 };

static double number_in(lua_State *L, int table, const char *field, int index)
{
    const int top = lua_gettop(L);
    lua_getfield(L, table, field);
    if (index) lua_geti(L, -1, index);
    const double value = lua_isboolean(L, -1) ? lua_toboolean(L, -1) : luaL_optnumber(L, -1, 0);
    lua_settop(L, top);
    return value;
}

static int64_t count_in(lua_State *L, int table, const char *field, int index, int64_t most)
{
    const double value = number_in(L, table, field, index);
    if (!(value >= 0 && value <= (double)most))
        ts_raise(L, "simulation: '%s' must be at most %lld, not %.17g", field, (long long)most,
                 value);
    return (int64_t)value;
}

static ts_mesh_setup read_setup(lua_State *L, bool differences)
{
    ts_mesh_setup s = {(int)count_in(L, 1, "dimension", 0, 3),
                       (int)count_in(L, 1, "levels", 0, TS_MOST_LEVELS),
                       count_in(L, 1, "fields", 0, MOST_FIELDS),
                       .courant = number_in(L, 1, "cfl", 0),
                       .fixed_dt = number_in(L, 1, "dt", 0),
                       .regrid_interval = count_in(L, 1, "regrid", 0, INT32_MAX),
                       .margin = number_in(L, 1, "margin", 0),
                       .unordered = count_in(L, 1, "unordered", 0, 1),
                       .unfused = count_in(L, 1, "unfused", 0, 1)};
    for (int axis = 0; axis < s.dimension; axis++) {
        s.cells[axis] = count_in(L, 1, "cells", axis + 1, INT32_MAX);
        s.patch[axis] = count_in(L, 1, "patch", axis + 1, INT32_MAX);
        if (!s.patch[axis]) s.patch[axis] = ts_default_patch_size(&s, axis, differences);
        s.low[axis] = number_in(L, 1, "low", axis + 1),
        s.high[axis] = number_in(L, 1, "high", axis + 1);
    }
    for (int side = 0; side < 2 * s.dimension; side++)
        s.boundary[side] = (ts_boundary)count_in(L, 1, "boundaries", side + 1, TS_BY_PHYSICS);
    s.device_alone = lua_getfield(L, 1, "device") != LUA_TNIL;
    s.device =
        s.device_alone ? ts_check_device_name(L, lua_gettop(L), "simulation") : ts_default_device();
    lua_pop(L, 1);
    return s;
}

static int release_simulation(lua_State *L)
{
    ts_simulation *sim = luaL_checkudata(L, 1, SIMULATION);
    if (sim->busy) return 0;
    ts_mesh_free(sim->mesh);
    sim->mesh = NULL;
    ts_compiled_physics_release(&sim->compiled);
    return 0;
}

static int call_scheme(lua_State *L)
{
    lua_getfield(L, 1, "uses_differences");
    lua_insert(L, 2);
    lua_call(L, 3, 1);
    return 1;
}

/* It is called between task graphs, on the thread that runs Lua. */
static ts_status ask_scheme(const ts_physics *physics, const double point[3], ts_scheme *scheme,
                            ts_error *err)
{
    ts_simulation *sim = (ts_simulation *)physics;
    lua_State *L = sim->L;
    lua_pushcfunction(L, call_scheme);
    lua_pushvalue(L, STATE);
    for (int axis = 0; axis < 3; axis++) lua_pushnumber(L, point[axis]);
    sim->busy = true;
    const bool failed = lua_pcall(L, 4, 1, 0);
    sim->busy = false;
    *scheme = lua_toboolean(L, -1) ? TS_DIFFERENCES : TS_FINITE_VOLUMES;
    if (failed)
        ts_error_format(err, "%s",
                        lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1)
                                                       : "the function 'scheme' failed");
    lua_pop(L, 1);
    return failed ? TS_INVALID : TS_OK;
}

static int l_new(lua_State *L) /* new(layout) -> simulation, patch sizes */
{
    luaL_checktype(L, 1, LUA_TTABLE);
    const ts_physics physics = {.cost = {number_in(L, 1, "costs", 1), number_in(L, 1, "costs", 2)}};
    ts_mesh_setup setup = read_setup(L, physics.cost[TS_DIFFERENCES] > 0);
    ts_report_bytes(L, 16 << 20); /* a guess, since a mesh grows as it runs */
    ts_simulation *sim =
        ts_push_object(L, sizeof *sim + (size_t)setup.fields, 0, SIMULATION, release_simulation);
    for (int field = 0; field < setup.fields; field++)
        sim->odd_axes[field] = (uint8_t)count_in(L, 1, "odd_axes", field + 1, 7);
    setup.odd_axes = sim->odd_axes;
    sim->compiled.physics = physics;
    if (physics.cost[TS_FINITE_VOLUMES] > 0 && physics.cost[TS_DIFFERENCES] > 0)
        sim->compiled.physics.scheme = ask_scheme;
    ts_error err;
    ts_check_status(L, "simulation", ts_mesh_new(&setup, &sim->compiled.physics, &sim->mesh, &err),
                    &err);
    for (int axis = 0; axis < setup.dimension; axis++) lua_pushinteger(L, setup.patch[axis]);
    return 1 + setup.dimension;
}

ts_simulation *ts_check_simulation(lua_State *L, const char *function)
{
    ts_simulation *sim = luaL_checkudata(L, 1, SIMULATION);
    if (!sim->mesh) ts_raise(L, "%s: the simulation has been collected", function);
    if (sim->busy) ts_raise(L, "%s: the function 'scheme' cannot use its own simulation", function);
    return sim;
}

static int l_compile(lua_State *L) /* compile(simulation, text, has_side_effects) */
{
    ts_simulation *sim = ts_check_simulation(L, "simulation");
    ts_error err;
    const ts_status status =
        ts_compile_physics(&sim->compiled, sim->mesh, luaL_checkstring(L, 2), &err);
    ts_check_status(L, "simulation", ts_agree(status, &err), &err);
    sim->compiled.physics.has_side_effects = lua_toboolean(L, 3);
    return 0;
}

ts_simulation *ts_enter_simulation(lua_State *L, const char *function)
{
    ts_simulation *sim = ts_check_simulation(L, function);
    luaL_checktype(L, STATE, LUA_TTABLE);
    if (!sim->compiled.functions) ts_raise(L, "%s: the equations are not compiled", function);
    if (sim->mesh->broken)
        ts_raise(
            L,
            "%s: a change of the mesh failed half way, so the values are lost; load a checkpoint",
            function);
    lua_getfield(L, STATE, "quantities");
    const int count = (int)lua_rawlen(L, -1);
    const char **names = lua_newuserdatauv(L, (size_t)count * sizeof *names, 0);
    for (int i = 0; i < count; i++, lua_pop(L, 1)) {
        lua_rawgeti(L, -2, i + 1);
        names[i] = luaL_checkstring(L, -1);
    }
    lua_getfield(L, STATE, "bound");
    sim->compiled.terms = ts_check_inline(L, -1);
    sim->compiled.quantities = names, sim->compiled.quantity_count = count;
    sim->L = L;
    return sim;
}

static int l_start(lua_State *L)
{
    ts_error err;
    ts_check_status(L, "simulation",
                    ts_mesh_start(ts_enter_simulation(L, "simulation")->mesh, &err), &err);
    return 0;
}

static int l_run(lua_State *L) /* run(simulation, state, until, most steps) */
{
    const double until = luaL_checknumber(L, 3);
    int64_t steps = luaL_checkinteger(L, 4);
    const ts_simulation *sim = ts_enter_simulation(L, "run");
    ts_mesh *mesh = sim->mesh;
    const double start = mesh->time;
    const bool by_time = steps == INT64_MAX;
    ts_progress progress;
    ts_progress_begin(&progress, "simulation", by_time ? until - start : (double)steps);
    ts_error err;
    ts_status status = ts_agree(
        ts_device_physics_capture(mesh->physics->on_device, &sim->compiled.terms, &err), &err);
    for (; !status && mesh->time < until && steps > 0; steps--) {
        status = ts_mesh_step(mesh, until, &err);
        ts_progress_reach(&progress,
                          by_time ? mesh->time - start : progress.total - (double)steps + 1);
    }
    ts_device_physics_forget(mesh->physics->on_device);
    ts_progress_end(&progress);
    ts_check_status(L, "run", status, &err);
    return 0;
}

static int l_status(lua_State *L) /* status(simulation) -> time, steps and so on */
{
    const ts_mesh *mesh = ts_check_simulation(L, "simulation")->mesh;
    lua_newtable(L);
    ts_set_number(L, "time", mesh->time);
    ts_set_number(L, "dt", mesh->dt);
    ts_set_integer(L, "steps", mesh->steps);
    ts_set_integer(L, "cell_updates", mesh->cell_updates);
    ts_set_integer(L, "device_updates", mesh->device_updates);
    int64_t cells = 0;
    lua_newtable(L);
    for (int l = 0; l < mesh->depth; l++) {
        cells += mesh->levels[l].leaf_cells;
        lua_pushinteger(L, mesh->levels[l].count);
        lua_rawseti(L, -2, l + 1);
    }
    lua_setfield(L, -2, "patches");
    ts_set_integer(L, "cell_count", cells);
    return 1;
}

int ts_check_quantity(lua_State *L, const ts_simulation *sim)
{
    const lua_Integer number = luaL_checkinteger(L, 3);
    luaL_argcheck(L, number >= 1 && number <= sim->compiled.quantity_count, 3, "no such quantity");
    return (int)number - 1;
}

static int
l_totals(lua_State *L) /* totals(simulation, state, quantity) -> integral, squares, min, max */
{
    const ts_simulation *sim = ts_enter_simulation(L, "integral");
    ts_totals t;
    ts_error err;
    ts_check_status(L, "integral", ts_mesh_totals(sim->mesh, ts_check_quantity(L, sim), &t, &err),
                    &err);
    lua_pushnumber(L, t.integral), lua_pushnumber(L, t.squares);
    lua_pushnumber(L, t.least), lua_pushnumber(L, t.most);
    return 4;
}

static int l_sample(lua_State *L) /* sample(simulation, state, quantity, x, y, z) -> values */
{
    const int dimension = ts_check_simulation(L, "sample")->mesh->setup.dimension;
    const ts_array *first = ts_check_contiguous(L, 4, TS_F64);
    const double *points[3] = {0};
    for (int axis = 0; axis < dimension; axis++) {
        const ts_array *a = ts_check_contiguous(L, 4 + axis, TS_F64);
        if (!ts_array_same_shape(a, first))
            ts_raise(L, "sample: the coordinates must have one shape");
        points[axis] = ts_array_acquire(a, TS_READ);
    }
    double *out = ts_push_new_array(L, TS_F64, first->rank, first->shape);
    const int result = lua_gettop(L);
    const ts_simulation *sim = ts_enter_simulation(L, "sample");
    ts_error err;
    ts_check_status(L, "sample",
                    ts_mesh_sample(sim->mesh, ts_check_quantity(L, sim), ts_array_count(first),
                                   points, out, &err),
                    &err);
    lua_settop(L, result);
    return 1;
}

int ts_open_amr(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"new", l_new},       {"compile", l_compile}, {"start", l_start},   {"run", l_run},
        {"status", l_status}, {"totals", l_totals},   {"sample", l_sample}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
