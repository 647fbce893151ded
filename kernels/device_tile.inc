/* Kernels on batches of blocks, in any storage type. The second dimension of a grid is the batch.
 * Every sum has a fixed order. Products may be fused: TS_CONTRACTED. */
enum { F64, F32, F16, BF16 };
enum { THIN = 8, COLUMN_GROUPS = 16 };

/* Block t starts `first` bytes into its buffer, plus t strides or entry t of a table in `room`. */
typedef struct {
    i64 first, stride, table, rows, columns, leading, dtype;
} layout;

#define BLOCKS(name) TS_GLOBAL char *name, layout name##s
#define BLOCK(name) (name + start_of(name##s, room))

TS_FUNCTION i64 start_of(layout of, TS_GLOBAL char *room)
{
    const i64 t = TS_GROUP_ID(1);
    return of.first + (of.table < 0 ? t * of.stride : TS_AT(i64, room, of.table)[t]);
}

TS_FUNCTION f64 load(TS_GLOBAL const char *block, i64 dtype, i64 at)
{
    if (dtype == F64) return TS_AT(f64, block, 0)[at];
    if (dtype == F32) return TS_AT(f32, block, 0)[at];
    const u16 bits = TS_AT(u16, block, 0)[at];
    return dtype == F16 ? ts_f16_to_float(bits) : ts_bf16_to_float(bits);
}

TS_FUNCTION void store(TS_GLOBAL char *block, i64 dtype, i64 at, f64 value)
{
    if (dtype == F64)
        TS_AT(f64, block, 0)[at] = value;
    else if (dtype == F32)
        TS_AT(f32, block, 0)[at] = (f32)value;
    else if (dtype == F16)
        TS_AT(u16, block, 0)[at] = ts_float_to_f16((f32)value);
    else
        TS_AT(u16, block, 0)[at] = ts_float_to_bf16((f32)value);
}

/* This item's row of its group's patch, and its columns from `column` to `end`, a step apart. */
typedef struct {
    i64 row, column, end;
} item;
enum { STEP = TS_GROUP / TS_PATCH_ROWS };

TS_FUNCTION item item_in(layout of)
{
    const u32 down = (u32)((of.rows + TS_PATCH_ROWS - 1) / TS_PATCH_ROWS);
    const i64 left = (i64)((u32)TS_GROUP_ID(0) / down) * TS_PATCH_COLUMNS;
    item my;
    my.row = (i64)((u32)TS_GROUP_ID(0) % down) * TS_PATCH_ROWS + TS_LOCAL_ID(0) % TS_PATCH_ROWS;
    my.column = left + TS_LOCAL_ID(0) / TS_PATCH_ROWS;
    my.end = left + TS_PATCH_COLUMNS < of.columns ? left + TS_PATCH_COLUMNS : of.columns;
    if (my.row >= of.rows) my.end = 0;
    return my;
}

/* B <- factor A. All loads come before the first store, so that they are in flight together. */
TS_KERNEL_UP_TO(TS_GROUP) ts_move(TS_GLOBAL char *room, BLOCKS(a), BLOCKS(b), f64 factor, i64 how)
{
    TS_GLOBAL const char *from = BLOCK(a);
    TS_GLOBAL char *to = BLOCK(b);
    const item my = item_in(bs);
    f64 values[TS_PATCH_COLUMNS / STEP];
    TS_UNROLL for (int k = 0; k < TS_PATCH_COLUMNS / STEP; k++)
    {
        const i64 j = my.column + k * STEP;
        values[k] = 0;
        if (j >= my.end || ((how & TS_ZERO_ABOVE) && my.row < j)) continue;
        values[k] = factor * load(from, as.dtype, my.row + j * as.leading);
        if (how & TS_ADDING) values[k] += load(to, bs.dtype, my.row + j * bs.leading);
    }
    TS_UNROLL for (int k = 0; k < TS_PATCH_COLUMNS / STEP; k++)
    {
        const i64 j = my.column + k * STEP;
        if (how & TS_PAST_F16) values[k] -= ts_f16_to_float(ts_float_to_f16((f32)values[k]));
        if (j < my.end) store(to, bs.dtype, my.row + j * bs.leading, values[k]);
    }
}

/* B <- B L^-T, or if `backward` B L^-1, for a triangle of up to TS_LEAF rows. An item solves a row.
 * B's rows come in bands of `band`, which start `band_stride` numbers apart. */
