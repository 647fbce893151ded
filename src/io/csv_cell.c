#include "io/csv_cell.h"

#include <math.h>

#include "io/decimal.h"

#define NO_BREAK_SPACE "\xc2\xa0"
#define NARROW_SPACE "\xe2\x80\xaf"
#define MINUS_SIGN "\xe2\x88\x92"
#define APOSTROPHE "\xe2\x80\x99"
#define EN_DASH "\xe2\x80\x93"
#define EM_DASH "\xe2\x80\x94"

enum { MAX_GROUPED = 64 };

static size_t prefix_among(ts_text s, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (s.length && *s.text == **prefixes && ts_text_starts_with(s, *prefixes))
            return strlen(*prefixes);
    return 0;
}

static ts_text trim(ts_text s)
{
    static const char *const spaces[] = {" ", "\t", NO_BREAK_SPACE, NULL};
    if (s.length && (signed char)s.text[0] > ' ' && (signed char)s.text[s.length - 1] > ' ')
        return s;
    for (size_t length; (length = prefix_among(s, spaces));) s = ts_text_after(s, length);
    for (size_t length = 1; length <= 2 && length <= s.length; length++) {
        if (prefix_among(ts_text_after(s, s.length - length), spaces) != length) continue;
        s.length -= length;
        length = 0;
    }
    return s;
}

static bool means_missing(ts_text s)
{
    static const char *const words[] = {"",     "na",  "n/a",  "nan",  "-nan",    "null", "none",
                                        "#n/a", "#na", "<na>", "n.a.", "missing", "\\n",  "nil",
                                        ".",    "-",   "--",   "?",    EN_DASH,   EM_DASH};
    for (size_t i = 0; s.length <= strlen("missing") && i < sizeof words / sizeof *words; i++)
        if (ts_text_is_word(s, words[i])) return true;
    return false;
}

static size_t leading_digits(ts_text s)
{
    size_t count = 0;
    while (count < s.length && s.text[count] >= '0' && s.text[count] <= '9') count++;
    return count;
}

static ts_text without_sign(ts_text s)
{
    if (!s.length || *s.text == '-' || *s.text == '+') return ts_text_after(s, s.length > 0);
    const bool minus = *s.text == *MINUS_SIGN && ts_text_starts_with(s, MINUS_SIGN);
    return ts_text_after(s, minus ? strlen(MINUS_SIGN) : 0);
}

bool ts_cell_number(ts_text cell, char mark, double *value)
{
    if (ts_parse_decimal(cell, mark, value)) return true;
    cell = trim(cell);
    if (!cell.length || cell.length > MAX_GROUPED) return false;
    const char *const groupers[] = {
        mark == '.' ? "," : ".", " ", "'", NO_BREAK_SPACE, NARROW_SPACE, APOSTROPHE, NULL};
    char plain[MAX_GROUPED], *end = plain;
    ts_text rest = without_sign(cell);
    if (rest.text != cell.text) *end++ = *cell.text == '+' ? '+' : '-';
    size_t digits = leading_digits(rest);
    if (digits >= 1 && digits <= 3 && *rest.text != '0') {
        for (size_t gap; (gap = prefix_among(ts_text_after(rest, digits), groupers)); digits = 3) {
            end = mempcpy(end, rest.text, digits);
            rest = ts_text_after(rest, digits + gap);
            if (leading_digits(rest) != 3) return false;
        }
    }
    end = mempcpy(end, rest.text, rest.length);
    return ts_parse_decimal((ts_text){plain, (size_t)(end - plain)}, mark, value);
}

/* The kind of a number that has no grouping and no comma. */
static ts_cell_kind classify_plain(ts_text cell, double value)
{
    const ts_text s = without_sign(cell);
    const size_t digits = leading_digits(s);
    if (digits == s.length) {
        const bool padded = digits > 1 && *cell.text == '0';
        return padded || fabs(value) >= 0x1p53 ? TS_CELL_IDENTIFIER : TS_CELL_WHOLE;
    }
    if (s.text[digits] != '.') return TS_CELL_UNMARKED;
    const bool like_thousands = s.length == digits + 4 && digits >= 1 && digits <= 3 &&
                                *s.text != '0' && leading_digits(ts_text_after(s, digits + 1)) == 3;
    return like_thousands ? TS_CELL_EITHER_POINT : TS_CELL_POINT;
}

/* Whether it has any of the marks, groupers and signs that a plain number cannot have. */
static bool may_be_dressed(ts_text s)
{
    bool found = false;
    for (const char *c = s.text; c < s.text + s.length; c++)
        found |= *c == ',' || *c == '.' || *c == '\'' || (signed char)*c <= ' ';
    return found;
}

