#include "comm/comm.h"

int ts_rank(void)
{
    return 0;
}

int ts_rank_count(void)
{
    return 1;
}
