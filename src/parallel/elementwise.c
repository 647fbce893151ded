#include "parallel/elementwise.h"

#include "array/on_device.h"
#include "base/memory.h"

/* Smaller results stay in cache, so there is little for fusion to save. */
enum { LEAST_DEFERRED = 32 * TS_STRIP };

typedef enum category { MASK, INTEGER, REAL, COMPLEX } category;

/* `bits` is the precision that a floating-point type needs to stand in for this one. */
static const struct {
    category category;
    int bits;
} traits[TS_DTYPES] = {[TS_BOOL] = {MASK, 1},    [TS_U8] = {INTEGER, 8}, [TS_I32] = {INTEGER, 40},
                       [TS_I64] = {INTEGER, 64}, [TS_F16] = {REAL, 16},  [TS_BF16] = {REAL, 16},
                       [TS_F32] = {REAL, 32},    [TS_F64] = {REAL, 64},  [TS_C64] = {COMPLEX, 32},
                       [TS_C128] = {COMPLEX, 64}};

static ts_dtype complex_counterpart(ts_dtype dtype)
{
    return traits[dtype].bits > 32 ? TS_C128 : TS_C64;
}

static ts_dtype promote(ts_dtype a, ts_dtype b)
{
    if (a == b) return a;
    const ts_dtype higher = traits[a].category > traits[b].category ? a : b;
    const ts_dtype wider = traits[a].bits > traits[b].bits ? a : b;
    if (traits[higher].category == COMPLEX) return complex_counterpart(wider);
    if (traits[higher].category == REAL && traits[wider].bits > 32) return TS_F64;
    return traits[a].bits == traits[b].bits ? TS_F32 : wider; /* f16 with bf16 */
}

static ts_dtype dtype_of(const ts_operand *x)
{
    return x->array ? x->array->dtype : x->number.dtype;
}

static ts_dtype common_dtype(int count, const ts_operand operands[])
{
    ts_dtype arrays = TS_BOOL, numbers = TS_BOOL;
    for (int i = 0; i < count; i++) {
        ts_dtype *group = operands[i].array ? &arrays : &numbers;
        *group = promote(*group, dtype_of(&operands[i]));
    }
    if (traits[numbers].category <= traits[arrays].category) return arrays;
    return traits[arrays].category == REAL ? complex_counterpart(arrays) : numbers;
}

typedef struct types {
    ts_dtype common, loop, produced, result; /* the loop reads `loop` and writes `produced` */
} types;

static ts_dtype result_dtype(ts_rule rule, ts_dtype dtype)
{
    if (rule == TS_TESTING) return TS_BOOL;
    if (rule == TS_MEASURING) return ts_real_dtype(dtype);
    return rule == TS_PAIRING ? complex_counterpart(dtype) : dtype;
}

/* A narrow integer's loop can take only the numbers that fit in it. */
static bool numbers_fit(int count, const ts_operand operands[], ts_dtype dtype)
{
    ts_scalar element;
    ts_error unused;
    for (int i = 0; i < count && ts_wide_dtype(dtype) == TS_I64; i++)
        if (!operands[i].array && operands[i].number.dtype == TS_I64 &&
            ts_store_scalar(&element.as, dtype, operands[i].number, &unused))
            return false;
    return true;
}

static ts_status choose_types(const ts_operation *op, const ts_operand operands[], types *t,
                              ts_error *err)
{
    const int skipped = op->rule == TS_SELECTING;
    if (skipped && dtype_of(operands) != TS_BOOL)
        return TS_FAIL(err, TS_INVALID, "the condition must be a mask, such as ts.gt gives, not %s",
                       ts_dtype_names[dtype_of(operands)]);
    ts_dtype dtype = common_dtype(op->arity - skipped, operands + skipped);
    const bool takes_masks = op->rule == TS_BITWISE || op->rule == TS_SELECTING ||
                             (op->rule == TS_TESTING && op->loops[TS_BOOL].loop);
    if (dtype == TS_BOOL && !takes_masks) dtype = TS_I64;
    if (ts_wide_dtype(dtype) == TS_I64 && !op->loops[TS_I64].loop) dtype = TS_F64;
    const bool has_own = op->loops[dtype].loop && numbers_fit(op->arity, operands, dtype);
    const ts_dtype loop = has_own ? dtype : ts_wide_dtype(dtype);
    if (!op->loops[loop].loop)
        return TS_FAIL(err, TS_INVALID, "needs %s, not %s",
                       op->rule == TS_BITWISE ? "masks or integers" : "real numbers",
                       ts_dtype_names[dtype]);
    *t = (types){dtype, loop, result_dtype(op->rule, loop), result_dtype(op->rule, dtype)};
    return TS_OK;
}

