/* What other bindings and the command need of the ranks. */
#ifndef TS_BIND_MPI_H
#define TS_BIND_MPI_H
#include <lua.h>
#include <stdint.h>

/* A hash of the value at index that is the same on ranks that hold the same data. It covers
 * numbers, text, arrays and what tables and frames hold; of anything else, only the type. */
uint64_t ts_digest(lua_State *L, int index);

/* ts_meet on the digest of the values from index `first` to `last`. Raises on a difference. */
void ts_meet_on_values(lua_State *L, const char *function, int first, int last);

/* Takes away two ways in which ranks would differ: gives math.random and unseeded generators one
 * seed on all, and `pairs` one order. Collective. */
void ts_make_ranks_alike(lua_State *L);

/* (work, ...) -> work's result. Meanwhile each rank draws from generators of its own, and
 * afterwards those that were shared are so again. Collective, among ranks that have met. */
int ts_call_with_own_draws(lua_State *L);
#endif
