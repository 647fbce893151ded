/* The first pass reads every cell as a number with a decimal point, and tallies what it sees. Only
 * columns of text, or with decimal commas, need the second. */
#include <errno.h>
#include <math.h>
#include <sys/stat.h>

#include "base/interrupt.h"
#include "base/memory.h"
#include "io/csv_cell.h"
#include "io/csv_layout.h"
#include "io/decimal.h"

enum { CONTENTS, SHADOW, MADE_NAMES };
enum { NAME_ROOM = 16, POLL_ROWS = 1 << 14, BLOCK = 1 << 16 };

typedef enum column_type { UNDECIDED, NUMBERS, TEXT } column_type;

/* One of the file's columns. */
typedef struct source {
    ts_text name, unit;
    bool unnamed;
    ts_column *column; /* NULL unless it is wanted */
    double *values;
    column_type type;
    char mark;
    ts_cell_tally tally;
} source;

typedef struct reader {
    const ts_csv_options *options;
    ts_csv_scanner scanner;
    ts_csv_layout layout;
    ts_csv_place top, body; /* where the table and its rows start */
    source *sources;
    int64_t width;
    ts_csv_table *table;
    ts_error *err;
} reader;

void ts_csv_table_free(ts_csv_table *table)
{
    for (int64_t i = 0; i < table->count; i++) {
        ts_array_release(&table->columns[i].numbers);
        free(table->columns[i].texts);
    }
    free(table->columns);
    free(table->units);
    ts_array_release(&table->lines);
    for (int i = CONTENTS; i <= MADE_NAMES; i++) free(table->buffers[i]);
    *table = (ts_csv_table){0};
}

/* Reads to the end, or to the first block that shows the file is not text. */
static ts_status read_stream(FILE *file, const char *path, char **bytes, size_t *size,
                             ts_error *err)
{
    struct stat facts;
    size_t room = 0, wanted = BLOCK + (fstat(fileno(file), &facts) ? 0 : (size_t)facts.st_size);
    while (!feof(file)) {
        if (room - *size < BLOCK) {
            char *larger = ts_allocate((int64_t)wanted + 2, 1, path, err);
            if (!larger) return TS_NO_MEMORY;
            if (*size) memcpy(larger, *bytes, *size);
            free(*bytes);
            *bytes = larger;
            room = wanted;
            wanted *= 2;
        }
        const size_t length = fread(*bytes + *size, 1, BLOCK, file);
        if (ts_poll_interrupt(err)) return TS_INTERRUPTED;
        if (ferror(file)) return TS_FAIL(err, TS_IO, "cannot read '%s': %s", path, strerror(errno));
        if (memchr(*bytes + *size, 0, length))
            return TS_FAIL(err, TS_INVALID,
                           "%s is not UTF-8 text: it has zero bytes, as UTF-16, spreadsheet, "
                           "compressed and other binary files do; save it as CSV in UTF-8",
                           path);
        *size += length;
    }
    return TS_OK;
}

static ts_status load(const char *path, char **buffers, ts_text *text, ts_error *err)
{
    FILE *file = fopen(path, "rbe");
    if (!file) return TS_FAIL(err, TS_IO, "cannot open '%s': %s", path, strerror(errno));
    size_t size = 0;
    const ts_status status = read_stream(file, path, &buffers[CONTENTS], &size, err);
    fclose(file);
    if (status) return status;
    memcpy(buffers[CONTENTS] + size, "\n", 2);
    *text = (ts_text){buffers[CONTENTS], size + 1};
    while (ts_text_starts_with(*text, "\xef\xbb\xbf")) *text = ts_text_after(*text, 3);
    if (!ts_text_has(*text, '"')) return TS_OK;
    buffers[SHADOW] = ts_allocate((int64_t)text->length, 1, path, err);
    return buffers[SHADOW] ? TS_OK : TS_NO_MEMORY;
}

static ts_text text_of(ts_csv_field field)
{
    return ts_text_after(field.cell, ts_cell_is_guarded(field.cell));
}

static ts_status fail_width(const reader *r)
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

/* Leaves the scanner's count 0 at the end. */
static ts_status next_row(reader *r)
{
    ts_csv_scanner *s = &r->scanner;
    for (;;) {
        const ts_status status = ts_csv_next(s, r->err);
        if (status || !s->count || s->count == r->width) return status;
        if (s->count > r->width && ts_csv_used_width(s) <= r->width) return TS_OK;
        if (!ts_csv_is_marked(s)) return fail_width(r);
    }
}

