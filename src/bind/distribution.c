#include "bind/distribution.h"

#include "comm/comm.h"

enum { MOST_LOOKAHEAD = 64 };

static ts_rank_grid check_grid(lua_State *L, const char *function)
{
    if (!lua_istable(L, -1) || lua_rawlen(L, -1) != 2)
        ts_raise(L, "%s: option 'grid' must list the rows and columns of ranks, as in {2, 3}",
                 function);
    int64_t sides[2];
    for (int i = 0; i < 2; i++) {
        lua_rawgeti(L, -1, i + 1);
        sides[i] = ts_check_integer(L, -1, function, "a side of option 'grid'");
        lua_pop(L, 1);
    }
    const int ranks = ts_rank_count();
    if (sides[0] < 1 || ranks % sides[0] || sides[1] != ranks / sides[0])
        ts_raise(L, "%s: a grid of %lld by %lld does not fit the job's %d rank%s", function,
                 (long long)sides[0], (long long)sides[1], ranks, ranks == 1 ? "" : "s");
    return (ts_rank_grid){(int)sides[0], (int)sides[1]};
}

ts_distribution ts_option_distribution(lua_State *L, int arg, const char *function)
{
    ts_distribution how = {0};
    const int top = lua_gettop(L);
    if (ts_get_option(L, arg, "grid")) how.grid = check_grid(L, function);
    if (ts_get_option(L, arg, "lookahead")) {
        const int64_t steps = ts_check_integer(L, -1, function, "option 'lookahead'");
        if (steps < 0 || steps > MOST_LOOKAHEAD)
            ts_raise(L, "%s: option 'lookahead' must be from 0 to %d, not %lld", function,
                     MOST_LOOKAHEAD, (long long)steps);
        how.lookahead = (int)steps + 1;
    }
    lua_settop(L, top);
    return how;
}