static ts_status convert_number(ts_scalar *number, ts_dtype dtype, ts_error *err)
{
    if (number->dtype == dtype) return TS_OK;
    const ts_scalar value = ts_load_scalar(&number->as, number->dtype);
    number->dtype = dtype;
    return ts_store_scalar(&number->as, dtype, value, err);
}

static ts_status choose_device(ts_formula *f, ts_error *err)
{
    const ts_array *arrays[TS_MAX_OPERANDS];
    for (int i = 0; i < f->arity; i++) arrays[i] = f->operands[i].array;
    return ts_arrays_device(f->arity, arrays, &f->device, err);
}

/* No integer can fail to be divided by a positive number, nor an i64 by any but zero. */
static void guard_division(ts_formula *f, const ts_operand *divisor)
{
    ts_definition *d = &f->definition;
    const int64_t y =
        divisor->array ? 0 : ts_load_scalar(&divisor->number.as, divisor->number.dtype).as.i64;
    if (y == 0 && f->produced == TS_I64) d->guard = &ts_nonzero_divisor;
    if (y > 0) d->guard = NULL;
    if (y > 0 && d->by_number) d->loop = d->by_number;
}

static ts_status write_formula(const ts_operation *op, const ts_operand operands[], types t,
                               ts_formula *f, ts_error *err)
{
    /* A number is rounded as the array's elements were rounded, so that they can equal it. */
    const bool rounds = op->rule == TS_TESTING && ts_wide_dtype(t.common) != TS_I64;
    f->definition = op->loops[t.loop];
    f->arity = op->arity;
    f->produced = t.produced;
    for (int i = 0; i < op->arity; i++) {
        f->operands[i] = operands[i];
        f->read[i] = i == 0 && op->rule == TS_SELECTING ? TS_BOOL : t.loop;
        if (operands[i].array) continue;
        if (rounds && convert_number(&f->operands[i].number, t.common, err)) return TS_INVALID;
        if (convert_number(&f->operands[i].number, f->read[i], err)) return TS_INVALID;
    }
    if (op->arity == 2 && op->rule == TS_DIVIDING && ts_wide_dtype(t.loop) == TS_I64)
        guard_division(f, &operands[1]);
    return choose_device(f, err);
}

/* In floating point, since a shape that has not been checked may overflow. */
static double size_of(const ts_array *a)
{
    double count = 1;
    for (int axis = 0; axis < a->rank; axis++) count *= (double)a->shape[axis];
    return count;
}

/* Evaluates the operands that are broadcast, used too often, or too long to join the result. */
static ts_status limit_fusion(const ts_formula *f, double count, ts_error *err)
{
    int operations = 1;
    for (int i = 0; i < f->arity; i++) {
        const ts_array *a = f->operands[i].array;
        if (!a || ts_array_is_prepared(a, TS_READ)) continue;
        const bool fits =
            size_of(a) == count && operations + ts_array_pending_operations(a) <= TS_MOST_FUSED;
        const ts_status status = fits ? ts_array_reuse(a, err) : ts_array_prepare(a, TS_READ, err);
        if (status) return status;
        operations += ts_array_pending_operations(a);
    }
    return TS_OK;
}