static ts_status name_sources(reader *r)
{
    const ts_text_list given = r->options->names;
    if (given.count && given.count != r->width)
        return TS_FAIL(r->err, TS_INVALID, "%s has %ld columns, but the option names lists %ld",
                       r->scanner.path, r->width, given.count);
    char *made = r->table->buffers[MADE_NAMES] = ts_allocate(r->width, NAME_ROOM, "names", r->err);
    if (!made) return TS_NO_MEMORY;
    for (int64_t j = 0; j < r->width; j++, made += NAME_ROOM) {
        source *c = &r->sources[j];
        if (given.count) c->name = given.items[j];
        if (c->name.length) continue;
        c->unnamed = true;
        snprintf(made, NAME_ROOM, "column%d", (int)j + 1);
        c->name = ts_text_of(made);
    }
    return TS_OK;
}

static ts_status read_header(reader *r)
{
    ts_csv_scanner *s = &r->scanner;
    ts_status status;
    r->top = s->next;
    r->width = r->layout.width;
    const int64_t shift = r->layout.has_row_names;
    if (r->layout.has_header) {
        if ((status = ts_csv_next(s, r->err))) return status;
        r->width = shift + ts_csv_used_width(s);
        if (!r->width) r->width = s->count;
    }
    r->sources = ts_allocate_zeroed(r->width, sizeof *r->sources, s->path, r->err);
    if (!r->sources) return TS_NO_MEMORY;
    if (r->layout.has_header) {
        if (ts_csv_is_marked(s) && s->fields[0].cell.length > 1)
            s->fields[0].cell = ts_text_after(s->fields[0].cell, 1);
        for (int64_t j = shift; j < r->width; j++)
            r->sources[j].name = text_of(s->fields[j - shift]);
    }
    if (r->options->has_units) {
        if ((status = next_row(r))) return status;
        for (int64_t j = 0; s->count && j < r->width; j++) r->sources[j].unit = s->fields[j].cell;
    }
    r->body = s->next;
    return name_sources(r);
}

static ts_status find_source(reader *r, ts_text name, source **out)
{
    char known[256] = "";
    for (int64_t j = 0; j < r->width; j++) {
        *out = &r->sources[j];
        if (ts_text_equals((*out)->name, name)) return TS_OK;
    }
    for (int64_t j = 0; j < r->width; j++) {
        const size_t used = strlen(known);
        const bool full = used > sizeof known - 80;
        snprintf(known + used, sizeof known - used, "%s%.*s", j ? ", " : "",
                 TS_SHOW(full ? ts_text_of("...") : r->sources[j].name));
        if (full) break;
    }
    return TS_FAIL(r->err, TS_INVALID, "%s has no column '%.*s'; its columns are %s",
                   r->scanner.path, TS_SHOW(name), known);
}

static ts_status set_types(reader *r, ts_text_list names, column_type type)
{
    for (int64_t i = 0; i < names.count; i++) {
        source *c;
        if (find_source(r, names.items[i], &c)) return TS_INVALID;
        c->type = type;
    }
    return TS_OK;
}

static ts_status choose_columns(reader *r)
{
    ts_csv_table *t = r->table;
    const ts_text_list wanted = r->options->columns;
    const int64_t count = wanted.count ? wanted.count : r->width;
    if (!(t->columns = ts_allocate_zeroed(count, sizeof *t->columns, "columns", r->err)) ||
        !(t->units = ts_allocate_zeroed(count, sizeof *t->units, "columns", r->err)))
        return TS_NO_MEMORY;
    t->count = count;
    for (int64_t i = 0; i < count; i++) {
        source *c = wanted.count ? NULL : &r->sources[i];
        if (!c && find_source(r, wanted.items[i], &c)) return TS_INVALID;
        if (c->column)
            return TS_FAIL(r->err, TS_INVALID, "the option columns lists '%.*s' twice",
                           TS_SHOW(c->name));
        c->column = &t->columns[i];
        c->column->name = c->name;
        t->units[i] = c->unit;
    }
    if (set_types(r, r->options->text_columns, TEXT)) return TS_INVALID;
    return set_types(r, r->options->number_columns, NUMBERS);
}

static int compare_names(const void *left, const void *right)
{
    const source *a = *(source *const *)left, *b = *(source *const *)right;
    if (a->name.length != b->name.length) return a->name.length < b->name.length ? -1 : 1;
    const int order = memcmp(a->name.text, b->name.text, a->name.length);
    return order ? order : (a > b) - (a < b);
}

static ts_status refuse_duplicates(reader *r)
{
    source **sorted = (source **)ts_allocate(r->width, sizeof(source *), "names", r->err);
    if (!sorted) return TS_NO_MEMORY;
    for (int64_t j = 0; j < r->width; j++) sorted[j] = &r->sources[j];
    qsort((void *)sorted, (size_t)r->width, sizeof(source *), compare_names);
    ts_status status = TS_OK;
    for (int64_t j = 1; j < r->width && !status; j++) {
        const source *a = sorted[j - 1], *b = sorted[j];
        if (a->column && ts_text_equals(a->name, b->name))
            status =
                TS_FAIL(r->err, TS_INVALID,
                        "%s, line %ld: columns %td and %td are both named '%.*s'; rename one, "
                        "name them all with names = {...}, or pick others with columns = {...}",
                        r->scanner.path, r->top.line, a - r->sources + 1, b - r->sources + 1,
                        TS_SHOW(a->name));
    }
    free((void *)sorted);
    return status;
}

