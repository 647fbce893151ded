/* Sweeps on devices. Each has a copy of the scalars, from which its kernels work out their factors.
 * With one device a rank, sums go straight there; otherwise they pass through the host. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/embed.h"
#include "comm/device_sum.h"
#include "krylov/space_private.h"

TS_EMBED(layout_text, "kernels/vector_layout.h");
TS_EMBED(elements_text, "kernels/vector_elements.inc");
TS_EMBED(passes_text, "kernels/vector_passes.inc");
TS_EMBED(kernels_text, "kernels/vector_device.inc");

static ts_status compile(ts_space_piece *piece, ts_dtype dtype, ts_error *err)
{
    static const char *const parts[TS_FLOAT_TYPES][3] = {
        {"f64", "", ""},
        {"f32", "", "(f32)"},
        {"u16", "ts_f16_to_float", "ts_float_to_f16"},
        {"u16", "ts_bf16_to_float", "ts_float_to_bf16"}};
    const char *const *part = parts[ts_real_dtype(dtype)];
    char *text;
    if (asprintf(&text,
                 "#define TS_COMPLEX %d\n#define TS_STORED %s\n#define TS_LOAD(x) (f64)%s(x)\n"
                 "#define TS_STORE(x) %s(x)\n%s%s%s%s",
                 ts_is_complex(dtype), part[0], part[1], part[2], layout_text, elements_text,
                 passes_text, kernels_text) < 0)
        return TS_FAIL(err, TS_NO_MEMORY, "there is no memory for a kernel's text");
    ts_status status =
        ts_device_compile(piece->device, text, "step_of_sweep", &piece->step[dtype], err);
    if (!status && !piece->totals)
        status = ts_device_compile(piece->device, text, "totals", &piece->totals, err);
    free(text);
    return status;
}

static ts_status send_scalars(const ts_space *space, const ts_space_piece *piece, ts_error *err)
{
    ts_stream *stream = ts_main_stream(piece->device);
    return ts_upload(stream, (ts_place){piece->scalars, 0}, space->scalars,
                     ts_bytes_extent(sizeof space->scalars), err)
               ?: ts_stream_wait(stream, err);
}

static ts_status receive_scalars(const ts_space_piece *piece, ts_pair out[TS_SCALARS],
                                 ts_error *err)
{
    ts_stream *stream = ts_main_stream(piece->device);
    return ts_download(stream, out, (ts_place){piece->scalars, 0},
                       ts_bytes_extent(TS_SCALARS * sizeof *out), err)
               ?: ts_stream_wait(stream, err);
}

static int groups_of(const ts_space_piece *piece)
{
    enum { LEAST_PER_GROUP = 8 * TS_PASS_GROUP };
    const int64_t groups = piece->runs.count / LEAST_PER_GROUP + 1;
    return groups < TS_PASS_GROUPS ? (int)groups : TS_PASS_GROUPS;
}

ts_status ts_open_device_piece(ts_space *space, ts_space_piece *piece, ts_error *err)
{
    const uint64_t bytes = sizeof space->scalars;
    return ts_buffer_new(piece->device, bytes, &piece->scalars, err)
               ?: ts_buffer_new(piece->device, bytes * (uint64_t)groups_of(piece), &piece->partials, err)
               ?: send_scalars(space, piece, err);
}

static ts_status place_of(const ts_vector *v, int i, ts_stream *stream, ts_access access,
                          ts_place *out, ts_error *err)
{
    ts_array piece;
    const ts_status status =
        ts_vector_piece(v, i, &piece, err) ?: ts_array_acquire_on(&piece, stream, access, out, err);
    ts_array_release(&piece);
    return status;
}

static ts_status launch_step(ts_space_piece *piece, int i, const ts_step *step, int first,
                             ts_error *err)
{
    ts_stream *stream = ts_main_stream(piece->device);
    const ts_dtype dtype = ts_vector_whole(step->vectors[0])->dtype;
    ts_pass_launch launch = {piece->runs, .pass = (int)step->pass, first, ts_step_sums(step)};
    memcpy(launch.factors, step->factors, sizeof launch.factors);
    ts_argument arguments[] = {[TS_STEP_VECTORS] = TS_BUFFER_ARGUMENT(piece->scalars),
                               TS_BUFFER_ARGUMENT(piece->partials),
                               TS_VALUE_ARGUMENT(launch)};
    ts_status status = piece->step[dtype] ? TS_OK : compile(piece, dtype, err);
    const int vectors = piece->runs.count ? ts_facts_of_passes[step->pass].vectors : 0;
    for (int k = 0; !status && k < vectors; k++) {
        ts_place place = {0};
        status = place_of(step->vectors[k], i, stream, ts_step_access(step, k), &place, err);
        arguments[k].buffer = place.buffer;
        launch.offsets[k] = place.offset;
    }
    const ts_grid grid = {{groups_of(piece)}, {TS_PASS_GROUP}};
    return status
               ?: ts_device_launch(stream, piece->step[dtype], grid, TS_STEP_VECTORS + 3, arguments,
                                   err);
}

static ts_status launch_sweep(ts_space_piece *piece, int i, const ts_sweep_work *work,
                              ts_error *err)
{
    ts_status status = TS_OK;
    for (int s = 0, first = work->first; !status && s < work->count; s++) {
        status = launch_step(piece, i, &work->steps[s], first, err);
        first += ts_step_sums(&work->steps[s]);
    }
    if (status || !work->sums) return status;
    const int groups = groups_of(piece);
    const ts_argument arguments[] = {TS_BUFFER_ARGUMENT(piece->scalars),
                                     TS_BUFFER_ARGUMENT(piece->partials),
                                     TS_VALUE_ARGUMENT(work->first), TS_VALUE_ARGUMENT(groups)};
    return ts_device_launch(ts_main_stream(piece->device), piece->totals,
                            (ts_grid){{work->sums}, {TS_PASS_GROUP}}, 4, arguments, err);
}

static ts_status sum_through_host(ts_space *space, int first, int count, ts_error *err)
{
    ts_status status = TS_OK;
    memset(space->scalars + first, 0, (size_t)count * sizeof(ts_pair));
    for (int i = 0; !status && i < space->piece_count; i++) {
        ts_pair share[TS_SCALARS];
        status = receive_scalars(&space->pieces[i], share, err);
        for (int k = first; !status && k < first + count; k++) {
            space->scalars[k].re += share[k].re;
            space->scalars[k].im += share[k].im;
        }
    }
    if (!status) status = ts_sum_over_ranks(space, first, count, err);
    for (int i = 0; !status && i < space->piece_count; i++)
        status = send_scalars(space, &space->pieces[i], err);
    return status;
}

ts_status ts_sweep_on_devices(ts_space *space, const ts_sweep_work *work, ts_error *err)
{
    ts_status status = TS_OK;
    for (int i = 0; !status && i < space->piece_count; i++)
        status = launch_sweep(&space->pieces[i], i, work, err);
    if (status || !work->sums) return status;
    if (!space->resident) return sum_through_host(space, work->first, work->sums, err);
    space->host_is_behind = true;
    const ts_place sums = {space->pieces[0].scalars, work->first * (int64_t)sizeof(ts_pair)};
    return space->distributed ? ts_sum_on_device(sums, 2 * work->sums, err) : TS_OK;
}

ts_status ts_fetch_scalars(ts_space *space, ts_error *err)
{
    space->host_is_behind = false;
    return receive_scalars(&space->pieces[0], space->scalars, err);
}
