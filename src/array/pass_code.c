#include "array/pass_code.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "array/program.h"
#include "array/storage.h"

__attribute__((format(printf, 2, 3))) static void say(ts_pass_code *c, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const size_t room = sizeof c->text - c->length;
    const size_t length = (size_t)vsnprintf(c->text + c->length, room, format, arguments);
    va_end(arguments);
    c->too_large |= length >= room;
    if (length < room) c->length += length;
}

static bool has_slot(ts_pass_code *c)
{
    c->too_large |= c->buffers + c->words == TS_MOST_SLOTS;
    return !c->too_large;
}

/* Each returns the index of what it has added. */
static int add_word(ts_pass_code *c, int64_t word)
{
    if (has_slot(c)) c->word[c->words++] = word;
    return c->words - 1;
}

static int add_buffer(ts_pass_code *c, const ts_array *a)
{
    const int offset_word = add_word(c, 0);
    if (has_slot(c)) {
        c->buffer[c->buffers].array = a;
        c->buffer[c->buffers++].offset_word = offset_word;
    }
    return c->buffers - 1;
}

static const char *type_name(ts_pass_code *c, ts_dtype dtype)
{
    c->has_complex |= ts_wide_dtype(dtype) == TS_C128;
    return ts_dtype_names[dtype];
}

/* The axes along which some arrays are indexed, after joining those that all of them can. */
typedef struct frame {
    int rank, axes[TS_MAX_RANK]; /* the first of those that each has joined */
    int64_t extents[TS_MAX_RANK];
    bool is_flat; /* an element's position is its address */
} frame;

static int64_t stride_of(const ts_array *a, int axis)
{
    return axis < a->rank && a->shape[axis] != 1 ? a->strides[axis] : 0;
}

static frame frame_of(const ts_array *like, int count, const ts_array *const arrays[])
{
    frame f = {.is_flat = true};
    for (int axis = 0; axis < like->rank; axis++) {
        if (like->shape[axis] == 1) continue;
        const int last = f.rank - 1;
        bool joins = last >= 0;
        for (int i = 0; i < count && joins; i++)
            joins =
                stride_of(arrays[i], axis) == f.extents[last] * stride_of(arrays[i], f.axes[last]);
        if (joins) {
            f.extents[last] *= like->shape[axis];
        } else {
            f.axes[f.rank] = axis;
            f.extents[f.rank++] = like->shape[axis];
        }
    }
    for (int i = 0; i < count && f.rank; i++)
        f.is_flat &= f.rank == 1 && stride_of(arrays[i], f.axes[0]) == 1;
    if (f.rank == 1) f.rank = 2; /* its second index is always 0, and it shares a matrix's kernel */
    return f;
}

/* For 0 <= i < 2^63 and 2^(b - 1) < d <= 2^b, i / d is i (2^(63 + b) / d + 1) / 2^(63 + b). */
static void write_indices(ts_pass_code *c, const frame *f)
{
    for (int k = 0; k < f->rank - 1 && !f->is_flat; k++) {
        const uint64_t extent = (uint64_t)f->extents[k];
        const int bits = 64 - __builtin_clzll(extent - 1), word = add_word(c, (int64_t)extent);
        add_word(c, (int64_t)(((unsigned __int128)1 << (63 + bits)) / extent + 1));
        add_word(c, bits - 1);
        say(c, "const i64 i%d = next_index(&i, w.at[%d], w.at[%d], w.at[%d]);\n", k, word, word + 1,
            word + 2);
    }
}

static void write_element(ts_pass_code *c, const frame *f, int buffer)
{
    const ts_array *a = c->buffer[buffer].array;
    say(c, "TS_AT(element_%s, b%d, w.at[%d])[", type_name(c, a->dtype), buffer,
        c->buffer[buffer].offset_word);
    for (int k = 0; k < f->rank && !f->is_flat; k++) {
        const int word = add_word(c, stride_of(a, f->axes[k]));
        say(c, k < f->rank - 1 ? "w.at[%d] * i%d + " : "w.at[%d] * ", word, k);
    }
    say(c, "i]");
}

/* Declares v<index>, as x converted. */
static void write_conversion(ts_pass_code *c, int index, ts_dtype to, ts_dtype from)
{
    const char *wide = type_name(c, ts_wide_dtype(to));
    c->may_fail |= ts_conversion_can_fail(to, from);
    if (to == from)
        say(c, "v%d = x; }\n", index);
    else
        say(c, "const element_%s y = CROSS_%s_%s(WIDEN_%s(x)); v%d = NARROW_%s(y); }\n", wide,
            ts_dtype_names[ts_wide_dtype(from)], wide, ts_dtype_names[from], index,
            ts_dtype_names[to]);
}

