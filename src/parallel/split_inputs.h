/* A split launch's arrays, as each piece sees them. For this folder alone. */
#ifndef TS_SPLIT_INPUTS_H
#define TS_SPLIT_INPUTS_H
#include "parallel/split_launch.h"
#include "parallel/split_route.h"

/* Each list has an entry for each of the plan's arrays. */
typedef struct ts_split_inputs {
    ts_kernel *kernel;
    int64_t count;
    const ts_split *lead; /* the work goes where its pieces are; NULL if no split array is used */
    ts_split_home home;
    const ts_array **given;
    const ts_split **members; /* those that are used and have the lead's home */
    ts_array *bound;          /* what the kernel sees now; no references */
    ts_array *copies;         /* of plain arrays: a list for each local piece */
} ts_split_inputs;

/* Refuses arrays that cannot share a launch. The caller ends the inputs after a failure too. */
ts_status ts_split_inputs_begin(ts_split_inputs *inputs, ts_kernel *kernel, ts_error *err);
void ts_split_inputs_end(ts_split_inputs *inputs);

/* Shows the kernel each array as if it were in one piece. It may be analysed so, but not run. */
void ts_bind_whole(const ts_split_inputs *inputs);

/* All that a launch's analysis depends on, of the arrays that ts_bind_whole has bound. */
uint64_t ts_hash_inputs(const ts_split_inputs *inputs, uint64_t seed);

/* Pads the split arrays, and copies plain ones to the devices that lack them. */
ts_status ts_split_inputs_supply(const ts_split_inputs *inputs, ts_error *err);

/* Shows the kernel a local piece. A launch that exchanges nothing needs no route. */
void ts_bind_piece(const ts_split_inputs *inputs, const ts_route *route, int piece);

/* Readies a piece's split arrays on its device, with the halos that their shapes leave out. */
ts_status ts_acquire_piece(const ts_split_inputs *inputs, int piece, ts_error *err);

/* Collective. Adds to each plain array what the pieces have added to their copies of it. */
ts_status ts_return_sums(const ts_split_inputs *inputs, ts_error *err);
#endif
