#include "amr/compiled.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "amr/device_physics.h"
#include "base/embed.h"
#include "base/memory.h"
#include "parallel/launch.h"

TS_EMBED(ts_inline_text, "kernels/inline.h");
TS_EMBED(ts_mesh_call_text, "kernels/mesh_call.h");
TS_EMBED(ts_mesh_text, "kernels/mesh.inc");
TS_EMBED(ts_mesh_cpu_text, "kernels/mesh_cpu.inc");
TS_EMBED(ts_inline_device_text, "kernels/inline_device.h");
TS_EMBED(ts_mesh_device_text, "kernels/mesh_device.inc");
TS_EMBED(ts_mesh_parcel_text, "kernels/mesh_parcel.inc");
TS_EMBED(ts_mesh_cells_text, "kernels/mesh_cells.inc");
TS_EMBED(ts_mesh_volumes_text, "kernels/mesh_volumes.inc");
TS_EMBED(ts_mesh_stencils_text, "kernels/mesh_stencils.inc");
TS_EMBED(ts_mesh_differences_text, "kernels/mesh_differences.inc");

typedef int mesh_function(ts_mesh_call *call);

typedef enum function {
    VOLUMES,
    DIFFERENCES,
    RATE,
    INITIAL,
    BOUNDARY,
    FLAG,
    UNFIT,
    PROJECT,
    EVALUATE,
    DIAGNOSE,
    FUNCTIONS
} function;
static const char *const NAMES[FUNCTIONS] = {
    "update_volumes", "update_differences", "find_rate",     "set_initial", "set_boundary",
    "flag_cells",     "find_unfit",         "project_cells", "evaluate",    "diagnose"};

struct ts_mesh_functions {
    mesh_function *of[FUNCTIONS];
};

static ts_mesh_call call_on(const ts_physics *physics, const ts_placed_cells *p, int choice)
{
    const ts_cells *c = &p->cells;
    ts_mesh_call call = {((const ts_compiled_physics *)physics)->terms.slots,
                         c->data,
                         .field_stride = c->field_stride,
                         .time = p->time,
                         .level = p->level,
                         .choice = choice};
    for (int axis = 0; axis < 3; axis++) {
        call.count[axis] = c->count[axis], call.stride[axis] = c->stride[axis],
        call.first[axis] = c->first[axis];
        call.low[axis] = p->low[axis], call.spacing[axis] = p->spacing[axis];
    }
    return call;
}

static ts_status explain(const ts_compiled_physics *compiled, const ts_mesh_call *call, int why,
                         ts_error *err)
{
    char place[128];
    int used = snprintf(place, sizeof place, "at time %.9g", call->time);
    for (int axis = 0; axis < compiled->dimension; axis++)
        used += snprintf(place + used, sizeof place - (size_t)used, ", %c = %.9g", "xyz"[axis],
                         call -> place[axis]);
    if (why == TS_TERM_FAULT) {
        ts_error fault;
        const ts_status status = ts_inline_fault(
            &compiled->terms, (const int64_t[]){call->fault[0], call->fault[1], call->fault[2]},
            &fault);
        return status == TS_INTERRUPTED ? TS_FAIL(err, status, "%s", fault.message)
                                        : TS_FAIL(err, status, "%.600s (%s)", fault.message, place);
    }
    const char *name = call->fault[0] >= 0 && call->fault[0] < compiled->quantity_count
                           ? compiled->quantities[call->fault[0]]
                           : "the wave speed";
    if (isnan(call->unfit)) return TS_FAIL(err, TS_INVALID, "%s: %.100s is NaN", place, name);
    return TS_FAIL(err, TS_INVALID, "%s: %.100s is %.6g%s", place, name, call->unfit,
                   isinf(call->unfit) ? ""
                   : call->unfit < 0  ? ", which is negative"
                                      : ", but must be positive");
}

static ts_status run(const ts_physics *physics, function f, ts_mesh_call *call, ts_error *err)
{
    const ts_compiled_physics *compiled = (const ts_compiled_physics *)physics;
    if (!compiled->functions->of[f])
        return TS_FAIL(err, TS_INVALID, "%s is not compiled", NAMES[f]);
    const int why = compiled->functions->of[f](call);
    return why ? explain(compiled, call, why, err) : TS_OK;
}

