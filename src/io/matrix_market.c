#include "io/matrix_market.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>

#include "base/interrupt.h"
#include "io/decimal.h"

enum { LONGEST_LINE = 1 << 12, MOST_WORDS = 6 };

/* A row costs memory even when it is empty, so there may be only so many more rows than entries. */
enum { FREE_EXTENT = 1 << 24, EXTENT_AN_ENTRY = 16 };

typedef enum field { REAL, DOUBLE, INTEGER, COMPLEX, PATTERN } field;
typedef enum symmetry { GENERAL, SYMMETRIC, SKEW, HERMITIAN } symmetry;

typedef struct reader {
    const char *path;
    FILE *file;
    ts_error *err;
    char text[LONGEST_LINE];
    int64_t line;
    ts_text words[MOST_WORDS];
    int count;            /* of the words; 0 at the end of the file */
    bool dense, sides[2]; /* whether entries have been seen below and above the diagonal */
    field field;
    symmetry symmetry;
} reader;

#define REFUSE(r, format, ...)                                                                     \
    TS_FAIL((r)->err, TS_INVALID, "%.300s:%lld: " format, (r)->path, (long long)(r)->line,         \
            __VA_ARGS__)

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static void split_words(reader *r, const char *at, const char *end)
{
    for (r->count = 0; r->count < MOST_WORDS; r->count++) {
        while (at < end && is_blank(*at)) at++;
        if (at == end) return;
        const char *start = at;
        while (at < end && !is_blank(*at)) at++;
        r->words[r->count] = (ts_text){start, (size_t)(at - start)};
    }
}

/* A line ends with LF, CR or both. Only a comment may be longer than the room. */
static ts_status read_line(reader *r, bool *ended)
{
    size_t length = 0;
    int c;
    r->line++;
    while ((c = getc_unlocked(r->file)) != EOF && c != '\n' && c != '\r') {
        if (c == 0) return REFUSE(r, "%s", "this is not text: it may be compressed, or in UTF-16");
        if (length < LONGEST_LINE)
            r->text[length++] = (char)c;
        else if (r->text[0] != '%')
            return REFUSE(r, "the line is longer than %d bytes", LONGEST_LINE);
    }
    if (c == '\r' && (c = getc_unlocked(r->file)) != '\n') ungetc(c, r->file);
    if (ferror(r->file))
        return TS_FAIL(r->err, TS_IO, "cannot read '%.300s': %s", r->path, strerror(errno));
    *ended = c == EOF && length == 0;
    const bool marked =
        r->line == 1 && ts_text_starts_with((ts_text){r->text, length}, "\xef\xbb\xbf");
    split_words(r, r->text + (marked ? 3 : 0), r->text + length);
    return r->line % 65536 ? TS_OK : ts_poll_interrupt(r->err);
}

static bool is_banner(const reader *r)
{
    return ts_text_is_word(r->words[0], "%%matrixmarket") ||
           ts_text_is_word(r->words[0], "%matrixmarket");
}

static ts_status next_record(reader *r, bool stops_at_banner)
{
    bool ended = false;
    ts_status status;
    while (!(status = read_line(r, &ended)) && !ended)
        if (r->count && (r->words[0].text[0] != '%' || (stops_at_banner && is_banner(r)))) break;
    return status;
}

static int choice_of(ts_text word, const char *const *choices)
{
    for (int i = 0; choices[i]; i++)
        if (ts_text_is_word(word, choices[i])) return i;
    return -1;
}

static ts_status read_banner(reader *r)
{
    static const struct {
        const char *choices[6], *listed;
    } parts[] = {
        {{"matrix"}, "matrix"},
        {{"coordinate", "array"}, "coordinate or array"},
        {{"real", "double", "integer", "complex", "pattern"}, "real, integer, complex or pattern"},
        {{"general", "symmetric", "skew-symmetric", "hermitian"},
         "general, symmetric, skew-symmetric or hermitian"}};
    const ts_status status = next_record(r, true);
    if (status) return status;
    if (r->count != 5 || !is_banner(r))
        return REFUSE(
            r, "%s",
            "a Matrix Market file starts like \"%%MatrixMarket matrix coordinate real general\"");
    int chosen[4];
    for (int i = 0; i < 4; i++)
        if ((chosen[i] = choice_of(r->words[i + 1], parts[i].choices)) < 0)
            return REFUSE(r, "the header has '%.*s' in place of %s", TS_SHOW(r->words[i + 1]),
                          parts[i].listed);
    r->dense = chosen[1], r->field = (field)chosen[2], r->symmetry = (symmetry)chosen[3];
    if (r->field == PATTERN && (r->dense || r->symmetry == SKEW))
        return REFUSE(r, "a pattern cannot be %s", r->dense ? "an array" : "skew-symmetric");
    return TS_OK;
}

static ts_status read_number(reader *r, int word, double *out)
{
    if (ts_parse_decimal(r->words[word], '.', out) && isfinite(*out)) return TS_OK;
    return REFUSE(r, "'%.*s' is not a finite number%s", TS_SHOW(r->words[word]),
                  ts_text_has(r->words[word], ',')
                      ? "; the format has spaces between numbers, and decimal points"
                      : "");
}

