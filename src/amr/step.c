/* Berger and Oliger's order of steps: a level, then the next finer one twice, then the correction.
 */
#include <math.h>
#include <string.h>

#include "amr/between_levels.h"
#include "amr/phase.h"
#include "amr/regrid.h"
#include "base/interrupt.h"
#include "comm/comm.h"

enum { VALUES = TS_RK_STAGES + 1 };

/* Which slot has values[index] of a level's step. The first and last trade places at each step. */
static int slot_of(const ts_mesh *mesh, int level, int64_t step, int index)
{
    if (index > 0 && index < TS_RK_STAGES) return index + 1;
    return (int)((mesh->levels[level].slot + step + (index > 0)) % 2);
}

/* The input of a fine stage, from the dense output of the coarse step that is `part` done, as
 * weights of dt k_1 .. dt k_4. The stages' own errors are copied too, or RK4 would lose two orders
 * at the border (McCorquodale and Colella, 2011). */
static void stage_from_slopes(double part, int stage, double *k)
{
    static const double first[] = {1, 0, 0, 0}, second[] = {-3, 2, 2, -1}, third[] = {4, -4, -4, 4};
    static const double jacobian[] = {0, -4, 4, 0};
    const double h = 0.5;
    for (int i = 0; i < TS_RK_STAGES; i++) {
        const double value = part * (first[i] + part * (second[i] / 2 + part * third[i] / 6));
        const double rate = first[i] + part * (second[i] + part * third[i] / 2);
        const double curve = second[i] + part * third[i];
        const double further =
            h / 2 * curve + h * h / 8 * (third[i] + (stage == 2 ? -1 : 1) * jacobian[i]);
        k[i] = value + (stage == 0   ? 0
                        : stage == 3 ? h
                                     : h / 2) *
                           (rate + (stage < 2 ? 0 : further));
    }
}

static void coarse_weights(const ts_mesh *mesh, double part, int stage, double weights[VALUES])
{
    if (mesh->stages == 1) {
        memcpy(weights, (double[VALUES]){1 - part, [TS_RK_STAGES] = part},
               VALUES * sizeof *weights);
        return;
    }
    /* Each slope, as a blend of the step's stored values. */
    static const double slopes[TS_RK_STAGES][VALUES] = {
        {-2, 2, 0, 0, 0}, {-2, 0, 2, 0, 0}, {-1, 0, 0, 1, 0}, {2, -2, -4, -2, 6}};
    double k[TS_RK_STAGES];
    stage_from_slopes(part, stage, k);
    for (int v = 0; v < VALUES; v++) {
        weights[v] = v == 0;
        for (int i = 0; i < TS_RK_STAGES; i++) weights[v] += k[i] * slopes[i][v];
    }
}

static ts_moment moment_of(const ts_mesh *mesh, int level, int64_t step, int stage)
{
    static const double advance[TS_RK_STAGES] = {0, 0.5, 0.5, 1};
    ts_moment m = {slot_of(mesh, level, step, stage),
                   mesh->time + ((double)step + advance[stage]) * ldexp(mesh->dt, -level),
                   {0}};
    if (level == 0) return m;
    double weights[VALUES];
    coarse_weights(mesh, (double)(step % 2) / 2, stage, weights);
    for (int v = 0; v < VALUES; v++) m.coarse[slot_of(mesh, level - 1, step / 2, v)] = weights[v];
    return m;
}

/* Neighbours that use differences need values at their stages. */
static void stand_in_for_stages(const ts_phase *phase, const ts_patch *patch)
{
    if (ts_stages(patch->scheme) == phase->mesh->stages) return;
    ts_cells v[VALUES];
    for (int i = 0; i < VALUES; i++)
        v[i] =
            ts_patch_values(phase->mesh, patch, slot_of(phase->mesh, phase->level, phase->step, i));
    ts_cells_blend(&v[1], &v[0], &(ts_blend){2, {0, v[TS_RK_STAGES].data - v[0].data}, {0.5, 0.5}});
    ts_cells_copy(&v[2], &v[1]);
    ts_cells_copy(&v[3], &v[TS_RK_STAGES]);
}

static ts_patch_step step_of(const ts_phase *phase, const ts_patch *patch)
{
    const ts_mesh *mesh = phase->mesh;
    ts_patch_step step = {.stage = phase->stage,
                          .dt = ldexp(mesh->dt, -phase->level),
                          .fluxes = patch->keeps_fluxes ? ts_patch_fluxes(mesh, patch, phase->step)
                                                        : NULL};
    for (int i = 0; i < VALUES; i += TS_RK_STAGES / mesh->stages)
        step.values[i] =
            ts_patch_values(mesh, patch, slot_of(mesh, phase->level, phase->step, i)).data;
    for (int side = 0; side < 2 * mesh->setup.dimension; side++)
        if (mesh->setup.boundary[side] != TS_PERIODIC &&
            patch->at[side / 2] == side % 2 * (mesh->levels[phase->level].extent[side / 2] - 1))
            step.sides |= 1U << side;
    return step;
}

