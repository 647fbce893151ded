/* A covariance and its parameters, as lua/tessera/geo/covariance.lua lays them out. */
#ifndef TS_BIND_GEO_COVARIANCE_H
#define TS_BIND_GEO_COVARIANCE_H
#include "bind/bind.h"
#include "geo/sites.h"
#include "geo/user_functions.h"

/* For sites with these coordinates. `functions` is where any of the user's will be kept. */
ts_covariance ts_check_covariance(lua_State *L, int arg, const ts_coordinates *coordinates,
                                  ts_user_functions *functions);

/* Makes the covariance's functions ready, and sets its digest. Takes the layout from the top of the
 * stack, and leaves values there that must stay while the functions are in use. */
void ts_refresh_functions(lua_State *L, const char *function, ts_covariance *covariance);

/* From a table by position. An absent parameter is NaN. */
ts_parameters ts_check_parameters(lua_State *L, int arg, const ts_covariance *covariance,
                                  bool complete);
#endif
