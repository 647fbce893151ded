/* What the files behind space.h share. */
#ifndef TS_KRYLOV_SPACE_PRIVATE_H
#define TS_KRYLOV_SPACE_PRIVATE_H
#include "krylov/space.h"

typedef struct ts_space_piece {
    ts_device *device;
    ts_runs runs;
    ts_buffer *scalars, *partials;
    ts_device_kernel *step[TS_DTYPES], *totals;
} ts_space_piece;

struct ts_space {
    ts_array shape; /* no storage */
    ts_split cuts;  /* a split array with the vectors' cuts and no elements; or nothing */
    ts_split_form form;
    int64_t size;
    bool distributed, on_host, backwards;
    bool resident; /* the scalars are summed on the one device */
    bool host_is_behind;
    ts_summation *sum;
    void *sum_context;
    ts_pair *partials; /* the host's */
    ts_pair scalars[TS_SCALARS];
    int piece_count;
    ts_space_piece pieces[TS_MOST_DEVICES];
};

typedef struct ts_pass_facts {
    int vectors, written, sums;
} ts_pass_facts;
extern const ts_pass_facts ts_facts_of_passes[TS_PASS_COUNT];

static inline int ts_step_sums(const ts_step *step)
{
    return step->summed ? ts_facts_of_passes[step->pass].sums : 0;
}

static inline ts_access ts_step_access(const ts_step *step, int k)
{
    return ts_facts_of_passes[step->pass].written >> k & 1 ? TS_READ_WRITE : TS_READ;
}

/* The place in a sweep's work: its steps, and the scalars that they sum. */
typedef struct ts_sweep_work {
    int count, first, sums;
    const ts_step *steps;
} ts_sweep_work;

/* The room that ts_sweep_on_host needs for partial sums. */
int64_t ts_host_partials(const ts_runs *runs);
ts_status ts_sweep_on_host(ts_space *space, const ts_sweep_work *work, ts_error *err);

ts_status ts_open_device_piece(ts_space *space, ts_space_piece *piece, ts_error *err);
ts_status ts_sweep_on_devices(ts_space *space, const ts_sweep_work *work, ts_error *err);
ts_status ts_fetch_scalars(ts_space *space, ts_error *err);

/* Adds these scalars up over the ranks, on the host. */
ts_status ts_sum_over_ranks(ts_space *space, int first, int count, ts_error *err);
#endif
