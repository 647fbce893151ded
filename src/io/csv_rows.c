/* The first pass reads every cell as a number, and tallies what it sees. It also keeps the texts of
 * a column that starts with one. Other columns of text, and cells whose mark is in doubt or at odds
 * with their column's, need the second. */
#include "io/csv_rows.h"

#include <math.h>

#include "base/interrupt.h"
#include "base/memory.h"
#include "io/decimal.h"

enum { POLL_ROWS = 1 << 14 };

static ts_status fail_width(const ts_csv_reader *r)
{
    const ts_csv_scanner *s = &r->scanner;
    const char separator[] = {'\'', s->separator, '\'', 0};
    const bool second = !r->table->rows || (r->table->rows == 1 && !r->layout.has_header);
    const char *remedy = s->count < r->width ? "leave a missing value blank; rows = N stops "
                                               "before notes below the table"
                                             : "quote a field that holds the separator";
    return TS_FAIL(r->err, TS_INVALID,
                   "%s, line %ld has %ld field%s, but %s line %ld has %ld (split at %s); %s%s",
                   s->path, s->start.line, s->count, s->count == 1 ? "" : "s",
                   r->layout.has_header ? "the header on" : "the first row, on", r->top.line,
                   r->width, s->separator == '\t' ? "tabs" : separator, remedy,
                   second ? ", or set separator, or skip = N to pass over N lines of titles" : "");
}

ts_status ts_csv_next_row(ts_csv_reader *r)
{
    ts_csv_scanner *s = &r->scanner;
    for (;;) {
        const ts_status status = ts_csv_next(s, r->err);
        if (status || !s->count || s->count == r->width) return status;
        if (s->count > r->width && ts_csv_used_width(s) <= r->width) return TS_OK;
        if (!ts_csv_is_marked(s)) return fail_width(r);
    }
}

/* No more rows than lines, nor than the bytes can fill. */
static int64_t most_rows(const ts_csv_reader *r)
{
    const char *const end = r->scanner.end;
    int64_t rows = 0;
    for (const char *p = r->body.at; (p = memchr(p, '\n', (size_t)(end - p))); p++) rows++;
    for (const char *p = r->body.at; (p = memchr(p, '\r', (size_t)(end - p))); p++)
        rows += p[1] != '\n';
    const int64_t by_bytes = (end - r->body.at) / r->width, limit = r->options->max_rows;
    if (by_bytes < rows) rows = by_bytes;
    return limit && limit < rows ? limit : rows;
}

static ts_status allocate_rows(ts_csv_reader *r)
{
    const int64_t rows = most_rows(r);
    ts_status status =
        ts_memory_require(8.0 * (double)rows * (double)r->table->count, r->scanner.path, r->err);
    if (!status) status = ts_array_new(TS_I64, 1, &rows, &r->table->lines, r->err);
    for (ts_csv_source *c = r->sources; !status && c < r->sources + r->width; c++) {
        if (!c->column) continue;
        status = ts_array_new(TS_F64, 1, &rows, &c->column->numbers, r->err);
        if (!status) c->values = ts_array_acquire(&c->column->numbers, TS_WRITE);
    }
    return status;
}

/* A number in the option matches by value, so -999 covers -999.0 and -999,0. */
static inline bool listed_as_missing(const ts_csv_reader *r, ts_text cell, double value)
{
    const ts_text_list missing = r->options->missing;
    for (int64_t i = 0; i < missing.count; i++) {
        double code;
        if (ts_text_equals(missing.items[i], cell)) return true;
        if (ts_parse_decimal(missing.items[i], '.', &code) && code == value) return true;
    }
    return false;
}

static ts_status tally_row(ts_csv_reader *r, int64_t row)
{
    for (int64_t j = 0; j < r->width; j++) {
        ts_csv_source *c = &r->sources[j];
        const ts_csv_field field = r->scanner.fields[j];
        double value;
        ts_cell_kind kind = ts_cell_classify(field.cell, &value);
        if (listed_as_missing(r, field.cell, value)) {
            value = NAN;
            if (kind == TS_CELL_TEXT) kind = TS_CELL_MISSING;
            if (kind == TS_CELL_IDENTIFIER) kind = TS_CELL_WHOLE; /* it has no digits to lose */
        }
        ts_cell_count(&c->tally, kind, field.cell, field.quoted);
        if (!c->column) continue;
        c->values[row] = value;
        if (row == 0 && kind == TS_CELL_TEXT &&
            !(c->column->texts = ts_allocate(c->column->numbers.shape[0], sizeof(ts_text),
                                             r->scanner.path, r->err)))
            return TS_NO_MEMORY;
        if (c->column->texts) c->column->texts[row] = ts_csv_text_of(field);
    }
    return TS_OK;
}

