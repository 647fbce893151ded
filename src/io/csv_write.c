#include <csv.h>

#include "base/interrupt.h"
#include "base/memory.h"
#include "io/csv.h"
#include "io/csv_cell.h"
#include "io/decimal.h"
#include "io/output.h"

enum { POLL_ROWS = 1 << 12 };

typedef struct sink {
    ts_array numbers; /* contiguous, f64 or i64 */
    const void *values;
    bool guards_numbers;
} sink;

typedef struct writer {
    const ts_column *columns;
    sink *sinks;
    int64_t count, rows;
    char separator;
    bool has_bare; /* some cell is a number without quotes, so quotes will mark text */
    size_t longest;
    char *guarded; /* room for the longest text behind an apostrophe */
} writer;

static ts_status admit_text(writer *w, const ts_column *column, ts_text text, ts_error *err)
{
    if (text.length > w->longest) w->longest = text.length;
    if (!ts_text_has(text, '\0')) return TS_OK;
    return TS_FAIL(err, TS_INVALID, "column '%.*s' has a zero byte, which CSV text cannot hold",
                   TS_SHOW(column->name));
}

static ts_status prepare_text(writer *w, const ts_column *column, sink *s, ts_error *err)
{
    ts_cell_tally tally = {0};
    for (int64_t i = 0; i < w->rows; i++) {
        const ts_text text = column->texts[i];
        double value;
        if (admit_text(w, column, text, err)) return TS_INVALID;
        const ts_cell_kind kind =
            ts_cell_is_formula(text) ? TS_CELL_TEXT : ts_cell_classify(text, &value);
        ts_cell_count(&tally, kind, text, true);
    }
    s->guards_numbers = !ts_cells_are_text(&tally, w->has_bare);
    return TS_OK;
}

static ts_status prepare_numbers(const ts_column *column, sink *s, ts_error *err)
{
    const ts_dtype dtype = column->numbers.dtype;
    if (dtype == TS_C128 || dtype == TS_C64)
        return TS_FAIL(
            err, TS_INVALID,
            "column '%.*s' is complex; write its real and imaginary parts as two columns",
            TS_SHOW(column->name));
    const ts_status status =
        ts_array_contiguous(&column->numbers, dtype == TS_I64 ? TS_I64 : TS_F64, &s->numbers, err);
    if (!status) s->values = ts_array_acquire(&s->numbers, TS_READ);
    return status;
}

static ts_status prepare(writer *w, ts_error *err)
{
    for (int64_t j = 0; j < w->count; j++) w->has_bare |= w->rows && !w->columns[j].texts;
    for (int64_t j = 0; j < w->count; j++) {
        const ts_column *column = &w->columns[j];
        if (!column->name.length) return TS_FAIL(err, TS_INVALID, "column %ld has no name", j + 1);
        if (admit_text(w, column, column->name, err)) return TS_INVALID;
        const ts_status status = column->texts ? prepare_text(w, column, &w->sinks[j], err)
                                               : prepare_numbers(column, &w->sinks[j], err);
        if (status) return status;
    }
    w->guarded = ts_allocate((int64_t)w->longest + 1, 1, "a CSV field", err);
    return w->guarded ? TS_OK : TS_NO_MEMORY;
}

static void put_text(const writer *w, ts_text text, bool guard_number, FILE *stream)
{
    if (ts_cell_needs_guard(text, guard_number)) {
        w->guarded[0] = '\'';
        memcpy(w->guarded + 1, text.text, text.length);
        text = (ts_text){w->guarded, text.length + 1};
    }
    csv_fwrite(stream, text.text, text.length);
}

static bool is_plain_name(ts_text name)
{
    for (size_t i = 0; i < name.length; i++) {
        const char c = name.text[i];
        const bool letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
        if (!letter && !(i && ((c >= '0' && c <= '9') || c == '.'))) return false;
    }
    double value;
    return ts_cell_classify(name, &value) == TS_CELL_TEXT;
}

static void put_header(const writer *w, FILE *stream)
{
    for (int64_t j = 0; j < w->count; j++) {
        const ts_text name = w->columns[j].name;
        if (is_plain_name(name))
            fwrite(name.text, 1, name.length, stream);
        else
            put_text(w, name, !w->has_bare || ts_text_has(name, w->separator), stream);
        fputc(j + 1 < w->count ? w->separator : '\n', stream);
    }
}

/* Among semicolons 1.234 may be a thousand, but 1.2340 may not. */
static char *format_number(double value, char separator, char cell[static TS_DECIMAL_ROOM])
{
    char *end = ts_format_decimal(value, cell);
    const ts_text text = {cell, (size_t)(end - cell)};
    if (separator == ';' && ts_cell_classify(text, &value) == TS_CELL_EITHER_POINT) *end++ = '0';
    return end;
}

static void put_row(const writer *w, int64_t i, FILE *stream)
{
    for (int64_t j = 0; j < w->count; j++) {
        const sink *s = &w->sinks[j];
        char cell[TS_DECIMAL_ROOM + 1], *end = cell;
        if (w->columns[j].texts)
            put_text(w, w->columns[j].texts[i], s->guards_numbers, stream);
        else if (s->numbers.dtype == TS_I64)
            end = ts_format_integer(((const int64_t *)s->values)[i], cell);
        else
            end = format_number(((const double *)s->values)[i], w->separator, cell);
        *end++ = (char)(j + 1 < w->count ? w->separator : '\n');
        fwrite_unlocked(cell, 1, (size_t)(end - cell), stream);
    }
}

static ts_status put_table(const writer *w, const char *path, ts_error *err)
{
    ts_output output;
    ts_status status = ts_output_begin(&output, path, false, err);
    if (status) return status;
    put_header(w, output.stream);
    for (int64_t i = 0; !status && i < w->rows; i++) {
        put_row(w, i, output.stream);
        if (ferror_unlocked(output.stream)) status = ts_output_failure(&output, err);
        if (!status && i % POLL_ROWS == 0) status = ts_poll_interrupt(err);
    }
    return ts_output_end(&output, status, err);
}

ts_status ts_csv_write(const char *path, const ts_column *columns, int64_t count, int64_t rows,
                       char separator, ts_error *err)
{
    if (!count) return TS_FAIL(err, TS_INVALID, "there are no columns to write");
    writer w = {.columns = columns, .count = count, .rows = rows, .separator = separator};
    if (count == 1) w.separator = ','; /* which the reader assumes when it meets none */
    w.sinks = ts_allocate_zeroed(count, sizeof *w.sinks, "columns", err);
    if (!w.sinks) return TS_NO_MEMORY;
    ts_status status = prepare(&w, err);
    if (!status) status = put_table(&w, path, err);
    for (int64_t j = 0; j < count; j++) ts_array_release(&w.sinks[j].numbers);
    free(w.sinks);
    free(w.guarded);
    return status;
}
