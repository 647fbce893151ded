#ifndef TS_BIND_AMR_H
#define TS_BIND_AMR_H
#include "amr/compiled.h"
#include "bind/bind.h"

typedef struct ts_simulation {
    ts_compiled_physics compiled;
    ts_mesh *mesh;
    lua_State *L; /* whose argument 2 is the state, during a call */
    bool busy;
    uint8_t odd_axes[];
} ts_simulation;

/* The simulation at argument 1, and the quantity, from 0, that argument 3 numbers from 1. */
ts_simulation *ts_check_simulation(lua_State *L, const char *function);
int ts_check_quantity(lua_State *L, const ts_simulation *sim);

/* For a call on (simulation, state, ...), whose state is as lua/tessera/amr/simulation.lua makes
 * it. Readies the user's terms, and leaves values on the stack for as long as those are used. */
ts_simulation *ts_enter_simulation(lua_State *L, const char *function);
#endif
