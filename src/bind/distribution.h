#ifndef TS_BIND_DISTRIBUTION_H
#define TS_BIND_DISTRIBUTION_H
#include "bind/bind.h"
#include "tile/matrix.h"

/* The options `grid` and `lookahead` of the table at `arg`. */
ts_distribution ts_option_distribution(lua_State *L, int arg, const char *function);
#endif
