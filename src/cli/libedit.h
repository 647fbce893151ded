/* libedit, which is loaded only when there is a terminal to edit on. */
#ifndef TS_LIBEDIT_H
#define TS_LIBEDIT_H
#include <histedit.h>
#include <stdbool.h>

/* clang-format off */
#define TS_LIBEDIT_FUNCTIONS(X) \
    X(el_init) X(el_set) X(el_source) X(el_gets) X(el_line) X(el_insertstr) X(el_resize) \
    X(el_push) X(history_init) X(history) X(history_end)
/* clang-format on */

typedef struct ts_libedit {
#define TS_MEMBER(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
    TS_LIBEDIT_FUNCTIONS(TS_MEMBER)
#undef TS_MEMBER
} ts_libedit;

extern ts_libedit ts_edit;

/* Fills in ts_edit. On failure, dlerror says why. */
bool ts_load_libedit(void);
#endif