/* A decimal comma that cannot be taken for one that groups thousands. */
static bool has_plain_comma(ts_text cell, double *value)
{
    const ts_text s = without_sign(cell);
    const size_t digits = leading_digits(s);
    return digits < s.length && s.text[digits] == ',' &&
           leading_digits(ts_text_after(s, digits + 1)) != 3 && ts_parse_decimal(cell, ',', value);
}

/* Most words, dates and times show by their start that they are neither numbers nor missing. */
static bool starts_as_text(ts_text s)
{
    const size_t digits = leading_digits(s);
    if (digits == s.length) return false;
    const int next = (unsigned char)s.text[digits], letter = next | ('a' ^ 'A');
    if (digits) return next == '-' || next == '/' || next == ':';
    return letter >= 'a' && letter <= 'z' && letter != 'i' && letter != 'm' && letter != 'n';
}

ts_cell_kind ts_cell_classify(ts_text given, double *value)
{
    if (ts_parse_decimal(given, '.', value)) return classify_plain(given, *value);
    *value = NAN;
    if (starts_as_text(given)) return TS_CELL_TEXT;
    const ts_text cell = trim(given);
    if (cell.length < given.length && ts_parse_decimal(cell, '.', value))
        return classify_plain(cell, *value);
    if (has_plain_comma(cell, value)) return TS_CELL_COMMA;
    double other;
    const bool numeric =
        (leading_digits(without_sign(cell)) || ts_text_has(cell, ',')) && may_be_dressed(cell);
    const bool by_point = numeric && ts_cell_number(cell, '.', value);
    const bool by_comma = numeric && ts_cell_number(cell, ',', &other);
    if (!by_point) *value = by_comma ? other : NAN;
    if (!by_point && !by_comma) return means_missing(cell) ? TS_CELL_MISSING : TS_CELL_TEXT;
    const bool point = ts_text_has(cell, '.'), comma = ts_text_has(cell, ',');
    if (!by_comma) return comma ? TS_CELL_GROUPED_POINT : TS_CELL_POINT;
    if (!by_point) return point ? TS_CELL_GROUPED_COMMA : TS_CELL_COMMA;
    if (comma) return TS_CELL_EITHER_COMMA;
    return point ? TS_CELL_EITHER_POINT : TS_CELL_UNMARKED;
}

void ts_cell_count(ts_cell_tally *tally, ts_cell_kind kind, ts_text cell, bool quoted)
{
    tally->kinds[kind]++;
    if (quoted) {
        tally->quoted++;
    } else if (cell.length) {
        tally->unquoted += kind != TS_CELL_MISSING;
        tally->bare += kind != TS_CELL_TEXT;
    }
}

bool ts_cells_are_text(const ts_cell_tally *tally, bool table_has_bare)
{
    const int64_t *kinds = tally->kinds;
    int64_t numbers = 0;
    for (int kind = TS_CELL_WHOLE; kind < TS_CELL_KINDS; kind++) numbers += kinds[kind];
    const bool all_whole = kinds[TS_CELL_IDENTIFIER] + kinds[TS_CELL_WHOLE] == numbers;
    const bool quoted = tally->quoted && !tally->unquoted && (table_has_bare || !numbers);
    if (all_whole && (quoted || kinds[TS_CELL_IDENTIFIER])) return true;
    return kinds[TS_CELL_TEXT] > numbers;
}

bool ts_cell_is_formula(ts_text cell)
{
    double value;
    if (cell.length && (*cell.text == '\t' || *cell.text == '\r')) return true;
    while (cell.length && strchr(" \t\r\n", *cell.text)) cell = ts_text_after(cell, 1);
    return cell.length && strchr("=+-@", *cell.text) &&
           !(ts_parse_decimal(cell, '.', &value) && isfinite(value));
}

bool ts_cell_is_guarded(ts_text cell)
{
    if (!ts_text_starts_with(cell, "'")) return false;
    while (ts_text_starts_with(cell, "'")) cell = ts_text_after(cell, 1);
    double value;
    return ts_cell_is_formula(cell) || ts_cell_is_number(ts_cell_classify(cell, &value));
}

bool ts_cell_needs_guard(ts_text text, bool numbers_too)
{
    double value;
    return ts_cell_is_formula(text) || ts_cell_is_guarded(text) ||
           (numbers_too && ts_cell_is_number(ts_cell_classify(text, &value)));
}