static ts_status first_pass(ts_csv_reader *r)
{
    ts_csv_table *t = r->table;
    int64_t *lines = ts_array_acquire(&t->lines, TS_WRITE);
    for (; !r->options->max_rows || t->rows < r->options->max_rows; t->rows++) {
        ts_status status = ts_csv_next_row(r);
        if (!status && t->rows % POLL_ROWS == 0) status = ts_poll_interrupt(r->err);
        if (status) return status;
        if (!r->scanner.count) break;
        lines[t->rows] = r->scanner.start.line;
        if ((status = tally_row(r, t->rows))) return status;
        r->last_label = r->scanner.fields[0];
    }
    t->lines.shape[0] = t->rows;
    for (int64_t i = 0; i < t->count; i++) t->columns[i].numbers.shape[0] = t->rows;
    return TS_OK;
}

static int64_t points_in(const ts_csv_source *c)
{
    return c->tally.kinds[TS_CELL_POINT] + c->tally.kinds[TS_CELL_GROUPED_POINT];
}

static int64_t commas_in(const ts_csv_source *c)
{
    return c->tally.kinds[TS_CELL_COMMA] + c->tally.kinds[TS_CELL_GROUPED_COMMA];
}

/* A column's own cells decide its decimal mark, or else the other columns'; 0 if nothing does. */
static char decimal_mark(const ts_csv_reader *r, const ts_csv_source *c, bool any_point,
                         bool any_comma)
{
    const char separator = r->scanner.separator;
    if (r->options->decimal) return r->options->decimal;
    if (commas_in(c) > points_in(c)) return separator == ',' && any_point ? 0 : ',';
    if (points_in(c)) return '.';
    if (any_point != any_comma) return any_point ? '.' : ',';
    return any_point || separator == ';' ? 0 : '.';
}

/* A table's first, unnamed column is dropped if it only counts the rows, as R's and pandas' do. */
static bool counts_rows(const ts_csv_reader *r, const ts_csv_source *c)
{
    if (c != r->sources || !r->layout.has_header || r->width == 1 || commas_in(c)) return false;
    const double first = r->table->rows && c->values[0] == 0 ? 0 : 1;
    for (int64_t i = 0; i < r->table->rows; i++)
        if (c->values[i] != first + (double)i) return false;
    return true;
}

static void drop_filler(ts_csv_reader *r)
{
    for (ts_csv_source *c = r->sources; c < r->sources + r->width && !r->options->columns.count;
         c++) {
        const bool blank = c->tally.kinds[TS_CELL_MISSING] == r->table->rows && !c->tally.bare;
        if (!c->unnamed || !(blank || counts_rows(r, c))) continue;
        ts_array_release(&c->column->numbers);
        *c->column = (ts_column){0};
        c->column = NULL;
        c->values = NULL;
    }
}

static void decide_types(ts_csv_reader *r)
{
    ts_csv_source *const end = r->sources + r->width;
    bool any_bare = false, any_point = false, any_comma = false;
    for (ts_csv_source *c = r->sources; c < end; c++) any_bare |= c->tally.bare > 0;
    for (ts_csv_source *c = r->sources; c < end; c++) {
        if (!c->type)
            c->type = ts_cells_are_text(&c->tally, any_bare) ? TS_CSV_TEXT : TS_CSV_NUMBERS;
        if (c->type == TS_CSV_TEXT) continue;
        any_point |= points_in(c) > commas_in(c);
        any_comma |= commas_in(c) > points_in(c);
    }
    for (ts_csv_source *c = r->sources; c < end; c++)
        c->mark = decimal_mark(r, c, any_point, any_comma);
}

static bool needs_second_pass(const ts_csv_source *c)
{
    const int64_t *kinds = c->tally.kinds;
    return c->column && (c->type == TS_CSV_TEXT || kinds[TS_CELL_TEXT] ||
                         kinds[TS_CELL_EITHER_COMMA] || (c->mark != ',' && commas_in(c)) ||
                         (c->mark != '.' && points_in(c) + kinds[TS_CELL_EITHER_POINT]));
}

/* 1,234 is a thousand only on the word of the option, or beside a cell such as 1,234.5. */
static bool is_ambiguous(const ts_csv_reader *r, const ts_csv_source *c, ts_cell_kind kind)
{
    if (r->options->decimal || kind < TS_CELL_POINT) return false;
    if (!c->mark) return true;
    if (c->mark == '.')
        return kind == TS_CELL_EITHER_COMMA && !c->tally.kinds[TS_CELL_GROUPED_POINT];
    return kind == TS_CELL_EITHER_POINT && !c->tally.kinds[TS_CELL_GROUPED_COMMA];
}

