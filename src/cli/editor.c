#include "cli/editor.h"

#include <limits.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <wctype.h>

#include "cli/history.h"
#include "cli/keyboard.h"

enum { PASTE_GAP_MS = 30 }; /* a longer pause ends a paste that has no brackets */

static struct {
    EditLine *line;
    History *history;
    locale_t utf8; /* only while editing: Lua's own patterns stay in the C locale */
    ts_completer *complete;
    void *context;
    const char *prompt;
    bool cancelled, brackets;
} editor;

static const char *prompt_of(EditLine *line)
{
    (void)line;
    return editor.prompt;
}

static void take_terminal(bool take)
{
    if (take) ts_catch_signals();
    ts_edit.el_set(editor.line, EL_PREP_TERM, take);
    if (editor.brackets) fputs(take ? "\033[?2004h" : "\033[?2004l", stdout);
    fflush(stdout);
    if (!take) ts_release_signals();
}

/* Stops or ends the process as the signal would have, with the terminal as the shell expects it,
 * and draws the line again when the process continues. */
static void pass_on(int number)
{
    take_terminal(false);
    const sighandler_t handler = signal(number, SIG_DFL);
    raise(number);
    signal(number, handler);
    take_terminal(true);
    ts_edit.el_set(editor.line, EL_REFRESH);
}

/* As EL_GETCFN wants it: 1 for a key, 0 at the end of input. */
static int read_key(EditLine *line, wchar_t *key)
{
    while (!editor.cancelled) {
        const int event = ts_next_key(key);
        if (event == 0 || event == EOF) return event == 0;
        if (event == SIGINT)
            editor.cancelled = true;
        else if (event == SIGWINCH)
            ts_edit.el_resize(line);
        else
            pass_on(event);
    }
    *key = L'\0';
    return 0;
}

/* Inserts pasted text, with any kind of line end as "\n", and no other control character. */
static void insert_pasted(EditLine *line, wchar_t key, wchar_t previous)
{
    if (key == L'\n' && previous == L'\r') return;
    if (key == L'\r') key = L'\n';
    char bytes[MB_LEN_MAX + 1] = "";
    mbstate_t state = {0};
    const bool is_text = key == L'\n' || key == L'\t' || !iswcntrl((wint_t)key);
    if (is_text && wcrtomb(bytes, key, &state) != (size_t)-1) ts_edit.el_insertstr(line, bytes);
}

/* After the terminal's opening bracket. Nothing runs until Enter. */
static unsigned char on_bracketed_paste(EditLine *line, wint_t unused)
{
    (void)unused;
    static const wchar_t closing[] = L"\033[201~";
    size_t matched = 0;
    for (wchar_t key, previous = 0; closing[matched] && read_key(line, &key); previous = key) {
        if (key != closing[matched]) {
            for (size_t i = 0; i < matched; i++) insert_pasted(line, closing[i], 0);
            matched = 0;
        }
        if (key == closing[matched])
            matched++;
        else
            insert_pasted(line, key, previous);
    }
    return CC_REFRESH;
}

static bool is_line_end(wchar_t key)
{
    return key == L'\r' || key == L'\n';
}

/* Text that comes faster than anyone types is a paste: its tabs complete nothing, and its lines
 * are taken together. If it ends with a line end, that is left to be read as Enter. */
static unsigned char take_plain_paste(EditLine *line, wchar_t key)
{
    for (wchar_t next, previous = 0;; previous = key, key = next) {
        const bool more = ts_key_waiting(PASTE_GAP_MS) && read_key(line, &next);
        const bool is_text =
            more && (is_line_end(next) || next == L'\t' || !iswcntrl((wint_t)next));
        if (is_text || !is_line_end(key)) insert_pasted(line, key, previous);
        if (is_text) continue;
        if (more) ts_unread_key(next);
        if (is_line_end(key)) ts_edit.el_push(line, "\033[202~");
        return CC_REFRESH;
    }
}

