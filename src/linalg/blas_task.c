#include "linalg/blas_task.h"

#include <complex.h>
#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "parallel/overlaps.h"

ts_status ts_blas_blame(const ts_blas_call *call, ts_status status, ts_error *err)
{
    if (!status) return TS_OK;
    const ts_error cause = *err;
    return TS_FAIL(err, status, "%s:%d: %s: %s", call->origin.file, call->origin.line,
                   call->routine->name, cause.message);
}

static ts_status run_call(const ts_task *task, ts_worker *worker, ts_error *err)
{
    const ts_blas_call *call = task->context;
    ts_tile *tiles[TS_MOST_BLAS_OPERANDS];
    for (int i = 0; i < TS_MOST_BLAS_OPERANDS; i++)
        tiles[i] = ts_task_data(task, ts_blas_use(task, i));
    return ts_blas_blame(call, call->routine->run(call, tiles, worker, err), err);
}

static ts_status check_operand(char letter, const ts_task_operand *operand, ts_dtype first,
                               ts_block *block, ts_error *err)
{
    const ts_array *a = operand->view;
    const char name = (char)toupper(letter);
    const char *type = ts_dtype_names[a->dtype];
    if (a->rank != 1 && a->rank != 2)
        return TS_FAIL(err, TS_INVALID, "%c must be a matrix or a vector, not of shape %s", name,
                       ts_describe_shape(a->rank, a->shape).text);
    if (!ts_view_as_block(a, block) || block->rows != a->shape[0] || block->leading > INT_MAX)
        return TS_FAIL(
            err, TS_INVALID,
            "the rows of %c must be adjacent in memory, and its columns in order; pass a "
            "copy, or for a transposed view, the array itself and an option",
            name);
    if (name == 'P' && a->dtype != TS_I64)
        return TS_FAIL(err, TS_INVALID, "the pivots must be i64, not %s", type);
    if (name != 'P' && !ts_is_blas_dtype(a->dtype))
        return TS_FAIL(err, TS_INVALID, "%c must be f64, f32, c128 or c64, not %s", name, type);
    if (name != 'P' && a->dtype != first)
        return TS_FAIL(err, TS_INVALID, "the matrices must have one type, not %s and %s",
                       ts_dtype_names[first], type);
    if (isupper(letter) && operand->access == TS_READ)
        return TS_FAIL(err, TS_INVALID,
                       "it writes %c, which is declared as ts.input; use ts.inout or ts.output",
                       name);
    return TS_OK;
}

static ts_status check_shapes(const ts_blas_call *call, const ts_task_operand *operands,
                              const ts_block *blocks, ts_error *err)
{
    const char *rule = call->routine->check(call, blocks), *letters = call->routine->operands;
    if (!rule) return TS_OK;
    char shapes[TS_MOST_BLAS_OPERANDS * (sizeof(ts_shape_text) + 8)];
    size_t used = 0;
    for (int i = 0; letters[i]; i++)
        used += (size_t)snprintf(
            shapes + used, sizeof shapes - used, "%s%c is %s", i ? ", " : "", toupper(letters[i]),
            ts_describe_shape(operands[i].view->rank, operands[i].view->shape).text);
    return TS_FAIL(err, TS_INVALID, "%s, but %s", rule, shapes);
}

static bool share_elements(const ts_array *a, const ts_array *b)
{
    if (a->offset >= 0 && b->offset >= 0) return ts_views_overlap(a, b);
    return a->storage == b->storage && a->offset == b->offset;
}

static ts_status check_call(const ts_blas_call *call, const ts_task_operand *operands,
                            ts_error *err)
{
    const char *letters = call->routine->operands;
    const ts_dtype dtype = operands[0].view->dtype;
    ts_block blocks[TS_MOST_BLAS_OPERANDS];
    for (int i = 0; letters[i]; i++) {
        const ts_status status = check_operand(letters[i], &operands[i], dtype, &blocks[i], err);
        if (status) return status;
        for (int j = 0; j < i; j++)
            if ((isupper(letters[i]) || isupper(letters[j])) &&
                share_elements(operands[i].view, operands[j].view))
                return TS_FAIL(err, TS_INVALID,
                               "%c and %c overlap, and one is written; pass a copy",
                               toupper(letters[j]), toupper(letters[i]));
    }
    if (!ts_is_complex(dtype) && (cimag(call->alpha) != 0 || cimag(call->beta) != 0))
        return TS_FAIL(err, TS_INVALID, "a complex factor needs complex matrices");
    return check_shapes(call, operands, blocks, err);
}

static bool same_call(const ts_blas_call *a, const ts_blas_call *b)
{
    return a->origin.line == b->origin.line && a->origin.file == b->origin.file &&
           a->alpha == b->alpha && a->beta == b->beta && a->op_b == b->op_b &&
           a->how.op == b->how.op && a->how.right == b->how.right && a->how.upper == b->how.upper &&
           a->how.unit == b->how.unit;
}

/* A loop's calls share one copy, which lets a device run them as a batch. */
static const ts_blas_call *keep(ts_blas_call call, ts_error *err)
{
    static const ts_blas_call *latest[TS_BLAS_ROUTINES];
    static int64_t run_of_latest[TS_BLAS_ROUTINES];
    const ptrdiff_t r = call.routine - ts_blas_routines;
    if (ts_recording_keep_origin(&call.origin, err)) return NULL;
    if (latest[r] && run_of_latest[r] == ts_recording()->runs && same_call(latest[r], &call))
        return latest[r];
    ts_blas_call *copy = ts_recording_room(sizeof *copy, err);
    if (copy) *copy = call;
    run_of_latest[r] = ts_recording()->runs;
    return latest[r] = copy;
}

ts_status ts_record_blas(const ts_blas_call *call, const ts_task_operand *operands, ts_error *err)
{
    const ts_blas_routine *routine = call->routine;
    ts_status status = check_call(call, operands, err);
    if (status) return status;
    const int count = (int)strlen(routine->operands);
    ts_task_operand used[TS_MOST_BLAS_OPERANDS];
    bool any_empty = false;
    for (int i = 0; i < count; i++) {
        used[i] = operands[i];
        used[i].access = isupper(routine->operands[i]) ? TS_READ_WRITE : TS_READ;
        any_empty |= ts_array_count(used[i].view) == 0;
    }
    const ts_blas_call *kept = keep(*call, err);
    if (!kept) return TS_NO_MEMORY;
    int use_of[TS_MOST_BLAS_OPERANDS];
    ts_task *task;
    if ((status = ts_record(used, count, use_of, &task, err))) return status;
    for (int i = 0; i < count; i++) task->row |= use_of[i] << 2 * i;
    task->body = run_call;
    task->priority = -routine->critical;
    task->context = kept;
    task->kind = routine->name;
    task->on_device = any_empty ? NULL : routine->on_device;
    return TS_OK;
}
