#include "io/csv_layout.h"

#include <math.h>

#include "io/csv_cell.h"

enum { MAX_SAMPLE = 256, MIN_SAMPLE = 8, SAMPLE_BYTES = 1 << 18 };

/* What one record looks like under some separator. */
typedef struct outline {
    ts_csv_place place;
    int64_t count, used; /* fields: all, and up to the last that is not empty */
    int64_t numbers, words, years;
    int64_t bare_commas; /* numbers that hold one */
    int64_t quoted_numbers;
    int64_t unsplit;                 /* words that hold a quote or another separator */
    uint64_t number_mask, word_mask; /* of the first 64 fields */
    uint64_t quoted_mask;
    bool after_gap, marked, starts_quoted;
} outline;

typedef struct sample {
    outline records[MAX_SAMPLE];
    int count;
    int64_t width, used; /* the commonest count, and the most fields that such records use */
    bool has_bare, has_numbers;
} sample;

static bool looks_unsplit(ts_text text)
{
    for (const char *c = ",;\t|\""; *c; c++)
        if (ts_text_has(text, *c)) return true;
    return false;
}

static outline outline_record(const ts_csv_scanner *s, bool *has_bare)
{
    outline o = {.place = s->start, .count = s->count, .used = ts_csv_used_width(s)};
    o.marked = ts_csv_is_marked(s);
    o.starts_quoted = s->fields[0].quoted;
    for (int64_t i = 0; i < s->count; i++) {
        const ts_csv_field field = s->fields[i];
        const uint64_t bit = i < 64 ? 1ULL << i : 0;
        double value;
        const ts_cell_kind kind = ts_cell_classify(field.cell, &value);
        *has_bare |= !field.quoted && field.cell.length && kind != TS_CELL_TEXT;
        if (kind == TS_CELL_TEXT) {
            o.words++;
            o.word_mask |= bit;
            o.unsplit += !field.quoted && looks_unsplit(field.cell);
        } else if (ts_cell_is_number(kind)) {
            const bool by_choice = field.quoted && !ts_text_has(field.cell, s->separator);
            o.numbers++;
            o.bare_commas += !field.quoted && ts_text_has(field.cell, ',');
            o.number_mask |= bit;
            o.years += kind == TS_CELL_WHOLE && value >= 1800 && value <= 2200;
            o.quoted_numbers += by_choice;
            o.quoted_mask |= by_choice ? bit : 0;
        }
    }
    return o;
}

/* Beside bare numbers, a quoted one is a word. */
static void settle_quotes(sample *m)
{
    for (outline *o = m->records; o < m->records + m->count; o++) {
        if (m->has_bare) {
            o->numbers -= o->quoted_numbers;
            o->words += o->quoted_numbers;
            o->number_mask &= ~o->quoted_mask;
            o->word_mask |= o->quoted_mask;
        }
        m->has_numbers |= o->numbers && !o->marked;
    }
}

/* Where there are numbers, only the records that hold some vote. A tie goes to the later. */
static void find_width(sample *m)
{
    int most = 0;
    for (int i = 0; i < m->count; i++) {
        if (i && m->records[i].count == m->records[i - 1].count) continue;
        int votes = 0;
        int64_t used = 0;
        for (const outline *o = m->records; o < m->records + m->count; o++) {
            if (o->count != m->records[i].count || (m->has_numbers && !o->numbers)) continue;
            votes++;
            if (o->used > used) used = o->used;
        }
        if (votes < most) continue;
        most = votes;
        m->width = m->records[i].count;
        m->used = used;
    }
}

static void take_sample(ts_csv_scanner *s, ts_csv_place from, char separator, sample *m)
{
    m->count = 0;
    m->width = m->used = 0;
    m->has_bare = m->has_numbers = false;
    s->separator = separator;
    s->next = from;
    while (m->count < MAX_SAMPLE &&
           (m->count < MIN_SAMPLE || s->next.at - from.at < SAMPLE_BYTES)) {
        const int64_t line = s->next.line;
        ts_error ignored; /* the reader meets it again, unless it lies in a title */
        outline o;
        if (ts_csv_next(s, &ignored)) {
            s->next = s->start;
            const int64_t width = 1 + ts_text_has(ts_csv_skip_line(s), separator);
            o = (outline){.place = s->start, .count = width, .used = width, .words = width};
            o.unsplit = width;
        } else if (s->count) {
            o = outline_record(s, &m->has_bare);
        } else {
            break;
        }
        o.after_gap = o.place.line > line;
        m->records[m->count++] = o;
    }
    settle_quotes(m);
    find_width(m);
}