static unsigned char on_enter(EditLine *line, wint_t key)
{
    if (ts_key_waiting(0)) {
        const LineInfo *text = ts_edit.el_line(line);
        if (text->cursor == text->lastchar) return take_plain_paste(line, (wchar_t)key);
    }
    ts_edit.el_push(line, "\033[202~");
    return CC_NORM;
}

static unsigned char on_tab(EditLine *line, wint_t key)
{
    if (ts_key_waiting(0)) return take_plain_paste(line, (wchar_t)key);
    const LineInfo *text = ts_edit.el_line(line);
    const ts_completion found =
        editor.complete(editor.context, text->buffer, (int)(text->cursor - text->buffer));
    if (found.insertion) ts_edit.el_insertstr(line, found.insertion);
    if (!found.listing) return found.insertion ? CC_REFRESH : CC_REFRESH_BEEP;
    printf("\n%s\n", found.listing);
    ts_edit.el_set(line, EL_REFRESH);
    return CC_REFRESH;
}

static void bind_keys(EditLine *line)
{
    static const char *const bindings[][2] = {
        {"^I", "ts-tab"},
        {"^J", "ts-enter"},
        {"^M", "ts-enter"},
        {"\\e[200~", "ts-paste"},
        {"\\e[202~", "ed-newline"}, /* no terminal sends this: it lets ts-enter accept a line */
        {"^R", "em-inc-search-prev"},
        {"^W", "ed-delete-prev-word"},
        {"\\e[3~", "ed-delete-next-char"},
        {"\\e[1~", "ed-move-to-beg"},
        {"\\e[4~", "ed-move-to-end"},
        {"\\e[1;5C", "em-next-word"},
        {"\\e[1;5D", "ed-prev-word"},
    };
    ts_edit.el_set(line, EL_EDITOR, "emacs");
    ts_edit.el_set(line, EL_ADDFN, "ts-tab", "Complete a name or a path", on_tab);
    ts_edit.el_set(line, EL_ADDFN, "ts-enter", "Run the input", on_enter);
    ts_edit.el_set(line, EL_ADDFN, "ts-paste", "Insert a paste", on_bracketed_paste);
    for (size_t i = 0; i < sizeof bindings / sizeof *bindings; i++)
        ts_edit.el_set(line, EL_BIND, bindings[i][0], bindings[i][1], NULL);
    ts_edit.el_source(line, NULL);
}

bool ts_editor_open(ts_completer *complete, void *context)
{
    if (!ts_load_libedit() || !ts_keyboard_open()) return false;
    editor.utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    if (!editor.utf8) editor.utf8 = newlocale(LC_CTYPE_MASK, "", (locale_t)0);
    const char *terminal = getenv("TERM");
    editor.brackets = terminal && strcmp(terminal, "dumb") != 0;
    editor.complete = complete;
    editor.context = context;
    const locale_t outside = uselocale(editor.utf8);
    editor.history = ts_history_open();
    if (editor.history) editor.line = ts_edit.el_init("tessera", stdin, stdout, stderr);
    if (editor.line) {
        ts_edit.el_set(editor.line, EL_PROMPT_ESC, prompt_of, '\1');
        ts_edit.el_set(editor.line, EL_HIST, ts_edit.history, editor.history);
        ts_edit.el_set(editor.line, EL_GETCFN, read_key);
        bind_keys(editor.line);
    }
    uselocale(outside);
    return editor.line;
}

const char *ts_editor_read(const char *prompt, bool *cancelled)
{
    const locale_t outside = uselocale(editor.utf8);
    editor.prompt = prompt;
    editor.cancelled = false;
    ts_edit.el_resize(editor.line);
    take_terminal(true);
    int length;
    const char *text = ts_edit.el_gets(editor.line, &length);
    take_terminal(false);
    uselocale(outside);
    *cancelled = editor.cancelled;
    if (text && !editor.cancelled) return text;
    puts(editor.cancelled ? "^C" : "");
    return NULL;
}

void ts_editor_remember(const char *text)
{
    const locale_t outside = uselocale(editor.utf8);
    ts_history_add(editor.history, text);
    uselocale(outside);
}
