/* What the file formats exchange with their callers: named columns of numbers or of text. */
#ifndef TS_COLUMN_H
#define TS_COLUMN_H
#include <stddef.h>
#include <string.h>

#include "array/array.h"

/* Borrowed bytes, not terminated. */
typedef struct ts_text {
    const char *text;
    size_t length;
} ts_text;

typedef struct ts_column {
    ts_text name;
    ts_array numbers;
    ts_text *texts; /* NULL in a column of numbers */
} ts_column;

static inline ts_text ts_text_of(const char *text)
{
    return (ts_text){text, strlen(text)};
}

static inline ts_text ts_text_after(ts_text s, size_t skipped)
{
    return (ts_text){s.text + skipped, s.length - skipped};
}

static inline bool ts_text_equals(ts_text a, ts_text b)
{
    return a.length == b.length && (!a.length || !memcmp(a.text, b.text, a.length));
}

static inline bool ts_text_starts_with(ts_text s, const char *prefix)
{
    const size_t length = strlen(prefix);
    return s.length >= length && !memcmp(s.text, prefix, length);
}

static inline bool ts_text_has(ts_text s, char c)
{
    return s.length && memchr(s.text, c, s.length);
}

/* Compares with a lower-case ASCII word, in any case and whatever the locale. */
static inline bool ts_text_is_word(ts_text s, const char *word)
{
    for (size_t i = 0; i < s.length; i++) {
        const int c = s.text[i] >= 'A' && s.text[i] <= 'Z' ? s.text[i] - 'A' + 'a' : s.text[i];
        if (!word[i] || c != word[i]) return false;
    }
    return !word[s.length];
}

/* The arguments of "%.*s", cut to a length that suits a message. */
#define TS_SHOW(s) (int)((s).length < 60 ? (s).length : 60), (s).text
#endif