/* No more rows than lines, nor than the bytes can fill. */
static int64_t most_rows(const reader *r)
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

static ts_status allocate_rows(reader *r)
{
    const int64_t rows = most_rows(r);
    ts_status status =
        ts_memory_require(8.0 * (double)rows * (double)r->table->count, r->scanner.path, r->err);
    if (!status) status = ts_array_new(TS_I64, 1, &rows, &r->table->lines, r->err);
    for (source *c = r->sources; !status && c < r->sources + r->width; c++) {
        if (!c->column) continue;
        status = ts_array_new(TS_F64, 1, &rows, &c->column->numbers, r->err);
        if (!status) c->values = ts_array_acquire(&c->column->numbers, TS_WRITE);
    }
    return status;
}

/* A number in the option matches by value, so -999 covers -999.0 and -999,0. */
static bool listed_as_missing(const reader *r, ts_text cell, double value)
{
    const ts_text_list missing = r->options->missing;
    for (int64_t i = 0; i < missing.count; i++) {
        double code;
        if (ts_text_equals(missing.items[i], cell)) return true;
        if (ts_parse_decimal(missing.items[i], '.', &code) && code == value) return true;
    }
    return false;
}

static void tally_row(reader *r, int64_t row)
{
    for (int64_t j = 0; j < r->width; j++) {
        source *c = &r->sources[j];
        const ts_csv_field field = r->scanner.fields[j];
        double value;
        ts_cell_kind kind = ts_cell_classify(field.cell, &value);
        if (listed_as_missing(r, field.cell, value)) {
            value = NAN;
            if (kind == TS_CELL_TEXT) kind = TS_CELL_MISSING;
        }
        ts_cell_count(&c->tally, kind, field.cell, field.quoted, r->scanner.separator);
        if (c->values) c->values[row] = value;
    }
}

static ts_status first_pass(reader *r)
{
    ts_csv_table *t = r->table;
    int64_t *lines = ts_array_acquire(&t->lines, TS_WRITE);
    for (; !r->options->max_rows || t->rows < r->options->max_rows; t->rows++) {
        ts_status status = next_row(r);
        if (!status && t->rows % POLL_ROWS == 0) status = ts_poll_interrupt(r->err);
        if (status) return status;
        if (!r->scanner.count) break;
        lines[t->rows] = r->scanner.start.line;
        tally_row(r, t->rows);
    }
    t->lines.shape[0] = t->rows;
    for (int64_t i = 0; i < t->count; i++) t->columns[i].numbers.shape[0] = t->rows;
    return TS_OK;
}

static int64_t points_in(const source *c)
{
    return c->tally.kinds[TS_CELL_POINT] + c->tally.kinds[TS_CELL_GROUPED_POINT];
}

static int64_t commas_in(const source *c)
{
    return c->tally.kinds[TS_CELL_COMMA] + c->tally.kinds[TS_CELL_GROUPED_COMMA];
}

/* A column's own cells decide its decimal mark, or else the other columns'; 0 if nothing does. */
static char decimal_mark(const reader *r, const source *c, bool any_point, bool any_comma)
{
    const char separator = r->scanner.separator;
    if (r->options->decimal) return r->options->decimal;
    if (commas_in(c) > points_in(c)) return separator == ',' && any_point ? 0 : ',';
    if (points_in(c)) return '.';
    if (any_point != any_comma) return any_point ? '.' : ',';
    return any_point || separator == ';' ? 0 : '.';
}

/* A table's first, unnamed column is dropped if it only counts the rows, as R's and pandas' do. */
static bool counts_rows(const reader *r, const source *c)
{
    if (c != r->sources || !r->layout.has_header || r->width == 1) return false;
    const double first = r->table->rows && c->values[0] == 0 ? 0 : 1;
    for (int64_t i = 0; i < r->table->rows; i++)
        if (c->values[i] != first + (double)i) return false;
    return true;
}

static void drop_filler(reader *r)
{
    for (source *c = r->sources; c < r->sources + r->width && !r->options->columns.count; c++) {
        const bool blank = c->tally.kinds[TS_CELL_MISSING] == r->table->rows && !c->tally.bare;
        if (!c->unnamed || !(blank || counts_rows(r, c))) continue;
        ts_array_release(&c->column->numbers);
        *c->column = (ts_column){0};
        c->column = NULL;
    }
}