static ts_status update(const ts_physics *physics, function f, const ts_patch_step *step,
                        double *rate, ts_error *err)
{
    ts_mesh_call call = call_on(physics, &step->in, step->first_order);
    call.dt = step->dt, call.stage = step->stage, call.sides = step->sides;
    call.fluxes = step->fluxes, call.scratch = step->scratch, call.rate = *rate,
    call.ahead = step->ahead;
    memcpy(call.values, step->values, sizeof call.values);
    const ts_status status = run(physics, f, &call, err);
    *rate = call.rate;
    return status;
}

static ts_status update_volumes(const ts_physics *physics, const ts_patch_step *step, double *rate,
                                ts_error *err)
{
    return update(physics, VOLUMES, step, rate, err);
}

static ts_status update_differences(const ts_physics *physics, const ts_patch_step *step,
                                    double *rate, ts_error *err)
{
    return update(physics, DIFFERENCES, step, rate, err);
}

static ts_status find_rate(const ts_physics *physics, const ts_placed_cells *p, ts_scheme scheme,
                           double *rate, ts_error *err)
{
    ts_mesh_call call = call_on(physics, p, scheme);
    const ts_status status = run(physics, RATE, &call, err);
    *rate = call.rate;
    return status;
}

static ts_status set_initial(const ts_physics *physics, const ts_placed_cells *p, ts_error *err)
{
    ts_mesh_call call = call_on(physics, p, 0);
    return run(physics, INITIAL, &call, err);
}

static ts_status project(const ts_physics *physics, const ts_placed_cells *p, ts_error *err)
{
    ts_mesh_call call = call_on(physics, p, 0);
    return run(physics, PROJECT, &call, err);
}

static ts_status set_boundary(const ts_physics *physics, const ts_placed_cells *p, int side,
                              ts_error *err)
{
    ts_mesh_call call = call_on(physics, p, side);
    return run(physics, BOUNDARY, &call, err);
}

static ts_status flag_cells(const ts_physics *physics, const ts_placed_cells *p, bool refined,
                            ts_cell_box *box, ts_error *err)
{
    ts_mesh_call call = call_on(physics, p, refined);
    const ts_status status = run(physics, FLAG, &call, err);
    for (int axis = 0; axis < 3; axis++)
        box->low[axis] = call.box[0][axis], box->high[axis] = call.box[1][axis];
    return status;
}

static bool admits(const ts_physics *physics, const ts_cells *cells)
{
    static const double nowhere[3] = {1, 1, 1};
    ts_mesh_call call = call_on(physics, &(ts_placed_cells){*cells, nowhere, nowhere, 0, 0}, 0);
    return ((const ts_compiled_physics *)physics)->functions->of[UNFIT](&call) == 0;
}

static ts_status evaluate(const ts_physics *physics, const ts_placed_cells *p, int quantity,
                          double *out, ts_error *err)
{
    ts_mesh_call call = call_on(physics, p, quantity);
    call.values[0] = out;
    return run(physics, EVALUATE, &call, err);
}

static ts_status diagnose(const ts_physics *physics, const ts_placed_cells *p, double *out,
                          void *scratch, ts_error *err)
{
    ts_mesh_call call = call_on(physics, p, 0);
    call.values[0] = out, call.scratch = scratch;
    return run(physics, DIAGNOSE, &call, err);
}

static size_t scratch_bytes(const ts_library *library, const char *name)
{
    const int64_t *numbers = ts_library_symbol(library, name);
    return numbers ? (size_t)*numbers * sizeof(double) : 0;
}

