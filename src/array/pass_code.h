/* The part of a pass's text that depends on its arrays, with the arguments that it takes. */
#ifndef TS_PASS_CODE_H
#define TS_PASS_CODE_H
#include "array/pass.h"

/* Buffers and words take a slot each. With the text's own argument, they keep within the 1,024
 * bytes that every device takes. */
enum { TS_MOST_SLOTS = 112, TS_MOST_CODE = 64 << 10 };

/* Buffer k is the pass's array k; then come the flag of failure, the target, and what is read. Word
 * 0 is COUNT. */
enum { TS_FLAG_BUFFER = TS_PASS_ARRAYS, TS_TARGET_BUFFER };

typedef struct ts_pass_code {
    int buffers, words;
    struct {
        const ts_array *array;
        int offset_word; /* which the launch fills in */
    } buffer[TS_MOST_SLOTS];
    int64_t word[TS_MOST_SLOTS];
    bool too_large, may_fail, has_complex;
    size_t length;
    char text[TS_MOST_CODE];
} ts_pass_code;

void ts_write_pass_code(const ts_pass *pass, ts_pass_code *code);
#endif
