#include "parallel/elementwise.h"

#include "array/strips.h"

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

static ts_dtype real_counterpart(ts_dtype dtype)
{
    return dtype == TS_C128 ? TS_F64 : dtype == TS_C64 ? TS_F32 : dtype;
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

static ts_dtype common_dtype(int count, const ts_array *const operands[])
{
    ts_dtype arrays = TS_BOOL, numbers = TS_BOOL;
    for (int i = 0; i < count; i++) {
        ts_dtype *group = operands[i]->rank ? &arrays : &numbers;
        *group = promote(*group, operands[i]->dtype);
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
    if (rule == TS_MEASURING) return real_counterpart(dtype);
    return rule == TS_PAIRING ? complex_counterpart(dtype) : dtype;
}

static ts_status choose_types(const ts_operation *op, const ts_array *const operands[], types *t,
                              ts_error *err)
{
    const int skipped = op->rule == TS_SELECTING;
    if (skipped && operands[0]->dtype != TS_BOOL)
        return TS_FAIL(err, TS_INVALID, "the condition must be a mask, such as ts.gt gives, not %s",
                       ts_dtype_names[operands[0]->dtype]);
    ts_dtype dtype = common_dtype(op->arity - skipped, operands + skipped);
    if (dtype == TS_BOOL && op->rule != TS_BITWISE && op->rule != TS_SELECTING) dtype = TS_I64;
    if (ts_wide_dtype(dtype) == TS_I64 && !op->loops[TS_I64]) dtype = TS_F64;
    const ts_dtype loop = op->loops[dtype] ? dtype : ts_wide_dtype(dtype);
    if (!op->loops[loop])
        return TS_FAIL(err, TS_INVALID, "needs %s, not %s",
                       op->rule == TS_BITWISE ? "masks or integers" : "real numbers",
                       ts_dtype_names[dtype]);
    *t = (types){dtype, loop, result_dtype(op->rule, loop), result_dtype(op->rule, dtype)};
    return TS_OK;
}

ts_status ts_elementwise_layout(const ts_operation *op, const ts_array *const operands[],
                                ts_array *result, ts_error *err)
{
    types t;
    const ts_status status = choose_types(op, operands, &t, err);
    if (status) return status;
    *result = (ts_array){.dtype = t.result};
    for (int i = 0; i < op->arity; i++) {
        const ts_array *a = operands[i], before = *result;
        for (int axis = 0; axis < a->rank; axis++) {
            if (axis >= before.rank || before.shape[axis] == 1)
                result->shape[axis] = a->shape[axis];
            if (a->shape[axis] != 1 && a->shape[axis] != result->shape[axis])
                return TS_FAIL(err, TS_INVALID, "the shapes %s and %s do not match",
                               ts_describe_shape(before.rank, before.shape).text,
                               ts_describe_shape(a->rank, a->shape).text);
        }
        if (a->rank > result->rank) result->rank = a->rank;
    }
    return TS_OK;
}

typedef struct job {
    const ts_operation *op;
    types types;
    ts_elements out, in[TS_MAX_OPERANDS];
} job;

static bool has_zero(const int64_t *values, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        if (values[i] == 0) return true;
    return false;
}

static ts_status run_strip(const void *context, ts_span span, ts_error *err)
{
    const job *j = context;
    ts_strip spare[TS_MAX_OPERANDS + 1];
    const void *in[TS_MAX_OPERANDS];
    for (int i = 0; i < j->op->arity; i++) {
        const ts_dtype dtype = i == 0 && j->op->rule == TS_SELECTING ? TS_BOOL : j->types.loop;
        in[i] = ts_span_read(&j->in[i], span, dtype, &spare[i], err);
        if (!in[i]) return TS_INVALID;
        if (i == 1 && j->op->rule == TS_DIVIDING && dtype == TS_I64 && has_zero(in[i], span.count))
            return TS_FAIL(err, TS_INVALID, "an integer is divided by zero");
    }
    void *out = ts_span_room(&j->out, span, j->types.produced, &spare[TS_MAX_OPERANDS]);
    j->op->loops[j->types.loop](span.count, out, in);
    return ts_span_write(&j->out, span, j->types.produced, out, err);
}

/* Rounds a plain number as the array's elements were rounded, so that they can equal it. */
static ts_status round_number(ts_elements *number, ts_dtype dtype, ts_scalar *room, ts_error *err)
{
    const ts_scalar value = ts_load_scalar(number->data, number->dtype);
    number->data = (char *)&room->as;
    number->dtype = dtype;
    return ts_store_scalar(number->data, dtype, value, err);
}

ts_status ts_elementwise(const ts_operation *op, const ts_array *const operands[],
                         const ts_array *out, ts_error *err)
{
    job j = {.op = op, .out = ts_elements_of(out, TS_WRITE)};
    ts_scalar rounded[TS_MAX_OPERANDS];
    ts_status status = choose_types(op, operands, &j.types, err);
    const bool rounds = op->rule == TS_TESTING && ts_wide_dtype(j.types.common) != TS_I64;
    for (int i = 0; i < op->arity && !status; i++) {
        ts_array spread = *operands[i];
        status = ts_array_broadcast(&spread, out->rank, out->shape, err);
        j.in[i] = ts_elements_of(&spread, TS_READ);
        if (!status && rounds && operands[i]->rank == 0)
            status = round_number(&j.in[i], j.types.common, &rounded[i], err);
    }
    return status ? status : ts_for_strips(ts_array_count(out), run_strip, &j, err);
}
