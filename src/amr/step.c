/* Berger and Oliger's order of steps: a level, then the next finer one twice, then the correction.
 */
#include <math.h>
#include <string.h>

#include "amr/between_levels.h"
#include "amr/phase.h"
#include "amr/regrid.h"
#include "base/interrupt.h"

enum { VALUES = TS_RK_STAGES + 1 };

/* Which slot has values[index] of a level's step. The present values are never written, so that the
 * coarsest level's step can be taken again: the results go to the next two slots by turns. */
static int slot_of(const ts_mesh *mesh, int level, int64_t step, int index)
{
    const int turning = ts_turning_slots(&mesh->setup), present = mesh->levels[level].slot;
    if (index > 0 && index < TS_RK_STAGES) return turning + index - 1;
    const int64_t done = step + (index > 0);
    return done ? (present + 2 - (int)(done % 2)) % turning : present;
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
        if (mesh->caution) part = 0;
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
                          .first_order = mesh->caution == TS_FIRST_ORDER,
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
    step.ahead = ts_patch_values(mesh, phase->next ? phase->next : patch, phase->moment.slot).data;
    ts_status status = ts_gather(mesh, phase->level, patch, &phase->moment, room, &step.in, err);
    if (!status)
        status = mesh->physics->update[patch->scheme](mesh->physics, &step, &patch->rate, err);
    if (!status) stand_in_for_stages(phase, patch);
    return status;
}

static ts_status correct_patch(const ts_phase *phase, ts_patch *patch, double *room, ts_error *err)
{
    const ts_mesh *mesh = phase->mesh;
    const int level = phase->level;
    ts_restrict_children(mesh, level, patch, phase->written,
                         slot_of(mesh, level + 1, 2 * phase->step + 1, TS_RK_STAGES), room);
    return ts_correct_fluxes(mesh, level, patch, phase->written, phase->step, err);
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

static ts_status try_step(ts_mesh *mesh, double longest, double until, ts_error *err)
{
    mesh->dt = until - mesh->time <= longest * (1 + 1e-9) ? until - mesh->time : longest;
    if (isinf(mesh->dt))
        return TS_FAIL(err, TS_INVALID, "no wave moves, so give 'dt', or the time to reach");
    if (!(mesh->time + mesh->dt > mesh->time))
        return TS_FAIL(err, TS_INVALID, "at time %g the step is %g, which cannot advance it",
                       mesh->time, mesh->dt);
    return ts_graph_run(mesh->graph, step_loop, mesh, err);
}

/* Waves can speed up within a step, as when a shock forms or gas flows in. A step that they outran
 * is taken again, shorter. One that left unfit values is taken with more caution too. */
static ts_status take_step(ts_mesh *mesh, double until, ts_error *err)
{
    enum { STEPS_FROM_REST = 1024, MOST_FAILURES = 5, MOST_CUT = 8 };
    const double courant = mesh->setup.courant, fixed = mesh->setup.fixed_dt;
    const double expected =
        mesh->rate > 0 ? mesh->rate : courant * STEPS_FROM_REST / (until - mesh->time);
    double longest = fixed > 0 ? fixed : courant / expected;
    for (int failures = 0;;) {
        mesh->caution = failures < TS_FIRST_ORDER ? (ts_caution)failures : TS_FIRST_ORDER;
        const ts_status status = try_step(mesh, longest, until, err);
        mesh->caution = TS_NO_CAUTION;
        if (status == TS_INVALID && ++failures <= (fixed > 0 ? TS_FIRST_ORDER : MOST_FAILURES)) {
            if (fixed == 0) longest = mesh->dt / (1 << failures);
            continue;
        }
        if (status) return status;
        const double rate = ts_largest_rate(mesh);
        if (fixed > 0 || rate * mesh->dt <= fmax(1, 1.25 * courant)) {
            /* Speeds that pass through zero say nothing of the step after. */
            mesh->rate = rate > 0 ? fmax(rate, expected / 2) : expected;
            return TS_OK;
        }
        longest = fmax(courant / rate, mesh->dt / MOST_CUT);
    }
}

ts_status ts_mesh_step(ts_mesh *mesh, double until, ts_error *err)
{
    const ts_mesh_setup *s = &mesh->setup;
    const double last_dt = mesh->dt;
    ts_status status = take_step(mesh, until, err);
    if (status) {
        mesh->dt = last_dt;
        return status;
    }
    mesh->time = mesh->dt == until - mesh->time ? until : mesh->time + mesh->dt;
    mesh->steps++;
    for (int l = 0; l < mesh->depth; l++) {
        mesh->levels[l].slot = slot_of(mesh, l, (INT64_C(1) << l) - 1, TS_RK_STAGES);
        mesh->cell_updates += mesh->levels[l].leaf_cells << l;
    }
    if (s->levels == 1 || !s->regrid_interval || mesh->steps % s->regrid_interval) return TS_OK;
    /* A regrid cannot stop half way. */
    ts_hold_interrupts(true);
    status = ts_regrid(mesh, err);
    ts_hold_interrupts(false);
    return status;
}
