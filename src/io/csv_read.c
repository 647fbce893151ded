/* Loads a file and settles its columns; csv_rows.c fills them. */
#include <errno.h>
#include <sys/stat.h>

#include "base/interrupt.h"
#include "base/memory.h"
#include "io/csv_rows.h"

enum { CONTENTS, SHADOW, MADE_NAMES };
enum { NAME_ROOM = 20, BLOCK = 1 << 16 };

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

static ts_status name_sources(ts_csv_reader *r)
{
    const ts_text_list given = r->options->names;
    if (given.count && given.count != r->width)
        return TS_FAIL(r->err, TS_INVALID, "%s has %ld columns, but the option names lists %ld",
                       r->scanner.path, r->width, given.count);
    char *made = r->table->buffers[MADE_NAMES] = ts_allocate(r->width, NAME_ROOM, "names", r->err);
    if (!made) return TS_NO_MEMORY;
    for (int64_t j = 0; j < r->width; j++, made += NAME_ROOM) {
        ts_csv_source *c = &r->sources[j];
        if (given.count) c->name = given.items[j];
        if (c->name.length) continue;
        c->unnamed = true;
        snprintf(made, NAME_ROOM, "column%d", (int)j + 1);
        c->name = ts_text_of(made);
    }
    return TS_OK;
}

/* A row of dashes below the header underlines it, or says that no column has a unit. */
static void skip_rule(ts_csv_scanner *s)
{
    const ts_csv_place start = s->next;
    const char marks[] = {'-', '=', ' ', s->separator, '\0'};
    const ts_text line = ts_csv_skip_line(s);
    if (strspn(line.text, marks) < line.length) s->next = start;
}

/* The scanner passes over a row of blank units, and would give the first row of data for it. */
static ts_status read_units(ts_csv_reader *r)
{
    ts_csv_scanner *s = &r->scanner;
    const ts_csv_place start = s->next;
    const ts_status status = ts_csv_next_row(r);
    if (status || !s->count) return status;
    const ts_csv_place row = s->start, after = s->next;
    const char blanks[] = {' ', '\t', s->separator, '\0'};
    for (s->next = start; s->next.at < row.at;) {
        const ts_text line = ts_csv_skip_line(s);
        if (strspn(line.text, blanks) == line.length &&
            (r->width == 1 || ts_text_has(line, s->separator)))
            return TS_OK;
    }
    s->next = after;
    for (int64_t j = 0; j < r->width; j++) r->sources[j].unit = s->fields[j].cell;
    return TS_OK;
}

static ts_status read_header(ts_csv_reader *r)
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
            r->sources[j].name = ts_csv_text_of(s->fields[j - shift]);
    }
    if (r->layout.has_header && !r->options->has_units) skip_rule(s);
    if (r->options->has_units && (status = read_units(r))) return status;
    r->body = s->next;
    return name_sources(r);
}

static ts_status find_source(ts_csv_reader *r, ts_text name, ts_csv_source **out)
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

static ts_status set_types(ts_csv_reader *r, ts_text_list names, ts_csv_type type)
{
    for (int64_t i = 0; i < names.count; i++) {
        ts_csv_source *c;
        if (find_source(r, names.items[i], &c)) return TS_INVALID;
        c->type = type;
    }
    return TS_OK;
}

static ts_status choose_columns(ts_csv_reader *r)
{
    ts_csv_table *t = r->table;
    const ts_text_list wanted = r->options->columns;
    const int64_t count = wanted.count ? wanted.count : r->width;
    if (!(t->columns = ts_allocate_zeroed(count, sizeof *t->columns, "columns", r->err)) ||
        !(t->units = ts_allocate_zeroed(count, sizeof *t->units, "columns", r->err)))
        return TS_NO_MEMORY;
    t->count = count;
    for (int64_t i = 0; i < count; i++) {
        ts_csv_source *c = r->sources + (wanted.count ? 0 : i);
        if (wanted.count && find_source(r, wanted.items[i], &c)) return TS_INVALID;
        if (c->column)
            return TS_FAIL(r->err, TS_INVALID, "the option columns lists '%.*s' twice",
                           TS_SHOW(c->name));
        c->column = &t->columns[i];
        c->column->name = c->name;
        t->units[i] = c->unit;
    }
    if (set_types(r, r->options->text_columns, TS_CSV_TEXT)) return TS_INVALID;
    return set_types(r, r->options->number_columns, TS_CSV_NUMBERS);
}

static int compare_names(const void *left, const void *right)
{
    const ts_csv_source *a = *(ts_csv_source *const *)left, *b = *(ts_csv_source *const *)right;
    if (a->name.length != b->name.length) return a->name.length < b->name.length ? -1 : 1;
    const int order = memcmp(a->name.text, b->name.text, a->name.length);
    return order ? order : (a > b) - (a < b);
}

static ts_status refuse_duplicates(ts_csv_reader *r)
{
    ts_csv_source **sorted =
        (ts_csv_source **)ts_allocate(r->width, sizeof(ts_csv_source *), "names", r->err);
    if (!sorted) return TS_NO_MEMORY;
    for (int64_t j = 0; j < r->width; j++) sorted[j] = &r->sources[j];
    qsort((void *)sorted, (size_t)r->width, sizeof(ts_csv_source *), compare_names);
    ts_status status = TS_OK;
    for (int64_t j = 1; j < r->width && !status; j++) {
        const ts_csv_source *a = sorted[j - 1], *b = sorted[j];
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
    ts_csv_reader r = {.options = options, .table = out, .err = err};
    ts_csv_scanner_init(&r.scanner, path, text, out->buffers[SHADOW]);
    if ((status = ts_csv_find_layout(&r.scanner, options, &r.layout, err))) goto done;
    if ((status = read_header(&r))) goto done;
    if ((status = choose_columns(&r))) goto done;
    if ((status = refuse_duplicates(&r))) goto done;
    if ((status = ts_csv_read_rows(&r))) goto done;
    close_gaps(out);
done:
    free(r.sources);
    ts_csv_scanner_free(&r.scanner);
    return status;
}
