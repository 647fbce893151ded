#include "io/matrix_market.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>

#include "array/common.h"
#include "array/strips.h"
#include "base/interrupt.h"
#include "base/memory.h"
#include "io/decimal.h"
#include "io/output.h"

enum { LONGEST_LINE = 1 << 12, BUFFER = 1 << 20, PIECES = 16, MOST_WORDS = 6 };

/* A row costs memory even when it is empty, so there may be only so many more rows than entries. */
enum { FREE_EXTENT = 1 << 24, EXTENT_AN_ENTRY = 16 };

typedef enum field { REAL, DOUBLE, INTEGER, COMPLEX, PATTERN } field;
typedef enum symmetry { GENERAL, SYMMETRIC, SKEW, HERMITIAN } symmetry;

typedef struct reader {
    const char *path;
    FILE *file;
    ts_error *err;
    char *text, *at, *end; /* the buffer, and what is unread of it; a newline follows */
    bool exhausted, fresh; /* whether the file has no more, and the buffer has just been filled */
    int64_t line, listed, done; /* entries: of the header, and so far */
    ts_text words[MOST_WORDS];
    int count;            /* of the words; 0 at the end of the file */
    bool dense, sides[2]; /* whether entries have been seen below and above the diagonal */
    field field;
    symmetry symmetry;
} reader;

#define REFUSE(r, format, ...)                                                                     \
    TS_FAIL((r)->err, TS_INVALID, "%.300s:%lld: " format, (r)->path, (long long)((r)->line ?: 1),  \
            __VA_ARGS__)

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static bool ends_line(char c)
{
    return c == '\n' || c == '\r' || c == 0;
}

/* Returns the line's end. */
static char *split_words(reader *r, char *at)
{
    int count = 0;
    for (;;) {
        while (is_blank(*at)) at++;
        if (ends_line(*at)) break;
        const char *start = at;
        while (*at > ' ' || !(is_blank(*at) || ends_line(*at))) at++;
        if (count < MOST_WORDS) r->words[count++] = (ts_text){start, (size_t)(at - start)};
    }
    r->count = count;
    return at;
}

static ts_status refill(reader *r)
{
    const size_t kept = (size_t)(r->end - r->at);
    r->at = memmove(r->text, r->at, kept);
    r->end = r->at + kept + fread(r->at + kept, 1, BUFFER - kept, r->file);
    *r->end = '\n';
    r->fresh = true, r->exhausted = r->end < r->text + BUFFER;
    if (!ferror(r->file)) return ts_poll_interrupt(r->err);
    return TS_FAIL(r->err, TS_IO, "cannot read '%.300s': %s", r->path, strerror(errno));
}

static ts_status skip_long_comment(reader *r)
{
    ts_status status = TS_OK;
    r->count = 0;
    while (!status && r->end - r->at < 2 && !r->exhausted) {
        status = refill(r);
        r->at += strcspn(r->at, "\r\n");
    }
    return status;
}

/* A line ends with LF, CR or both. Only a comment may be longer than LONGEST_LINE. */
static ts_status read_line(reader *r, bool *ended)
{
    ts_status status = r->end - r->at < LONGEST_LINE + 2 && !r->exhausted ? refill(r) : TS_OK;
    if (status) return status;
    const char *start = r->at;
    r->count = 0;
    if ((*ended = start == r->end)) return TS_OK;
    r->line++;
    r->at = split_words(r, r->at);
    if (r->at - start > LONGEST_LINE) {
        if (*start != '%') return REFUSE(r, "the line is longer than %d bytes", LONGEST_LINE);
        status = skip_long_comment(r);
    }
    if (*r->at == 0) return REFUSE(r, "%s", "this is not text: it may be compressed, or in UTF-16");
    if (r->at < r->end) r->at += r->at + 1 < r->end && r->at[0] == '\r' && r->at[1] == '\n' ? 2 : 1;
    return status;
}

/* Only its start is tested, so that a damaged banner does not pass for a comment. */
static bool is_banner(const reader *r)
{
    const char *word = r->words[0].text;
    return word[0] == '%' &&
           strncasecmp(word + 1 + (word[1] == '%'), "matrixmarket", sizeof "matrixmarket" - 1) == 0;
}

/* Why a line that looks right may be refused. */
static const char *unseen_cause(const reader *r)
{
    for (int i = 0; i < r->count; i++)
        for (size_t k = 0; k < r->words[i].length; k++)
            if (r->words[i].text[k] < ' ' || r->words[i].text[k] > '~')
                return "; this line has a character that is not plain ASCII, such as a no-break "
                       "space";
    return "";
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
    ts_status status = refill(r);
    if (!status && strncmp(r->at, "\xef\xbb\xbf", 3) == 0) r->at += 3;
    if (!status) status = next_record(r, true);
    if (status) return status;
    if (r->count != 5 || !is_banner(r))
        return REFUSE(
            r, "%s%s",
            "a Matrix Market file starts like \"%%MatrixMarket matrix coordinate real general\"",
            r->count ? unseen_cause(r) : "; this one has no such line");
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
                      : unseen_cause(r));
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
        return REFUSE(r, "expected the numbers of rows%s%s",
                      r->dense ? " and columns" : ", columns and entries", unseen_cause(r));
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