static char *text_of(const ts_mesh *mesh, const char *terms, bool on_device, ts_error *err)
{
    const ts_mesh_setup *s = &mesh->setup;
    const ts_cells padded = ts_mesh_padded(mesh, NULL);
    char *source;
    if (asprintf(
            &source,
            "#define ON_DEVICE %d\n#define DIMENSION %d\n#define LEVELS %d\n#define FIELDS %lld\n"
            "#define PATCH_X %lld\n#define PATCH_Y %lld\n#define PATCH_Z %lld\n"
            "#define ROW %lldL\n#define PLANE %lldL\n#define FIELD_STRIDE %lldL\n"
            "#define PADDED_START %lldL\n%s%s%s%s%s%s%s%s%s",
            on_device, s->dimension, s->levels > 1 ? 2 : 1, (long long)s->fields,
            (long long)s->patch[0], (long long)s->patch[1], (long long)s->patch[2],
            (long long)padded.stride[1], (long long)padded.stride[2],
            (long long)padded.field_stride, (long long)ts_mesh_padded_start(mesh),
            on_device ? ts_inline_device_text : ts_inline_text, terms, ts_mesh_call_text,
            ts_mesh_text, on_device ? ts_mesh_device_text : ts_mesh_cpu_text, ts_mesh_volumes_text,
            ts_mesh_stencils_text, ts_mesh_differences_text,
            on_device ? ts_mesh_parcel_text : ts_mesh_cells_text) < 0) {
        ts_error_format(err, "there is no memory left for the scheme's text");
        return NULL;
    }
    char *text = ts_kernel_text(on_device ? "#define TS_NARROW 0\n" : NULL, source, err);
    free(source);
    return text;
}

static int count_of(const ts_library *library, const char *name)
{
    const int *count = ts_library_symbol(library, name);
    return count ? *count : 0;
}

static ts_status offer_to_devices(ts_compiled_physics *compiled, const ts_mesh *mesh,
                                  const char *terms, ts_error *err)
{
    const ts_library *library = compiled->library;
    if (!mesh->setup.device || !count_of(library, "suits_devices")) return TS_OK;
    const int sweeps[TS_SCHEMES] = {count_of(library, "volume_sweeps"),
                                    count_of(library, "difference_sweeps")};
    char *text = text_of(mesh, terms, true, err);
    return text ? ts_device_physics_new(text, sweeps, &compiled->physics.on_device, err)
                : TS_NO_MEMORY;
}

ts_status ts_compile_physics(ts_compiled_physics *compiled, const ts_mesh *mesh, const char *terms,
                             ts_error *err)
{
    ts_compiled_physics_release(compiled);
    char *text = text_of(mesh, terms, false, err);
    ts_status status =
        text ? ts_library_load(text, strlen(text), &compiled->library, err) : TS_NO_MEMORY;
    free(text);
    if (status || (status = offer_to_devices(compiled, mesh, terms, err))) return status;
    if (!(compiled->functions = ts_allocate(1, sizeof *compiled->functions, "the scheme", err)))
        return TS_NO_MEMORY;
    for (int f = 0; f < FUNCTIONS; f++) {
        const void *symbol = ts_library_symbol(compiled->library, NAMES[f]);
        memcpy(&compiled->functions->of[f], &symbol, sizeof symbol);
    }
    const size_t volumes = scratch_bytes(compiled->library, "volume_scratch");
    const size_t differences = scratch_bytes(compiled->library, "difference_scratch");
    ts_physics *p = &compiled->physics;
    p->scratch_bytes = volumes > differences ? volumes : differences;
    p->pointwise_quantities = count_of(compiled->library, "pointwise_quantities");
    p->update[TS_FINITE_VOLUMES] = update_volumes, p->update[TS_DIFFERENCES] = update_differences;
    p->rate = find_rate, p->initial = set_initial, p->boundary = set_boundary;
    p->flag = flag_cells, p->admits = admits, p->evaluate = evaluate, p->diagnose = diagnose;
    p->project = compiled->functions->of[PROJECT] ? project : NULL;
    compiled->dimension = mesh->setup.dimension;
    return TS_OK;
}

void ts_compiled_physics_release(ts_compiled_physics *compiled)
{
    ts_library_free(compiled->library);
    free(compiled->functions);
    ts_device_physics_free(compiled->physics.on_device);
    compiled->physics.on_device = NULL;
    compiled->library = NULL;
    compiled->functions = NULL;
}