static void decide_types(reader *r)
{
    source *const end = r->sources + r->width;
    bool any_bare = false, any_point = false, any_comma = false;
    for (source *c = r->sources; c < end; c++) any_bare |= c->tally.bare > 0;
    for (source *c = r->sources; c < end; c++) {
        if (!c->type) c->type = ts_cells_are_text(&c->tally, any_bare) ? TEXT : NUMBERS;
        if (c->type == TEXT) continue;
        any_point |= points_in(c) > commas_in(c);
        any_comma |= commas_in(c) > points_in(c);
    }
    for (source *c = r->sources; c < end; c++) c->mark = decimal_mark(r, c, any_point, any_comma);
}

static bool needs_second_pass(const source *c)
{
    const int64_t *kinds = c->tally.kinds;
    return c->column &&
           (c->type == TEXT || kinds[TS_CELL_TEXT] || commas_in(c) || kinds[TS_CELL_EITHER_COMMA] ||
            (c->mark != '.' && points_in(c) + kinds[TS_CELL_EITHER_POINT]));
}

/* 1,234 is a thousand only on the word of the option, or beside a cell such as 1,234.5. */
static bool is_ambiguous(const reader *r, const source *c, ts_cell_kind kind)
{
    if (r->options->decimal || kind < TS_CELL_POINT) return false;
    if (!c->mark) return true;
    if (c->mark == '.')
        return kind == TS_CELL_EITHER_COMMA && !c->tally.kinds[TS_CELL_GROUPED_POINT];
    return kind == TS_CELL_EITHER_POINT && !c->tally.kinds[TS_CELL_GROUPED_COMMA];
}

static ts_status fail_cell(const reader *r, const source *c, ts_text cell, int64_t row,
                           ts_cell_kind kind)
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

static ts_status reread_number(const reader *r, source *c, ts_text cell, int64_t row)
{
    double value;
    const ts_cell_kind kind = ts_cell_classify(cell, &value);
    if (kind == TS_CELL_MISSING || listed_as_missing(r, cell, NAN))
        value = NAN;
    else if (is_ambiguous(r, c, kind) || !ts_cell_number(cell, c->mark == ',' ? ',' : '.', &value))
        return fail_cell(r, c, cell, row, kind);
    c->values[row] = listed_as_missing(r, cell, value) ? NAN : value;
    return TS_OK;
}

static ts_status second_pass(reader *r)
{
    bool needed = false;
    for (source *c = r->sources; c < r->sources + r->width; c++) {
        if (!needs_second_pass(c)) c->column = NULL;
        needed |= c->column != NULL;
        if (!c->column || c->type != TEXT) continue;
        ts_array_release(&c->column->numbers);
        c->column->texts = ts_allocate(r->table->rows, sizeof(ts_text), r->scanner.path, r->err);
        if (!c->column->texts) return TS_NO_MEMORY;
    }
    r->scanner.next = r->body;
    ts_status status = TS_OK;
    for (int64_t row = 0; needed && !status && row < r->table->rows; row++) {
        status = next_row(r);
        if (!status && row % POLL_ROWS == 0) status = ts_poll_interrupt(r->err);
        for (int64_t j = 0; !status && j < r->width; j++) {
            source *c = &r->sources[j];
            if (!c->column) continue;
            if (c->type == TEXT)
                c->column->texts[row] = text_of(r->scanner.fields[j]);
            else
                status = reread_number(r, c, r->scanner.fields[j].cell, row);
        }
    }
    return status;
}

static void close_gaps(ts_csv_table *t)
{
    int64_t kept = 0;
    for (int64_t i = 0; i < t->count; i++) {
        if (!t->columns[i].name.text) continue;
        t->units[kept] = t->units[i];
        t->columns[kept++] = t->columns[i];
    }
    t->count = kept;
}

ts_status ts_csv_read(const char *path, const ts_csv_options *options, ts_csv_table *out,
                      ts_error *err)
{
    *out = (ts_csv_table){0};
    ts_text text;
    ts_status status = load(path, out->buffers, &text, err);
    if (status) return status;
    reader r = {.options = options, .table = out, .err = err};
    ts_csv_scanner_init(&r.scanner, path, text, out->buffers[SHADOW]);
    if ((status = ts_csv_find_layout(&r.scanner, options, &r.layout, err))) goto done;
    if ((status = read_header(&r))) goto done;
    if ((status = choose_columns(&r))) goto done;
    if ((status = refuse_duplicates(&r))) goto done;
    if ((status = allocate_rows(&r))) goto done;
    if ((status = first_pass(&r))) goto done;
    drop_filler(&r);
    decide_types(&r);
    if ((status = second_pass(&r))) goto done;
    close_gaps(out);
done:
    free(r.sources);
    ts_csv_scanner_free(&r.scanner);
    return status;
}
