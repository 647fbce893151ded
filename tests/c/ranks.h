/* For a test program that may run under a launcher. It calls ts_finish_job at its end. */
#ifndef TS_TEST_RANKS_H
#define TS_TEST_RANKS_H
#include <stdio.h>
#include <stdlib.h>

#include "comm/job.h"

static inline void find_no_place(char place[TS_PLACE_SIZE])
{
    *place = 0;
}

static inline void give_up(const char *why)
{
    printf("not ok %s\n", why ? why : "interrupted");
    exit(1);
}

static inline void join_job(void)
{
    static const ts_job_hooks hooks = {find_no_place, give_up};
    const ts_launcher launcher = ts_find_launcher();
    ts_error err;
    if (ts_start_job(&launcher, &hooks, &err)) give_up(err.message);
}
#endif