static bool fills_table(const sample *m, const outline *o)
{
    return o->used >= m->used && o->used <= m->width;
}

static bool has_clean_header(const sample *m)
{
    int first = 0;
    while (first < m->count &&
           (m->records[first].count != m->width || (m->has_numbers && !m->records[first].numbers)))
        first++;
    const int header = m->has_numbers ? first - 1 : first;
    return header >= 0 && header < m->count && fills_table(m, &m->records[header]) &&
           !m->records[header].unsplit;
}

/* The right separator gives rows of one width under a header, and leaves numbers whole. */
static double score(const sample *m, char separator)
{
    double agreeing = 0, cells = 0, numbers = 0, commas = 0, unsplit = 0;
    for (const outline *o = m->records; o < m->records + m->count; o++) {
        if (o->count != m->width) continue;
        agreeing++;
        cells += (double)(o->numbers + o->words);
        numbers += (double)o->numbers;
        commas += (double)o->bare_commas;
        unsplit += (double)o->unsplit;
    }
    const bool header = has_clean_header(m);
    /* One column of decimal commas is the only table that a separator wins by being absent. */
    if (m->width < 2 && !(separator == ';' && header && commas > 0)) return -INFINITY;
    if (separator == ' ' && numbers == 0) return -INFINITY;
    return agreeing / m->count + header + (numbers / 2 - unsplit) / fmax(cells, 1);
}

static char detect_separator(ts_csv_scanner *s, ts_csv_place from, sample *m)
{
    char best = ',';
    double best_score = -INFINITY;
    for (const char *separator = ",\t;| "; *separator; separator++) {
        const ts_text rest = {from.at, (size_t)(s->end - from.at)};
        const bool occurs =
            ts_text_has(rest, *separator) || (*separator == ' ' && ts_text_has(rest, '\t'));
        if (!occurs && *separator != ';') continue;
        take_sample(s, from, *separator, m);
        const double points = score(m, *separator);
        if (points <= best_score) continue;
        best = *separator;
        best_score = points;
    }
    return best;
}

typedef struct column_masks {
    uint64_t only_numbers, only_words;
} column_masks;

static column_masks columns_below(const sample *m, int i)
{
    uint64_t numbers = 0, words = 0;
    for (const outline *o = m->records + i + 1; o < m->records + m->count; o++) {
        if (o->count != m->width) continue;
        numbers |= o->number_mask;
        words |= o->word_mask;
    }
    return (column_masks){numbers & ~words, words & ~numbers};
}

/* Whether record i has a word above a column that holds only numbers. */
static bool heads_numbers(const sample *m, int i)
{
    return m->records[i].word_mask & columns_below(m, i).only_numbers;
}

/* Numbers can be names too, after some words: "depth,10,20" or "country,2019,2020". */
static bool is_header(const sample *m, int i)
{
    const outline *o = &m->records[i];
    if (!o->numbers) return true;
    const uint64_t first_number = o->number_mask & -o->number_mask;
    if (!o->words || o->word_mask > first_number) return false;
    return heads_numbers(m, i) ||
           (o->numbers > 1 && o->years == o->numbers && i + 1 < m->count && !o[1].years);
}

/* The first record that cannot be a title: it is as wide as the table, or holds only numbers. */
static int first_of_table(const sample *m, bool has_units)
{
    for (int i = 0; i < m->count; i++) {
        const outline *o = &m->records[i];
        if (o->numbers && !o->words) return i;
        if (!fills_table(m, o)) continue;
        const bool two_below = has_units && i + 2 < m->count;
        if (two_below && o[2].numbers && !o[2].after_gap && !heads_numbers(m, i + 2))
            return i; /* its units lie between it and the data */
        const bool set_apart = i + 1 < m->count && (o[1].after_gap || o->marked);
        if (o->numbers || !set_apart || o[1].numbers) return i;
        if (!heads_numbers(m, i + 1) && !(two_below && heads_numbers(m, i + 2))) return i;
    }
    return 0;
}

