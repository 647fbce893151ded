#include "io/csv_scan.h"

#include "base/memory.h"

enum { MAX_FIELDS = 1 << 20, PARSER_GROWTH = 1 << 16 };

void ts_csv_scanner_init(ts_csv_scanner *s, const char *path, ts_text text, char *shadow)
{
    *s = (ts_csv_scanner){.path = path, .text = text.text, .end = text.text + text.length};
    s->shadow = shadow;
    s->next = (ts_csv_place){text.text, 1};
    csv_init(&s->parser, 0);
    csv_set_blk_size(&s->parser, PARSER_GROWTH);
}

void ts_csv_scanner_free(ts_csv_scanner *s)
{
    csv_free(&s->parser);
    free(s->fields);
}

static bool ends_line(char c)
{
    return c == '\n' || c == '\r';
}

static const char *skip_padding(const ts_csv_scanner *s, const char *p)
{
    while (*p == ' ' || (*p == '\t' && s->separator != '\t')) p++;
    return p;
}

/* Moves past the separator or line end at p. */
static void pass(ts_csv_scanner *s, const char *p)
{
    s->next.line += ends_line(*p);
    s->next.at = p + 1 + (p[0] == '\r' && p[1] == '\n');
}

ts_text ts_csv_skip_line(ts_csv_scanner *s)
{
    const ts_text line = {s->next.at, s->next.at < s->end ? strcspn(s->next.at, "\r\n") : 0};
    if (s->next.at < s->end) pass(s, line.text + line.length);
    return line;
}

static void on_field(void *text, size_t length, void *scanner)
{
    ((ts_csv_scanner *)scanner)->parsed = (ts_text){text, length};
}

/* Gives libcsv the text up to the next separator or line end, which it returns; NULL on failure. */
static const char *feed(ts_csv_scanner *s, const char *from)
{
    const char stops[] = {'\n', '\r', s->separator, s->separator == ' ' ? '\t' : '\0', '\0'};
    const char *stop = from + strcspn(from, stops);
    const size_t length = (size_t)(stop - from) + 1;
    csv_set_delim(&s->parser, (unsigned char)(ends_line(*stop) ? s->separator : *stop));
    return csv_parse(&s->parser, from, length, on_field, NULL, s) == length ? stop : NULL;
}

static ts_status fail_field(ts_csv_scanner *s, int64_t line, ts_error *err)
{
    const bool exhausted = csv_error(&s->parser) > CSV_EPARSE;
    csv_set_opts(&s->parser, 0);
    csv_fini(&s->parser, NULL, NULL, NULL);
    if (exhausted)
        return TS_FAIL(err, TS_NO_MEMORY, "%s, line %ld: no memory for a field", s->path, line);
    return TS_FAIL(err, TS_INVALID,
                   "%s, line %ld: field %ld opens a quote that does not close at the field's end "
                   "(a quote inside quotes is written twice)",
                   s->path, line, s->count + 1);
}

static bool ends_field(const ts_csv_scanner *s, char c)
{
    return c == s->separator || ends_line(c) || (c == '\t' && s->separator == ' ');
}

/* A field with no quotes, or with none but those around it on one line, is read where it lies.
 * Returns the separator or line end after it, or NULL for any other field. */
static const char *scan_simple(const ts_csv_scanner *s, const char *first, ts_text *cell)
{
    const char *end = first, separator = s->separator;
    if (*first == '"') {
        for (end++; *end != '"' && !ends_line(*end);) end++;
        *cell = (ts_text){first + 1, (size_t)(end - first) - 1};
        return *end == '"' && ends_field(s, end[1]) ? end + 1 : NULL;
    }
    while (*end != separator && ((unsigned char)*end > '\r' || !ends_field(s, *end))) end++;
    const char *const stop = end;
    while (end > first && (end[-1] == ' ' || end[-1] == '\t')) end--;
    *cell = (ts_text){first, (size_t)(end - first)};
    return stop;
}

static const char *scan_quoted(ts_csv_scanner *s, const char *first, ts_text *cell)
{
    s->parsed = (ts_text){NULL, 0};
    csv_set_opts(&s->parser, CSV_STRICT);
    const char *stop = feed(s, first);
    while (stop && !s->parsed.text) {
        s->next.line += *stop == '\n' || (*stop == '\r' && stop[1] != '\n');
        stop = stop + 1 < s->end ? feed(s, stop + 1) : NULL;
    }
    *cell = (ts_text){first + 1, s->parsed.length};
    if (stop && ts_text_has(s->parsed, '"'))
        cell->text = memcpy(s->shadow + (first - s->text), s->parsed.text, s->parsed.length);
    return stop;
}

/* Reads one field, and tells whether it is its record's last. */
static ts_status scan_field(ts_csv_scanner *s, ts_csv_field *field, bool *last, ts_error *err)
{
    const char *const first = skip_padding(s, s->next.at);
    const int64_t line = s->next.line;
    field->quoted = *first == '"';
    const char *stop = scan_simple(s, first, &field->cell);
    if (!stop && !(stop = scan_quoted(s, first, &field->cell))) return fail_field(s, line, err);
    if (s->separator == ' ' && ends_line(*skip_padding(s, stop))) stop = skip_padding(s, stop);
    *last = ends_line(*stop);
    pass(s, stop);
    return TS_OK;
}

static ts_status grow_fields(ts_csv_scanner *s, ts_error *err)
{
    if (s->capacity == MAX_FIELDS)
        return TS_FAIL(err, TS_INVALID, "%s, line %ld: more than %d fields", s->path, s->start.line,
                       MAX_FIELDS);
    const int64_t capacity = s->capacity ? 2 * s->capacity : 16;
    ts_csv_field *fields = ts_allocate(capacity, sizeof *fields, "a CSV record", err);
    if (!fields) return TS_NO_MEMORY;
    if (s->count) memcpy(fields, s->fields, (size_t)s->count * sizeof *fields);
    free(s->fields);
    s->fields = fields;
    s->capacity = capacity;
    return TS_OK;
}

static bool at_comment(const ts_csv_scanner *s)
{
    const char *p = skip_padding(s, s->next.at);
    return p[0] == '#' && (p[1] == ' ' || p[1] == '#' || ends_line(p[1]));
}

ts_status ts_csv_next(ts_csv_scanner *s, ts_error *err)
{
    for (s->count = 0; s->next.at < s->end; s->count = 0) {
        if (at_comment(s)) {
            ts_csv_skip_line(s);
            continue;
        }
        s->start = s->next;
        bool filled = false;
        for (bool last = false; !last; s->count++) {
            ts_status status;
            if (s->count == s->capacity && (status = grow_fields(s, err))) return status;
            ts_csv_field *field = &s->fields[s->count];
            if ((status = scan_field(s, field, &last, err))) return status;
            filled |= field->cell.length || field->quoted;
        }
        if (filled) break;
    }
    return TS_OK;
}

int64_t ts_csv_used_width(const ts_csv_scanner *s)
{
    int64_t width = s->count;
    while (width && !s->fields[width - 1].cell.length) width--;
    return width;
}