/* Nearly every index is a few digits, which need no floating point. */
static ts_status read_index(reader *r, int word, int64_t extent, int32_t *out)
{
    const ts_text digits = r->words[word];
    int64_t index = 0;
    size_t k = 0;
    for (; k < digits.length && k < 18 && digits.text[k] >= '0' && digits.text[k] <= '9'; k++)
        index = 10 * index + (digits.text[k] - '0');
    const bool plain = k == digits.length && index >= 1 && index <= extent;
    const ts_status status =
        plain ? TS_OK : read_whole(r, word, word ? "column" : "row", 1, extent, &index);
    *out = (int32_t)(index - 1);
    return status;
}

/* An array goes down the columns, from the diagonal if it has a symmetry. */
static ts_status read_place(reader *r, const ts_entries *out, ts_entry *e)
{
    if (r->dense) {
        if (++e->row == out->rows)
            e->column++, e->row = r->symmetry == GENERAL ? 0 : e->column + (r->symmetry == SKEW);
        return TS_OK;
    }
    return read_index(r, 0, out->rows, &e->row) ?: read_index(r, 1, out->columns, &e->column);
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

/* Takes the record in hand. `e` is the entry before it. */
static ts_status read_entry(reader *r, ts_entries *out, ts_entry *e)
{
    const int indices = r->dense ? 0 : 2, parts = (r->field != PATTERN) + (r->field == COMPLEX);
    if (r->done++ == r->listed)
        return REFUSE(r, "there are more than the %lld entries that the header gives",
                      (long long)r->listed);
    if (r->count != indices + parts)
        return REFUSE(r, "an entry of this matrix is %d number%s with spaces between, not %d%s%s",
                      indices + parts, indices + parts == 1 ? "" : "s", r->count,
                      r->count == MOST_WORDS ? " or more" : "", unseen_cause(r));
    ts_status status = read_place(r, out, e);
    if (!status && parts > 0) status = read_number(r, indices, &e->re);
    if (!status && parts > 1) status = read_number(r, indices + 1, &e->im);
    if (status || (r->dense && e->re == 0 && e->im == 0)) return status;
    return ts_entries_add(out, *e, r->err)
               ?: r->symmetry == GENERAL ? TS_OK
                                         : add_mirror(r, out, *e);
}

/* Some whole lines of the buffer, for one thread. */
typedef struct piece {
    reader reader;
    ts_entries entries;
} piece;

static ts_status read_piece(const void *context, int64_t index, ts_error *err)
{
    piece *shared = *(piece *const *)context + index, p = *shared;
    ts_entry e = {.re = 1};
    ts_status status;
    p.reader.err = err;
    while (!(status = next_record(&p.reader, false)) && p.reader.count)
        if ((status = read_entry(&p.reader, &p.entries, &e))) break;
    *shared = p;
    return status;
}

static void cut_buffer(const reader *r, const ts_entries *out, piece *pieces)
{
    char *at = r->at;
    for (piece *p = pieces; p < pieces + PIECES; p++) {
        char *last = memrchr(at, '\n', (size_t)((r->end - at) / (pieces + PIECES - p)));
        p->reader = *r;
        p->reader.at = at, p->reader.end = at = last ? last + 1 : at;
        p->reader.exhausted = true, p->reader.line = p->reader.done = 0;
        p->entries.rows = out->rows, p->entries.columns = out->columns, p->entries.list.count = 0;
    }
}

/* Reads the buffer's whole lines on all threads. If anything is amiss, it leaves them to be read in
 * turn, which finds the first line at fault. */
static void read_buffer(reader *r, ts_entries *out, piece *pieces)
{
    ts_error unused;
    r->fresh = false;
    cut_buffer(r, out, pieces);
    if (ts_for_pieces(PIECES, r->end - r->at, read_piece, &pieces, &unused)) return;
    reader after = *r;
    int64_t added = 0;
    for (const piece *p = pieces; p < pieces + PIECES; added += p++->entries.list.count) {
        after.at = p->reader.end, after.line += p->reader.line, after.done += p->reader.done;
        after.sides[0] |= p->reader.sides[0], after.sides[1] |= p->reader.sides[1];
    }
    if (after.done > r->listed || (after.sides[0] && after.sides[1]) ||
        ts_entries_reserve(out, added, &unused))
        return;
    for (const piece *p = pieces; p < pieces + PIECES; p++) {
        const ts_list *own = &p->entries.list;
        if (own->count)
            memcpy(ts_list_extend(&out->list, own->count), own->items,
                   (size_t)own->count * own->size);
    }
    *r = after;
}

/* Believes the header only as far as the file is long enough for it. */
static void expect_entries(const reader *r, ts_entries *out)
{
    enum { SHORTEST_ENTRY = sizeof "1 1" };
    struct stat facts;
    ts_error unused;
    if (!r->dense && fstat(fileno(r->file), &facts) == 0 &&
        r->listed <= facts.st_size / SHORTEST_ENTRY)
        (void)ts_entries_reserve(out, r->listed << (r->symmetry != GENERAL), &unused);
}

static ts_status read_entries(reader *r, ts_entries *out)
{
    piece pieces[PIECES] = {0};
    ts_entry e = {r->symmetry == SKEW ? 0 : -1, 0, 1, 0};
    ts_status status;
    expect_entries(r, out);
    while (!(status = next_record(r, false)) && r->count && !(status = read_entry(r, out, &e)))
        if (r->fresh && !r->dense && r->end - r->at > BUFFER / 8) read_buffer(r, out, pieces);
    for (int p = 0; p < PIECES; p++) ts_entries_release(&pieces[p].entries);
    if (status || r->done == r->listed) return status;
    return REFUSE(r, "the file ends after %lld of its %lld entries", (long long)r->done,
                  (long long)r->listed);
}

ts_status ts_read_matrix_market(const char *path, ts_entries *out, ts_error *err)
{
    *out = (ts_entries){0};
    reader r = {path, fopen(path, "rbe"), .err = err};
    if (!r.file) return TS_FAIL(err, TS_IO, "cannot open '%.300s': %s", path, strerror(errno));
    r.at = r.end = r.text = ts_allocate(BUFFER + 1, 1, "the file's text", err);
    const ts_status status = !r.text ? TS_NO_MEMORY : read_banner(&r) ?: read_size(&r, out, &r.listed) ?: read_entries(&r, out);
    fclose(r.file);
    free(r.text);
    out->is_complex = r.field == COMPLEX;
    return status;
}

enum { LINE_ROOM = 4 * (TS_DECIMAL_ROOM + 1), LINES_A_PIECE = 1 << 10 };

/* Some consecutive entries, which all threads turn into text. */
typedef struct batch {
    const ts_csr *a;
    int64_t first, end;
    struct lines {
        size_t length;
        char text[LINES_A_PIECE * LINE_ROOM];
    } * pieces;
} batch;

static int64_t row_of_entry(const ts_csr *a, int64_t k)
{
    int64_t row = a->begin;
    for (int64_t end = a->end; end - row > 1;) {
        const int64_t middle = (row + end) / 2;
        *(ts_csr_start(a, middle) <= k ? &row : &end) = middle;
    }
    return row;
}

static ts_status format_piece(const void *context, int64_t index, ts_error *err)
{
    (void)err;
    const batch *b = context;
    const ts_csr *a = b->a;
    const int64_t first = b->first + index * LINES_A_PIECE,
                  last = least(first + LINES_A_PIECE, b->end);
    char *const text = b->pieces[index].text, *end = text;
    for (int64_t k = first, row = row_of_entry(a, first); k < last; k++) {
        while (ts_csr_start(a, row + 1) <= k) row++;
        end = ts_format_integer(row + 1, end);
        *end++ = ' ';
        end = ts_format_integer(a->columns[k] + 1, end);
        for (int part = 0; part <= a->is_complex; part++) {
            *end++ = ' ';
            end = ts_format_decimal(a->values[(k << a->is_complex) + part], end);
        }
        *end++ = '\n';
    }
    b->pieces[index].length = (size_t)(end - text);
    return TS_OK;
}

static ts_status write_entries(const ts_output *out, const ts_csr *a, ts_error *err)
{
    batch b = {a, .pieces = ts_allocate(PIECES, sizeof *b.pieces, "the file's text", err)};
    ts_status status = b.pieces ? TS_OK : TS_NO_MEMORY;
    const int64_t end = ts_csr_start(a, a->end);
    for (b.first = a->starts[0]; !status && b.first < end; b.first = b.end) {
        b.end = least(b.first + (int64_t)PIECES * LINES_A_PIECE, end);
        const int64_t pieces = shares(b.end - b.first, LINES_A_PIECE);
        status = ts_for_pieces(pieces, (b.end - b.first) * LINE_ROOM, format_piece, &b, err);
        for (const struct lines *p = b.pieces; !status && p < b.pieces + pieces; p++)
            if (fwrite(p->text, p->length, 1, out->stream) != 1)
                status = ts_output_failure(out, err);
    }
    free(b.pieces);
    return status;
}

ts_status ts_write_matrix_market(const char *path, const ts_csr *a, int64_t columns, ts_error *err)
{
    ts_output out;
    ts_status status = ts_output_begin(&out, path, false, err);
    if (status) return status;
    if (fprintf(out.stream, "%%%%MatrixMarket matrix coordinate %s general\n%lld %lld %lld\n",
                a->is_complex ? "complex" : "real", (long long)a->end, (long long)columns,
                (long long)ts_csr_count(a)) < 0)
        status = ts_output_failure(&out, err);
    if (!status) status = write_entries(&out, a, err);
    return ts_output_end(&out, status, err);
}