/* A row whose last cells are blank looks like a padded title, but its cells suit their columns. */
static bool is_unfilled_row(const sample *m, int i, ts_csv_header header)
{
    const outline *o = &m->records[i];
    const column_masks below = columns_below(m, i);
    if (o->count != m->width || o->word_mask & below.only_numbers ||
        o->number_mask & below.only_words)
        return false;
    const bool adjoins = !o[1].after_gap;
    return !o->marked &&
           (header == TS_HEADER_ABSENT ? o->numbers || adjoins : o->numbers && adjoins);
}

/* Moves the table's start up over such rows, unless it is a header. */
static int include_unfilled_rows(const sample *m, int first, ts_csv_header header)
{
    if (header != TS_HEADER_ABSENT && is_header(m, first)) return first;
    for (int i = first - 1; i >= 0; i--) {
        if (is_unfilled_row(m, i, header))
            first = i;
        else if (!m->records[i].marked)
            break;
    }
    return first;
}

/* Whether the record above the first, though of another width, is more likely its header. */
static bool follows_misfit_header(const sample *m, int first, ts_csv_header header)
{
    if (!first || header == TS_HEADER_ABSENT) return false;
    const outline *o = &m->records[first], *above = o - 1;
    const bool several = above->words + above->numbers > 1;
    if (above->marked) return false;
    if (is_header(m, first)) return several && !o->after_gap && !heads_numbers(m, first);
    return several || (!o->after_gap && header == TS_HEADER_DETECT);
}

/* NumPy and gnuplot put the names in the last comment above the numbers. */
static bool find_commented_header(ts_csv_scanner *s, ts_csv_place from, ts_csv_place first,
                                  int64_t width)
{
    ts_csv_place names = {NULL, 0};
    for (s->next = from; s->next.at < first.at;) {
        const ts_csv_place line = s->next;
        if (ts_text_starts_with(ts_csv_skip_line(s), "#"))
            names = (ts_csv_place){line.at + strspn(line.at, "#"), line.line};
    }
    if (!names.at) return false;
    s->next = names;
    ts_error ignored;
    bool has_bare = false;
    if (ts_csv_next(s, &ignored) || s->start.at != names.at) return false;
    const outline o = outline_record(s, &has_bare);
    s->next = names;
    return o.words == width && o.used == width && !o.unsplit;
}

/* Excel's "sep=;" line, which it pads with separators when it saves the file again. */
static char declared_separator(ts_csv_scanner *s)
{
    const ts_csv_place start = s->next;
    const ts_text line = ts_csv_skip_line(s);
    if (line.length >= 5 && ts_text_is_word((ts_text){line.text, 4}, "sep=") &&
        strspn(line.text + 4, ",;\t|: ") == line.length - 4)
        return line.text[4];
    s->next = start;
    return 0;
}

/* R's write.table names every column but the first, which holds quoted or numbered row names. */
static bool has_row_names(const sample *m, int header)
{
    if (m->records[header].count != m->width - 1 || m->used != m->width) return false;
    for (int i = header; i < m->count; i++)
        if (!m->records[i].starts_quoted) return false;
    return m->has_bare;
}

ts_status ts_csv_find_layout(ts_csv_scanner *s, const ts_csv_options *options, ts_csv_layout *out,
                             ts_error *err)
{
    sample m;
    char separator = declared_separator(s);
    while (s->next.line <= options->skip && s->next.at < s->end) ts_csv_skip_line(s);
    const ts_csv_place from = s->next;
    if (options->separator) separator = options->separator;
    if (!separator) separator = detect_separator(s, from, &m);
    take_sample(s, from, separator, &m);
    if (!m.count)
        return TS_FAIL(err, TS_INVALID, "%s is empty%s", s->path,
                       options->skip ? " below the skipped lines"
                                     : ": it has no header and no rows");

    int first = options->has_skip ? 0 : first_of_table(&m, options->has_units);
    first = include_unfilled_rows(&m, first, options->header);
    const bool misfit = follows_misfit_header(&m, first, options->header);
    if (misfit) first--;
    *out = (ts_csv_layout){.has_header = options->header == TS_HEADER_PRESENT, .width = m.width};
    if (options->header == TS_HEADER_DETECT) out->has_header = misfit || is_header(&m, first);
    out->has_row_names = out->has_header && has_row_names(&m, first);
    const ts_csv_place start = m.records[first].place;
    if (!out->has_header && options->header == TS_HEADER_DETECT &&
        find_commented_header(s, from, start, m.used))
        out->has_header = true;
    else
        s->next = start;
    if (!out->has_header && m.records[first].count != m.width) out->width = m.records[first].count;
    return TS_OK;
}