static ts_status update_patch(const ts_phase *phase, ts_patch *patch, double *room, ts_error *err)
{
    const ts_mesh *mesh = phase->mesh;
    if (phase->stage >= ts_stages(patch->scheme)) return TS_OK;
    ts_patch_step step = step_of(phase, patch);
    step.scratch = room + TS_ROOM_PATCHES * ts_mesh_padded_size(mesh);
    ts_status status = ts_gather(mesh, phase->level, patch, &phase->moment, room, &step.in, err);
    if (!status)
        status = mesh->physics->update[patch->scheme](mesh->physics, &step, &patch->rate, err);
    if (!status) stand_in_for_stages(phase, patch);
    return status;
}

static ts_status correct_patch(const ts_phase *phase, ts_patch *patch, double *room, ts_error *err)
{
    return ts_correct_patch(phase->mesh, phase->level, patch, phase->written, phase->step, room,
                            err);
}

static void submit_level(ts_graph *graph, ts_mesh *mesh, int l, int64_t step)
{
    const ts_level *level = &mesh->levels[l];
    const bool finest = l + 1 == mesh->depth;
    const ts_routes *upward = step % 2 ? &level->upward : NULL;
    ts_phase phase = {mesh,
                      l,
                      "update",
                      update_patch,
                      level->stepped,
                      .step = step,
                      .routes = {&level->halo},
                      .step_of = step_of,
                      .after_update = stand_in_for_stages};
    for (; phase.stage < mesh->stages; phase.stage++) {
        const bool last = phase.stage + 1 == mesh->stages;
        phase.moment = moment_of(mesh, l, step, phase.stage);
        phase.written = slot_of(mesh, l, step, last ? TS_RK_STAGES : phase.stage + 1);
        phase.routes[1] = last && finest ? upward : NULL;
        ts_submit_phase(graph, phase);
    }
    if (finest || ts_graph_failed(graph)) return;
    submit_level(graph, mesh, l + 1, 2 * step);
    submit_level(graph, mesh, l + 1, 2 * step + 1);
    ts_submit_phase(graph,
                    (ts_phase){mesh, l, "correct", correct_patch, level->corrected, .step = step,
                               .written = phase.written, .routes = {&level->halo, upward}});
}

static void step_loop(ts_graph *graph, void *mesh)
{
    submit_level(graph, mesh, 0, 0);
}

static ts_status take_step(ts_mesh *mesh, double until, ts_error *err)
{
    if (mesh->broken)
        return TS_FAIL(err, TS_INVALID, "an earlier step failed half way; load a checkpoint");
    const double stable =
        mesh->setup.fixed_dt > 0 ? mesh->setup.fixed_dt : mesh->setup.courant / mesh->rate;
    const bool last = until - mesh->time <= stable * (1 + 1e-9);
    mesh->dt = last ? until - mesh->time : stable;
    if (!(mesh->time + mesh->dt > mesh->time) || !isfinite(mesh->dt))
        return TS_FAIL(err, TS_INVALID, "at time %g the step is %g, which cannot advance it",
                       mesh->time, mesh->dt);
    const ts_status status = ts_graph_run(mesh->graph, step_loop, mesh, err);
    /* A lone level's present values are not written during its step. */
    mesh->broken = status && mesh->depth > 1;
    if (status) return status;
    mesh->levels[0].slot ^= 1;
    mesh->time = last ? until : mesh->time + mesh->dt;
    mesh->steps++;
    for (int l = 0; l < mesh->depth; l++) mesh->cell_updates += mesh->levels[l].leaf_cells << l;
    ts_collect_rate(mesh);
    const int64_t interval = mesh->setup.levels > 1 ? mesh->setup.regrid_interval : 0;
    return interval && mesh->steps % interval == 0 ? ts_regrid(mesh, err) : TS_OK;
}

/* Fine levels overwrite their values as they go, so an interrupt waits for the step's end. */
ts_status ts_mesh_step(ts_mesh *mesh, double until, ts_error *err)
{
    if (mesh->setup.levels == 1) return take_step(mesh, until, err);
    ts_status status = ts_agree(ts_poll_interrupt(err), err);
    ts_hold_interrupts(true);
    if (!status) status = take_step(mesh, until, err);
    ts_hold_interrupts(false);
    return status;
}
