#include <stdlib.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "array/split_store.h"
#include "base/memory.h"
#include "comm/comm.h"
#include "comm/device_sum.h"
#include "krylov/space_private.h"

#define FACTS(NAME, body, vectors, written, sums) {vectors, written, sums},
const ts_pass_facts ts_facts_of_passes[TS_PASS_COUNT] = {TS_VECTOR_PASSES(FACTS)};

/* Joins the axes that no halo separates. */
static ts_runs runs_of(int rank, const int64_t *shape, const int64_t *halo)
{
    ts_runs runs = {1, 1, {1}, {1}};
    int64_t stride = 1;
    for (int axis = 0; axis < rank; axis++) {
        if (axis > 0 && halo[axis - 1]) {
            runs.extents[runs.axes] = 1;
            runs.strides[runs.axes++] = stride;
        }
        runs.extents[runs.axes - 1] *= shape[axis];
        runs.count *= shape[axis];
        stride *= shape[axis] + 2 * halo[axis];
    }
    return runs;
}

static ts_status lay_out_split(ts_space *space, const ts_split *like, ts_error *err)
{
    if (ts_split_is_plane(like))
        return TS_FAIL(err, TS_INVALID, "a vector cannot be one plane of a split array: gather it");
    const ts_split_form *form = &space->form;
    space->form = ts_split_form_like(like);
    space->distributed = form->home.ranks > 1;
    space->piece_count = form->home.local;
    const int last = form->rank - 1;
    for (int i = 0; i < space->piece_count; i++) {
        const ts_planes planes = ts_split_planes(like, ts_first_piece(&form->home) + i);
        int64_t shape[TS_MAX_RANK];
        memcpy(shape, form->shape, sizeof shape);
        shape[last] = planes.end - planes.begin;
        space->pieces[i] =
            (ts_space_piece){form->home.devices[i], .runs = runs_of(form->rank, shape, form->halo)};
    }
    const ts_split_form bare = {TS_U8, 2, {0, form->shape[last]}, .home = form->home};
    return ts_split_new(&bare, like, &space->cuts, err);
}

static ts_status open_pieces(ts_space *space, ts_error *err)
{
    space->scalars[0].re = 1;
    space->on_host = !space->pieces[0].device;
    if (space->on_host) {
        space->partials = ts_allocate(ts_host_partials(&space->pieces[0].runs), sizeof(ts_pair),
                                      "a solver's sums", err);
        return space->partials ? TS_OK : TS_NO_MEMORY;
    }
    ts_status status = TS_OK;
    for (int i = 0; !status && i < space->piece_count; i++)
        status = ts_open_device_piece(space, &space->pieces[i], err);
    return status;
}

static ts_status set_up(ts_space *space, const ts_vector *like, ts_error *err)
{
    space->shape = *ts_vector_whole(like);
    space->shape.storage = NULL;
    space->size = ts_array_count(&space->shape);
    if (ts_vector_is_split(like))
        return lay_out_split(space, &like->split, err) ?: open_pieces(space, err);
    space->piece_count = 1;
    space->pieces[0].device = ts_array_device(&like->array);
    space->pieces[0].runs = runs_of(like->array.rank, like->array.shape, space->form.halo);
    return open_pieces(space, err);
}

ts_status ts_space_new(const ts_vector *like, ts_space **out, ts_error *err)
{
    ts_space *space = ts_allocate_zeroed(1, sizeof *space, "a solver", err);
    ts_status status = space ? set_up(space, like, err) : TS_NO_MEMORY;
    status = ts_vector_agree(like, status, err);
    *out = status ? NULL : space;
    if (status || !space) {
        ts_space_free(space);
        return status;
    }
    space->resident = !space->on_host && space->piece_count == 1 &&
                      (!space->distributed || ts_can_sum_on_device(space->pieces[0].device));
    return TS_OK;
}

void ts_space_free(ts_space *space)
{
    if (!space) return;
    for (int i = 0; i < space->piece_count; i++) {
        ts_buffer_free(space->pieces[i].scalars);
        ts_buffer_free(space->pieces[i].partials);
    }
    ts_split_release(&space->cuts);
    free(space->partials);
    free(space);
}

ts_status ts_space_sum_with(ts_space *space, ts_summation *sum, void *context, ts_error *err)
{
    space->sum = sum;
    space->sum_context = context;
    const ts_status status = ts_space_total(space, 1, (double)space->size, err);
    space->size = (int64_t)space->scalars[1].re;
    return status;
}

int64_t ts_space_size(const ts_space *space)
{
    return space->size;
}

bool ts_space_is_on_host(const ts_space *space)
{
    return space->on_host;
}

