#include "krylov/vector.h"

#include "array/expression.h"
#include "array/split_store.h"
#include "sparse/product.h"

ts_vector ts_vector_share(const ts_vector *v)
{
    if (ts_vector_is_split(v)) return (ts_vector){.split = ts_split_share(&v->split)};
    return (ts_vector){.array = ts_array_share(&v->array)};
}

void ts_vector_release(ts_vector *v)
{
    ts_array_release(&v->array);
    ts_split_release(&v->split);
}

int ts_vector_pieces(const ts_vector *v)
{
    return ts_vector_is_split(v) ? ts_split_form_of(&v->split)->home.local : 1;
}

ts_status ts_vector_piece(const ts_vector *v, int i, ts_array *out, ts_error *err)
{
    *out = (ts_array){0};
    if (ts_vector_is_split(v))
        return ts_split_pad(v->split.store, 0, err) ?: ts_split_piece(&v->split, i, out, err);
    const ts_status status = ts_array_prepare(&v->array, TS_READ, err);
    if (!status) *out = ts_array_share(&v->array);
    return status;
}

void ts_vector_touch(const ts_vector *v)
{
    if (ts_vector_is_split(v)) ts_split_touch(&v->split);
}

static ts_planes planes_of(const ts_vector *v, int i)
{
    return ts_split_planes(&v->split, ts_first_piece(&ts_split_form_of(&v->split)->home) + i);
}

ts_status ts_vector_agree(const ts_vector *v, ts_status status, ts_error *err)
{
    return ts_vector_is_split(v) ? ts_split_agree(&v->split, status, err) : status;
}

int64_t ts_vector_piece_start(const ts_vector *v, int i)
{
    if (!ts_vector_is_split(v)) return i * ts_array_count(&v->array);
    return ts_piece_position(&v->split, ts_first_piece(&ts_split_form_of(&v->split)->home) + i);
}

static bool pieces_match(const ts_vector *a, const ts_vector *b)
{
    return ts_vector_is_split(a) && ts_vector_is_split(b) && !ts_split_is_plane(&b->split) &&
           ts_same_home(&ts_split_form_of(&a->split)->home, &ts_split_form_of(&b->split)->home) &&
           ts_same_cuts(&a->split, &b->split);
}

/* `from` is plain, or has pieces that match. */
static ts_status assign_piece(const ts_vector *to, int i, const ts_vector *from, ts_error *err)
{
    ts_array target = {0}, source = {0};
    const ts_status status =
        ts_vector_piece(to, i, &target, err) ?: ts_vector_piece(from, i, &source, err);
    if (!status && ts_vector_is_split(to) && !ts_vector_is_split(from) && source.rank > 0) {
        const ts_planes planes = planes_of(to, i);
        ts_array_slice(&source, source.rank - 1, planes.begin, planes.end - planes.begin, 1);
    }
    const bool wanted = !status && ts_array_count(&target) > 0;
    const ts_status outcome = wanted ? ts_array_assign(&target, &source, err) : status;
    ts_array_release(&target);
    ts_array_release(&source);
    return outcome;
}

ts_status ts_vector_assign(const ts_vector *to, const ts_vector *from, ts_error *err)
{
    ts_vector gathered = {0};
    ts_status status = TS_OK;
    if (ts_vector_is_split(from) && !pieces_match(to, from)) {
        status = ts_split_gather(&from->split, true, &gathered.array, err);
        from = &gathered;
    }
    for (int i = 0; !status && i < ts_vector_pieces(to); i++)
        status = assign_piece(to, i, from, err);
    ts_vector_touch(to);
    ts_vector_release(&gathered);
    return ts_vector_agree(to, status, err);
}
