#include "tile/walk.h"

static int64_t row_from(const ts_walk *w, int64_t from)
{
    return ts_min(ts_cycle_from(w->rows, from), ts_cycle_from(w->in_column, from));
}

static int64_t column_from(const ts_walk *w, int64_t from)
{
    if (w->rows.period) return from;
    const ts_cycle mine = {w->matrix->my_column, w->matrix->grid.columns};
    return ts_min(ts_cycle_from(mine, from), ts_cycle_from(w->columns, from));
}

static bool is_past_column(const ts_walk *w)
{
    return w->i >= w->box.end_row || (w->matrix->band && w->i - w->j >= w->matrix->band);
}

/* Small matrices are walked so often that the cycles' arithmetic would show. */
static bool next_in_whole(ts_walk *w)
{
    const ts_matrix *a = w->matrix;
    for (w->i++; is_past_column(w);) {
        if (++w->j >= w->box.end_column) return false;
        w->i = a->lower && w->j > w->box.first_row ? w->j : w->box.first_row;
    }
    w->tile = &a->tiles[w->i + w->j * a->own_tile_rows];
    return true;
}

bool ts_next(ts_walk *w)
{
    const ts_matrix *a = w->matrix;
    if (!ts_is_spread(a)) return next_in_whole(w);
    w->i = row_from(w, w->i + 1);
    while (is_past_column(w)) {
        if ((w->j = column_from(w, w->j + 1)) >= w->box.end_column) return false;
        w->in_column = ts_cycle_from(w->columns, w->j) == w->j ? TS_ALL : ts_my_rows(a, w->j);
        w->i = row_from(w, a->lower && w->j > w->box.first_row ? w->j : w->box.first_row);
    }
    w->tile = ts_tile_at(a, w->i, w->j);
    return true;
}