TS_KERNEL_UP_TO(TS_GROUP)
ts_substitute(TS_GLOBAL char *room, BLOCKS(l), BLOCKS(b), i64 band, i64 band_stride, i64 backward)
{
    TS_SHARED f64 triangle[TS_LEAF * TS_LEAF];
    TS_GLOBAL const char *factor = BLOCK(l);
    const i64 last = ls.rows - 1;
    for (int at = TS_LOCAL_ID(0); at < TS_LEAF * TS_LEAF; at += TS_GROUP) {
        const int i = at % TS_LEAF, j = at / TS_LEAF;
        const i64 source = backward ? last - j + (last - i) * ls.leading : i + j * ls.leading;
        const f64 entry = j <= i && i <= last ? load(factor, ls.dtype, source) : 0;
        triangle[at] = i == j && i <= last ? 1 / entry : entry;
    }
    TS_BARRIER();
    const i64 row = TS_GLOBAL_ID(0);
    if (row >= bs.rows) return;
    TS_GLOBAL char *block = BLOCK(b);
    const i64 step = backward ? -bs.leading : bs.leading;
    const i64 start = row / band * band_stride + row % band + (backward ? last * bs.leading : 0);
    f64 x[TS_LEAF];
    TS_UNROLL for (int j = 0; j < TS_LEAF; j++) x[j] =
        j <= last ? load(block, bs.dtype, start + j * step) : 0;
    TS_UNROLL for (int j = 0; j < TS_LEAF; j++)
    {
        x[j] *= triangle[j + j * TS_LEAF];
        TS_UNROLL for (int i = 0; i < TS_LEAF; i++) if (i > j) x[i] -=
            x[j] * triangle[i + j * TS_LEAF];
    }
    TS_UNROLL for (int j = 0; j < TS_LEAF; j++) if (j <= last)
        store(block, bs.dtype, start + j * step, x[j]);
}

/* The sum of the squares in each run of columns, cut as by ts_column_group; a group takes one. */
TS_KERNEL_UP_TO(TS_GROUP) ts_column_squares(TS_GLOBAL char *room, BLOCKS(a), BLOCKS(out))
{
    TS_SHARED f64 sums[TS_GROUP];
    TS_GLOBAL const char *block = BLOCK(a);
    const i64 run = TS_GROUP_ID(0);
    const i64 grain = THIN * COLUMN_GROUPS;
    const i64 first = (run * as.columns + grain - 1) / grain * THIN;
    const i64 next = ((run + 1) * as.columns + grain - 1) / grain * THIN;
    const i64 end = next < as.columns ? next : as.columns;
    f64 sum = 0;
    for (i64 i = TS_LOCAL_ID(0); i < as.rows; i += TS_GROUP) {
        for (i64 j = first; j < end; j++) {
            const f64 entry = load(block, as.dtype, i + j * as.leading);
            sum += entry * entry;
        }
    }
    sums[TS_LOCAL_ID(0)] = sum;
    TS_BARRIER();
    if (TS_LOCAL_ID(0) > 0) return;
    for (int i = 1; i < TS_GROUP; i++) sum += sums[i];
    store(BLOCK(out), F64, run, sum);
}

/* Y <- Y + sign op(A) X, or Y's first column gains the squares of A's rows. A column of the blocks
 * x and y is a group of THIN right-hand sides, by rows; the grid's third dimension picks it. */
TS_KERNEL_UP_TO(TS_GROUP)
ts_thin_product(TS_GLOBAL char *room, BLOCKS(a), BLOCKS(x), BLOCKS(y), f64 sign, i64 operation)
{
    enum { DEPTH = 64, PITCH = TS_THIN_OUTPUTS + 1 };
    TS_SHARED f64 a_part[DEPTH * PITCH];
    TS_SHARED f64 x_part[DEPTH * THIN];
    TS_GLOBAL const char *block = BLOCK(a);
    TS_GLOBAL const f64 *from = TS_AT(f64, BLOCK(x), 0) + TS_GROUP_ID(2) * xs.leading;
    const int across = operation == TS_THIN_TRANSPOSED, squares = operation == TS_THIN_SQUARES;
    const i64 outputs = across ? as.columns : as.rows, depth = across ? as.rows : as.columns;
    const i64 top = TS_GROUP_ID(0) * TS_THIN_OUTPUTS;
    const int me = TS_LOCAL_ID(0), output = me / THIN, side = me % THIN;
    f64 sum = 0;
    for (i64 done = 0; done < depth; done += DEPTH) {
        for (int at = me; at < DEPTH * TS_THIN_OUTPUTS; at += TS_GROUP) {
            const int i = across ? at / DEPTH : at % TS_THIN_OUTPUTS;
            const int k = across ? at % DEPTH : at / TS_THIN_OUTPUTS;
            const i64 source =
                across ? done + k + (top + i) * as.leading : top + i + (done + k) * as.leading;
            const f64 entry =
                top + i < outputs && done + k < depth ? load(block, as.dtype, source) : 0;
            a_part[i + k * PITCH] = squares ? entry * entry : entry;
        }
        for (int at = me; at < DEPTH * THIN; at += TS_GROUP) {
            const int inside = done + at / THIN < depth;
            x_part[at] = squares ? at % THIN == 0 : inside ? from[done * THIN + at] : 0;
        }
        TS_BARRIER();
        for (int k = 0; k < DEPTH; k++) sum += a_part[output + k * PITCH] * x_part[side + k * THIN];
        TS_BARRIER();
    }
    TS_GLOBAL f64 *to = TS_AT(f64, BLOCK(y), 0) + TS_GROUP_ID(2) * ys.leading;
    if (top + output < outputs) to[top * THIN + me] += sign * sum;
}