static ts_status fail_cell(const ts_csv_reader *r, const ts_csv_source *c, ts_text cell,
                           int64_t row, ts_cell_kind kind)
{
    char remedy[384];
    if (is_ambiguous(r, c, kind))
        snprintf(remedy, sizeof remedy,
                 "is ambiguous, as its mark may be decimal or group thousands; say which mark is "
                 "decimal with decimal = \".\" or decimal = \",\"");
    else if (ts_cell_is_number(kind))
        snprintf(remedy, sizeof remedy,
                 "does not have the column's decimal mark, '%c'; correct it, or set decimal",
                 c->mark);
    else
        snprintf(remedy, sizeof remedy,
                 "is text among numbers; correct it, %sread it as missing with missing = "
                 "{\"%.*s\"}, leave the column out with columns = {...}",
                 row > 1 ? ""
                         : "pass over titles with skip = N, set header, take a row of units with "
                           "units = true, ",
                 TS_SHOW(cell));
    return TS_FAIL(r->err, TS_INVALID,
                   "%s, line %ld, column '%.*s': '%.*s' %s, or keep the column as text with types "
                   "= {[\"%.*s\"] = \"text\"}",
                   r->scanner.path, r->scanner.start.line, TS_SHOW(c->name), TS_SHOW(cell), remedy,
                   TS_SHOW(c->name));
}

static ts_status reread_number(const ts_csv_reader *r, ts_csv_source *c, ts_text cell, int64_t row)
{
    if (c->mark == ',' && !r->options->missing.count &&
        ts_parse_decimal(cell, ',', c->values + row))
        return TS_OK;
    double value;
    const ts_cell_kind kind = ts_cell_classify(cell, &value);
    if (kind == TS_CELL_MISSING || listed_as_missing(r, cell, NAN))
        value = NAN;
    else if (is_ambiguous(r, c, kind) || !ts_cell_number(cell, c->mark == ',' ? ',' : '.', &value))
        return fail_cell(r, c, cell, row, kind);
    c->values[row] = listed_as_missing(r, cell, value) ? NAN : value;
    return TS_OK;
}

static ts_status second_pass(ts_csv_reader *r)
{
    bool needed = false;
    for (ts_csv_source *c = r->sources; c < r->sources + r->width; c++) {
        if (c->column && c->type == TS_CSV_TEXT) {
            ts_array_release(&c->column->numbers);
        } else if (c->column) {
            free(c->column->texts);
            c->column->texts = NULL;
        }
        if (!needs_second_pass(c) || c->column->texts) c->column = NULL;
        needed |= c->column != NULL;
        if (!c->column || c->type != TS_CSV_TEXT) continue;
        c->column->texts = ts_allocate(r->table->rows, sizeof(ts_text), r->scanner.path, r->err);
        if (!c->column->texts) return TS_NO_MEMORY;
    }
    r->scanner.next = r->body;
    ts_status status = TS_OK;
    for (int64_t row = 0; needed && !status && row < r->table->rows; row++) {
        status = ts_csv_next_row(r);
        if (!status && row % POLL_ROWS == 0) status = ts_poll_interrupt(r->err);
        for (int64_t j = 0; !status && j < r->width; j++) {
            ts_csv_source *c = &r->sources[j];
            if (!c->column) continue;
            if (c->type == TS_CSV_TEXT)
                c->column->texts[row] = ts_csv_text_of(r->scanner.fields[j]);
            else
                status = reread_number(r, c, r->scanner.fields[j].cell, row);
        }
    }
    return status;
}

/* A spreadsheet's row of totals would pass for one more observation. */
static ts_status refuse_totals(const ts_csv_reader *r)
{
    const int64_t last = r->table->rows - 1;
    const ts_text label = r->last_label.cell;
    const bool named = ts_text_is_word(label, "total") || ts_text_is_word(label, "grand total") ||
                       ts_text_is_word(label, "sum");
    if (!named || r->last_label.quoted || r->options->max_rows || last < 2) return TS_OK;
    for (const ts_csv_source *c = r->sources; c < r->sources + r->width; c++) {
        if (!c->values || c->type == TS_CSV_TEXT) continue;
        double sum = 0;
        for (int64_t i = 0; i < last; i++) sum += isnan(c->values[i]) ? 0 : c->values[i];
        if (fabs(sum - c->values[last]) < 1e-9 * fabs(sum))
            return TS_FAIL(r->err, TS_INVALID,
                           "%s: the last row holds the totals of the others; leave it out with "
                           "rows = %ld, or keep it with rows = %ld",
                           r->scanner.path, last, last + 1);
    }
    return TS_OK;
}

ts_status ts_csv_read_rows(ts_csv_reader *r)
{
    ts_status status;
    if ((status = allocate_rows(r)) || (status = first_pass(r))) return status;
    drop_filler(r);
    decide_types(r);
    return (status = second_pass(r)) ? status : refuse_totals(r);
}