static ts_status read_whole(reader *r, int word, const char *what, int64_t least, int64_t most,
                            int64_t *out)
{
    double value;
    const ts_status status = read_number(r, word, &value);
    if (status) return status;
    if (value != floor(value) || value < (double)least || value > (double)most)
        return REFUSE(r, "the %s must be a whole number from %lld to %lld, not %.*s", what,
                      (long long)least, (long long)most, TS_SHOW(r->words[word]));
    *out = (int64_t)value;
    return TS_OK;
}

static ts_status read_size(reader *r, ts_entries *out, int64_t *listed)
{
    ts_status status = next_record(r, false);
    if (status) return status;
    if (r->count != (r->dense ? 2 : 3))
        return REFUSE(r, "expected the numbers of rows%s",
                      r->dense ? " and columns" : ", columns and entries");
    if ((status = read_whole(r, 0, "number of rows", 0, INT32_MAX, &out->rows)) ||
        (status = read_whole(r, 1, "number of columns", 0, INT32_MAX, &out->columns)))
        return status;
    const int64_t n = out->rows, extent = n > out->columns ? n : out->columns;
    if (r->symmetry != GENERAL && n != out->columns)
        return REFUSE(r, "a matrix of %lld by %lld cannot have a symmetry", (long long)n,
                      (long long)out->columns);
    *listed =
        r->symmetry == GENERAL ? n * out->columns : n * (n + (r->symmetry == SKEW ? -1 : 1)) / 2;
    if (!r->dense && (status = read_whole(r, 2, "number of entries", 0, INT64_C(1) << 53, listed)))
        return status;
    if ((extent - FREE_EXTENT) / EXTENT_AN_ENTRY > *listed)
        return REFUSE(r, "%lld rows or columns are too many for %lld entries", (long long)extent,
                      (long long)*listed);
    return TS_OK;
}

/* An array goes down the columns, from the diagonal if it has a symmetry. */
static ts_status read_place(reader *r, const ts_entries *out, ts_entry *e)
{
    if (r->dense) {
        if (++e->row == out->rows)
            e->column++, e->row = r->symmetry == GENERAL ? 0 : e->column + (r->symmetry == SKEW);
        return TS_OK;
    }
    int64_t row = 0, column = 0;
    ts_status status = read_whole(r, 0, "row", 1, out->rows, &row);
    if (!status) status = read_whole(r, 1, "column", 1, out->columns, &column);
    e->row = (int32_t)(row - 1), e->column = (int32_t)(column - 1);
    return status;
}

static ts_status add_mirror(reader *r, ts_entries *out, ts_entry e)
{
    if (e.row == e.column) {
        if (r->symmetry == SKEW && (e.re != 0 || e.im != 0))
            return REFUSE(r, "%s", "a skew-symmetric matrix has zeros on its diagonal");
        if (r->symmetry == HERMITIAN && e.im != 0)
            return REFUSE(r, "%s", "a Hermitian matrix has a real diagonal");
        return TS_OK;
    }
    r->sides[e.row < e.column] = true;
    if (r->sides[0] && r->sides[1])
        return REFUSE(r, "%s",
                      "there are entries on both sides of the diagonal; list one triangle, or call "
                      "the matrix general");
    const ts_entry mirror = {e.column, e.row, r->symmetry == SKEW ? -e.re : e.re,
                             r->symmetry == SYMMETRIC ? e.im : -e.im};
    return ts_entries_add(out, mirror, r->err);
}

static ts_status read_entries(reader *r, ts_entries *out, int64_t listed)
{
    const int indices = r->dense ? 0 : 2, parts = r->field == PATTERN   ? 0
                                                  : r->field == COMPLEX ? 2
                                                                        : 1;
    ts_entry e = {r->symmetry == SKEW ? 0 : -1, 0, 1, 0};
    ts_status status;
    for (int64_t done = 0; !(status = next_record(r, false)); done++) {
        if (r->count == 0 && done == listed) return TS_OK;
        if (r->count == 0)
            return REFUSE(r, "the file ends after %lld of its %lld entries", (long long)done,
                          (long long)listed);
        if (done == listed)
            return REFUSE(r, "there are more than the %lld entries that the header gives",
                          (long long)listed);
        if (r->count != indices + parts)
            return REFUSE(r, "an entry of this matrix is %d number%s with spaces between, not %d%s",
                          indices + parts, indices + parts == 1 ? "" : "s", r->count,
                          r->count == MOST_WORDS ? " or more" : "");
        if ((status = read_place(r, out, &e)) ||
            (parts > 0 && (status = read_number(r, indices, &e.re))) ||
            (parts > 1 && (status = read_number(r, indices + 1, &e.im))) ||
            (status = ts_entries_add(out, e, r->err)) ||
            (r->symmetry != GENERAL && (status = add_mirror(r, out, e))))
            break;
    }
    return status;
}

ts_status ts_read_matrix_market(const char *path, ts_entries *out, bool *dense, ts_error *err)
{
    *out = (ts_entries){0};
    reader r = {path, fopen(path, "rbe"), .err = err};
    if (!r.file) return TS_FAIL(err, TS_IO, "cannot open '%.300s': %s", path, strerror(errno));
    int64_t listed = 0;
    ts_status status = read_banner(&r);
    if (!status) status = read_size(&r, out, &listed);
    if (!status) status = read_entries(&r, out, listed);
    fclose(r.file);
    out->is_complex = r.field == COMPLEX;
    *dense = r.dense;
    return status;
}