/* A block of `site` holds the rows' coordinates axis by axis, then the columns', and then the row
 * less the column of the entries that are 1. */
TS_KERNEL_UP_TO(TS_GROUP)
ts_correlate(TS_GLOBAL char *room, BLOCKS(site), BLOCKS(out), correlations table)
{
    TS_GLOBAL const f64 *rows = TS_AT(f64, BLOCK(site), 0);
    TS_GLOBAL const f64 *columns = rows + table.dimension * outs.rows;
    TS_GLOBAL char *block = BLOCK(out);
    const f64 diagonal = columns[table.dimension * outs.columns];
    const item my = item_in(outs);
    for (i64 j = my.column; j < my.end; j += STEP) {
        f64 squared = 0;
        for (int axis = 0; axis < table.dimension; axis++) {
            const f64 gap = rows[my.row + axis * outs.rows] - columns[j + axis * outs.columns];
            squared += gap * gap;
        }
        store(block, outs.dtype, my.row + j * outs.leading,
              my.row - j == diagonal ? 1 : correlation(room, table, squared));
    }
}

/* How a block is copied or surveyed. The part is 0 for all, 1 for the lower triangle and 2 for the
 * upper. A block of `scale` holds a factor for each row, then one for each column. */
typedef struct {
    i64 transposed, part, unit, scaled;
    f64 factor;
} manner;

TS_FUNCTION int is_in_part(manner how, i64 i, i64 j)
{
    return how.part == 0 || (how.part == 1 ? i - j : j - i) >= how.unit;
}

TS_FUNCTION f64 scaled(manner how, TS_GLOBAL const char *scales, layout of, i64 i, i64 j, f64 x)
{
    return how.scaled ? x * load(scales, F64, i) * load(scales, F64, of.rows + j) : x;
}

TS_KERNEL_UP_TO(TS_GROUP)
ts_copy(TS_GLOBAL char *room, BLOCKS(a), BLOCKS(b), BLOCKS(scale), manner how)
{
    TS_GLOBAL const char *from = BLOCK(a), *factors = BLOCK(scale);
    TS_GLOBAL char *to = BLOCK(b);
    const item my = item_in(bs);
    for (i64 i = my.row, j = my.column; j < my.end; j += STEP) {
        const i64 source = how.transposed ? j + i * as.leading : i + j * as.leading;
        f64 value = how.unit && i == j;
        if (how.factor != 0 && is_in_part(how, i, j))
            value = scaled(how, factors, bs, i, j, load(from, as.dtype, source)) * how.factor;
        store(to, bs.dtype, i + j * bs.leading, value);
    }
}

/* The largest scaled entry of A, or if `transposed` of A - B^T, in each of TS_SURVEYS runs of
 * columns. NaN counts as infinite. */
TS_KERNEL_UP_TO(TS_GROUP)
ts_survey(TS_GLOBAL char *room, BLOCKS(a), BLOCKS(b), BLOCKS(scale), manner how, i64 results)
{
    TS_SHARED f64 found[TS_GROUP];
    TS_GLOBAL const char *block = BLOCK(a), *mirror = BLOCK(b), *factors = BLOCK(scale);
    const i64 first = TS_GROUP_ID(0) * as.columns / TS_SURVEYS;
    const i64 end = (TS_GROUP_ID(0) + 1) * as.columns / TS_SURVEYS;
    f64 largest = 0;
    for (i64 i = TS_LOCAL_ID(0); i < as.rows; i += TS_GROUP) {
        for (i64 j = first; j < end; j++) {
            if (!is_in_part(how, i, j)) continue;
            f64 value = load(block, as.dtype, i + j * as.leading);
            if (how.transposed) value -= load(mirror, bs.dtype, j + i * bs.leading);
            value = fabs(scaled(how, factors, as, i, j, value));
            if (!(value <= largest)) largest = value == value ? value : TS_INFINITY;
        }
    }
    found[TS_LOCAL_ID(0)] = largest;
    TS_BARRIER();
    if (TS_LOCAL_ID(0) > 0) return;
    for (int i = 1; i < TS_GROUP; i++) largest = found[i] > largest ? found[i] : largest;
    TS_AT(f64, room, results)[TS_GROUP_ID(0) + TS_GROUP_ID(1) * TS_SURVEYS] = largest;
}
