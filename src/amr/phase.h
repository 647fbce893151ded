/* Enclave tasking. A phase does one thing to some patches of a level: first to the skeleton, whose
 * results then travel to other ranks while the enclaves are done. No graph of patches is built: a
 * phase's tasks are independent, and only the skeleton waits for the messages of earlier phases. */
#ifndef TS_PHASE_H
#define TS_PHASE_H
#include "amr/gather.h"

typedef struct ts_mesh_post ts_mesh_post;
ts_status ts_mesh_post_new(ts_mesh_post **out, ts_error *err);
void ts_mesh_post_free(ts_mesh_post *post); /* accepts NULL */

typedef struct ts_phase ts_phase;

/* `room` holds TS_ROOM_PATCHES padded patches, and then the physics' scratch. */
typedef ts_status ts_patch_action(const ts_phase *phase, ts_patch *patch, double *room,
                                  ts_error *err);

struct ts_phase {
    ts_mesh *mesh;
    int level;
    const char *kind;
    ts_patch_action *action;
    ts_work work; /* none, for a phase that only sends */

    /* For the action. */
    ts_moment moment;
    int64_t step; /* of this level, within the coarsest level's */
    int stage;
    const ts_patch *next; /* in the batch, or NULL */

    int written; /* the slot that the routes carry */
    const ts_routes *routes[2];

    /* For an update, whose enclaves may go to a device: what the action does around the scheme. */
    ts_patch_step (*step_of)(const ts_phase *phase, const ts_patch *patch); /* not yet gathered */
    void (*after_update)(const ts_phase *phase, const ts_patch *patch);
};

/* The tasks' priorities. A device gets its first work before the CPU starts on the skeleton. */
enum { TS_MESSAGES, TS_FOR_DEVICES, TS_SKELETON, TS_ENCLAVES };

/* Item i of the phase's work. */
static inline ts_patch *ts_phase_patch(const ts_phase *phase, int64_t i)
{
    return &phase->mesh->levels[phase->level].patches[phase->work.patches[i]];
}

/* A task's body that does the action to the work from its row to before its column. */
ts_status ts_run_batch(const ts_task *task, ts_worker *worker, ts_error *err);

void ts_submit_phase(ts_graph *graph, ts_phase described);
#endif