/* An array with one value is passed as a number, so that the others may still be flat. */
static bool is_number(const ts_step *step)
{
    bool varies = false;
    for (int axis = 0; step->array && axis < step->array->rank; axis++)
        varies |= stride_of(step->array, axis) != 0;
    return !varies;
}

static void write_load(ts_pass_code *c, const frame *f, const ts_step *step, int index)
{
    const ts_dtype dtype = step->array ? step->array->dtype : step->source.dtype;
    say(c, "{ const element_%s x = ", type_name(c, dtype));
    if (is_number(step)) {
        int64_t words[2] = {0};
        memcpy(words, step->array ? ts_array_acquire(step->array, TS_READ) : step->source.data,
               ts_dtype_size(dtype));
        const int low = add_word(c, words[0]);
        const int high = dtype == TS_C128 ? add_word(c, words[1]) : low;
        say(c, "NUMBER_%s(w.at[%d], w.at[%d])", ts_dtype_names[dtype], low, high);
    } else {
        write_element(c, f, add_buffer(c, step->array));
    }
    say(c, "; ");
    write_conversion(c, index, step->dtype, dtype);
}

static void write_step(ts_pass_code *c, const ts_program *p, int index)
{
    const ts_step *step = &p->steps[index];
    say(c, "{ ");
    for (int i = 0; i < step->inputs; i++)
        say(c, "const element_%s %c = v%d; ", ts_dtype_names[p->steps[step->in[i]].dtype], 'x' + i,
            step->in[i]);
    if (!step->loop) {
        write_conversion(c, index, step->dtype, p->steps[step->in[0]].dtype);
        return;
    }
    c->may_fail |= step->guard != NULL;
    if (step->guard) say(c, "v%d = x; if (%s) *failed = 1; else ", index, step->guard->refused);
    say(c, "v%d = %s; }\n", index, step->text);
}

static void write_get(ts_pass_code *c, const ts_pass *pass)
{
    ts_program p;
    ts_program_for_device(&p, pass->source, pass->formula, pass->dtype);
    const ts_array *arrays[TS_MOST_STEPS];
    int count = 0;
    for (int i = 0; i < p.count; i++)
        if (!p.steps[i].inputs && !is_number(&p.steps[i])) arrays[count++] = p.steps[i].array;
    const frame f = frame_of(pass->source ? pass->source : pass->target, count, arrays);
    say(c, "TS_FUNCTION value get(PARAMETERS(i64 i)) {\nWATCH;\n");
    write_indices(c, &f);
    for (int i = 0; i < p.count && !c->too_large; i++) {
        say(c, "element_%s v%d; ", type_name(c, p.steps[i].dtype), i);
        if (p.steps[i].inputs)
            write_step(c, &p, i);
        else
            write_load(c, &f, &p.steps[i], i);
    }
    say(c, "REPORT;\nreturn v%d;\n}\n", p.count - 1);
}

static void write_put(ts_pass_code *c, const ts_pass *pass)
{
    const frame f = frame_of(pass->target, 1, &pass->target);
    say(c, "TS_FUNCTION void put(const value x, PARAMETERS(i64 i)) {\nWATCH;\nelement_%s v0; { ",
        type_name(c, pass->target->dtype));
    write_conversion(c, 0, pass->target->dtype, pass->dtype);
    write_indices(c, &f);
    write_element(c, &f, TS_TARGET_BUFFER);
    say(c, " = v0;\nREPORT;\n}\n");
}

/* The parameters are known last, so their part goes after a null byte, to be put first. */
static void write_parameters(ts_pass_code *c)
{
    say(c, "%ctypedef struct { i64 at[%d]; } words;\n#define PARAMETERS(own) own, const words w", 0,
        c->words);
    for (int i = 0; i < c->buffers; i++) say(c, ", TS_GLOBAL char *b%d", i);
    say(c, "\n#define ARGUMENTS w");
    for (int i = 0; i < c->buffers; i++) say(c, ", b%d", i);
    say(c, "\n");
}

void ts_write_pass_code(const ts_pass *pass, ts_pass_code *c)
{
    c->buffers = c->words = 0;
    c->length = 0;
    c->too_large = c->has_complex = false;
    c->may_fail = pass->may_fail;
    add_word(c, pass->count);
    for (int i = 0; i < TS_PASS_ARRAYS; i++) add_buffer(c, pass->arrays[i].array);
    add_buffer(c, NULL);
    add_buffer(c, pass->target);
    say(c, "typedef element_%s value;\n", type_name(c, pass->dtype));
    if (pass->source || pass->formula) write_get(c, pass);
    if (pass->target) write_put(c, pass);
    const char *combined = ts_dtype_names[pass->combined];
    if (pass->combination)
        say(c, "TS_FUNCTION element_%s combine(element_%s x, element_%s y) { return %s; }\n",
            combined, combined, combined, pass->combination);
    write_parameters(c);
}