/* Broadcasting can ask for far more than any operand holds, which is refused where it is asked. */
static ts_status check_growth(const ts_formula *f, const ts_array *layout, ts_error *err)
{
    for (int i = 0; i < f->arity; i++)
        if (f->operands[i].array && size_of(f->operands[i].array) == size_of(layout)) return TS_OK;
    const double bytes = size_of(layout) * (double)ts_dtype_size(layout->dtype);
    if (!f->device) return ts_memory_require(bytes, "the array", err);
    if (bytes <= (double)ts_device_available(f->device)) return TS_OK;
    ts_array trial; /* so that the device words the refusal */
    const ts_status status =
        ts_array_new_on(f->device, layout->dtype, layout->rank, layout->shape, &trial, err);
    ts_array_release(&trial);
    return status;
}

static bool is_number(const ts_operand *x, double value)
{
    if (x->array) return false;
    return x->number.dtype == TS_I64 ? (double)x->number.as.i64 == value
                                     : x->number.dtype == TS_F64 && x->number.as.f64 == value;
}

/* Of plain numbers, Lua has a shortcut for the square alone. */
static ts_operator power_for(const ts_operand *exponent, types t, int rank)
{
    if (is_number(exponent, 2)) return TS_SQUARE;
    if (rank == 0 || t.loop == TS_C128) return TS_POWER;
    return is_number(exponent, 3) ? TS_CUBE : is_number(exponent, 0.5) ? TS_ROOT : TS_POWER;
}

ts_status ts_elementwise(const ts_operation *op, const ts_operand operands[], const ts_dtype *dtype,
                         ts_array *out, ts_error *err)
{
    const ts_operation *all = ts_loops()->operations;
    types t;
    ts_array layout;
    ts_formula f;
    ts_status status;
    if ((status = choose_types(op, operands, &t, err))) return status;
    layout.rank = 0;
    for (int i = 0; i < op->arity; i++)
        if (operands[i].array && ts_array_join_shapes(&layout, operands[i].array, err))
            return TS_INVALID;
    if (op == &all[TS_POWER]) op = &all[power_for(&operands[1], t, layout.rank)];
    if (layout.rank == 0) op = &ts_loops_baseline.operations[op - all];
    layout.dtype = dtype ? *dtype : t.result;
    if ((status = write_formula(op, operands, t, &f, err))) return status;
    if (op == &all[TS_TRUNC] && ts_wide_dtype(f.read[0]) == TS_F64 &&
        all[TS_TRUNC_TO].loops[layout.dtype].loop) {
        f.definition = all[TS_TRUNC_TO].loops[layout.dtype];
        f.read[0] = TS_F64;
        f.produced = layout.dtype;
    }
    if ((status = limit_fusion(&f, size_of(&layout), err))) return status;

    const bool can_fail = f.definition.guard || ts_conversion_can_fail(layout.dtype, f.produced);
    if (can_fail || size_of(&layout) < LEAST_DEFERRED || !ts_expression_has_room())
        return ts_formula_evaluate(&f, &layout, out, err);
    if ((status = check_growth(&f, &layout, err))) return status;
    return ts_formula_defer(&f, &layout, out, err);
}

ts_status ts_update(const ts_array *a, const ts_operation *op, double number, ts_error *err)
{
    ts_formula f;
    types t;
    const ts_operand operands[TS_MAX_OPERANDS] = {{.array = a},
                                                  {.number = {TS_F64, {.f64 = number}}}};
    ts_status status = choose_types(op, operands, &t, err);
    if (!status) status = write_formula(op, operands, t, &f, err);
    if (!status) status = ts_array_prepare(a, TS_WRITE, err);
    return status ? status : ts_formula_store(&f, a, err);
}

ts_status ts_extend(ts_array *a, const ts_operation *op, ts_dtype dtype, const ts_array *other,
                    ts_error *err)
{
    ts_formula f = {.definition = op->loops[dtype],
                    .arity = op->arity,
                    .operands = {{.array = a}, {other, {dtype, {.c128 = 0}}}},
                    .read = {dtype, dtype},
                    .produced = result_dtype(op->rule, dtype)};
    ts_array layout = *a, result;
    layout.dtype = f.produced;
    ts_status status = choose_device(&f, err);
    if (!status) status = ts_formula_defer(&f, &layout, &result, err);
    if (status) return status;
    ts_array_release(a);
    *a = result;
    return TS_OK;
}