bool ts_space_is_distributed(const ts_space *space)
{
    return space->distributed;
}

ts_status ts_space_agree(const ts_space *space, ts_status status, ts_error *err)
{
    return space->distributed ? ts_agree(status, err) : status;
}

ts_status ts_vector_new(ts_space *space, ts_dtype dtype, ts_vector *out, ts_error *err)
{
    *out = (ts_vector){0};
    ts_split_form form = space->form;
    form.dtype = dtype;
    ts_status status = space->cuts.store
                           ? ts_split_new(&form, &space->cuts, &out->split, err)
                           : ts_array_new_on(space->pieces[0].device, dtype, space->shape.rank,
                                             space->shape.shape, &out->array, err);
    if (!status && !space->cuts.store) ts_array_pin(&out->array);
    status = ts_space_agree(space, status, err)
                 ?: ts_sweep_vectors(space, 1, &(ts_step){TS_PASS_FILL, .vectors = {out}}, 0, err);
    if (status) ts_vector_release(out);
    return status;
}

bool ts_space_admits(const ts_space *space, const ts_vector *v)
{
    if (!ts_vector_is_split(v))
        return !space->cuts.store && ts_array_is_contiguous(&v->array) &&
               ts_array_device(&v->array) == space->pieces[0].device;
    const ts_split_form *form = ts_split_form_of(&v->split);
    return space->cuts.store && !v->split.is_view && v->split.store->padded &&
           ts_same_home(&form->home, &space->form.home) && ts_same_cuts(&v->split, &space->cuts) &&
           memcmp(form->halo, space->form.halo, (size_t)form->rank * sizeof *form->halo) == 0;
}

static int64_t offset_of(const ts_array *a, int64_t position)
{
    int64_t offset = 0;
    for (int axis = 0; axis < a->rank; position /= a->shape[axis++])
        offset += position % a->shape[axis] * a->strides[axis];
    return offset;
}

static void randomize_piece(const ts_array *piece, int64_t start, uint64_t seed)
{
    const int64_t count = ts_array_count(piece), parts = ts_is_complex(piece->dtype) ? 2 : 1;
    if (count == 0) return;
    double *values = ts_array_acquire(piece, TS_READ_WRITE);
    const int64_t length = piece->shape[0];
    for (int64_t first = 0; first < count; first += length) {
        double *run = values + offset_of(piece, first) * parts;
        for (int64_t i = 0; i < length * parts; i++) {
            const int64_t position = (start + first) * parts + i;
            run[i] = (double)(int64_t)XXH64(&position, sizeof position, seed) * 0x1p-63;
        }
    }
}

ts_status ts_vector_randomize(const ts_vector *v, uint64_t seed, ts_error *err)
{
    ts_status status = TS_OK;
    for (int i = 0; !status && i < ts_vector_pieces(v); i++) {
        ts_array piece;
        status = ts_vector_piece(v, i, &piece, err) ?: ts_array_fetch(&piece, err);
        if (!status) randomize_piece(&piece, ts_vector_piece_start(v, i), seed);
        ts_array_release(&piece);
    }
    ts_vector_touch(v);
    return status;
}

ts_status ts_sum_over_ranks(ts_space *space, int first, int count, ts_error *err)
{
    double *values = (double *)(space->scalars + first);
    if (space->distributed) ts_allreduce(values, 2 * (int64_t)count, TS_F64, TS_BY_SUM);
    return space->sum ? space->sum(space->sum_context, values, 2 * count, err) : TS_OK;
}

ts_status ts_sweep_vectors(ts_space *space, int count, const ts_step steps[], int first,
                           ts_error *err)
{
    ts_sweep_work work = {count, first, 0, steps};
    for (int s = 0; s < count; s++) {
        work.sums += ts_step_sums(&steps[s]);
        for (int k = 0; space->cuts.store && k < TS_STEP_VECTORS; k++)
            if (ts_step_access(&steps[s], k) != TS_READ) ts_vector_touch(steps[s].vectors[k]);
    }
    return space->on_host ? ts_sweep_on_host(space, &work, err)
                          : ts_sweep_on_devices(space, &work, err);
}

ts_status ts_space_scalars(ts_space *space, const ts_pair **out, ts_error *err)
{
    *out = space->scalars;
    return space->host_is_behind ? ts_fetch_scalars(space, err) : TS_OK;
}

ts_status ts_space_total(ts_space *space, int scalar, double complex share, ts_error *err)
{
    space->scalars[scalar] = (ts_pair){creal(share), cimag(share)};
    return ts_sum_over_ranks(space, scalar, 1, err);
}

void ts_space_note_product(ts_space *space)
{
    space->backwards = true;
}
