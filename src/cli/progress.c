#include "cli/progress.h"

#include <math.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/progress.h"

enum { BAR_CELLS = 24, USUAL_COLUMNS = 80 };

/* A log's lines grow further apart, so that a day's job leaves a few hundred. */
static const double FIRST_GAP = 5, LONGEST_GAP = 300;

static const char ERASE_LINE[] = "\r\033[K";

static bool bar_is_drawn, work_is_logged, estimate_is_owed;
static double line_due, line_gap;

typedef struct phrase {
    char text[128];
} phrase;

static phrase duration(double seconds)
{
    const long whole = lround(fmax(1, fmin(seconds, 1e9))), minutes = whole / 60;
    phrase p;
    if (minutes == 0)
        snprintf(p.text, sizeof p.text, "%ld s", whole);
    else if (minutes < 60)
        snprintf(p.text, sizeof p.text, "%ld min %ld s", minutes, whole % 60);
    else
        snprintf(p.text, sizeof p.text, "%ld h %ld min", minutes / 60, minutes % 60);
    return p;
}

/* "40% (2 of 5 runs) in 4 s, about 6 s left" */
static phrase standing(const ts_progress_report *r)
{
    const ts_progress *work = r->work;
    phrase counts = {""}, left = {""}, all;
    if (work->unit)
        snprintf(counts.text, sizeof counts.text, " (%.0f of %.0f %s)", work->done, work->total,
                 work->unit);
    if (!isnan(r->seconds_left))
        snprintf(left.text, sizeof left.text, ", about %.20s left", duration(r->seconds_left).text);
    snprintf(all.text, sizeof all.text, "%d%%%.40s in %.20s%.36s", (int)(100 * r->fraction),
             counts.text, duration(r->seconds).text, left.text);
    return all;
}

static const char *name_of(const ts_progress_report *r)
{
    return r->work->what ? r->work->what : "tasks";
}

static void erase_progress(void)
{
    if (bar_is_drawn) fputs(ERASE_LINE, stderr);
    bar_is_drawn = false;
}

/* The sequence waits in the buffer of stdout, and so leads whatever the script writes next. */
static void erase_before_next_output(void)
{
    const bool is_buffered = __fbufsize(stdout) != 1;
    if (isatty(STDOUT_FILENO) && is_buffered && !__fpending(stdout)) fputs(ERASE_LINE, stdout);
}

static bool in_background(void)
{
    const pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

/* The line never reaches the last column: one that wrapped could not be erased. */
static void draw_bar(const ts_progress_report *r)
{
    if (r->ended) erase_progress();
    if (r->ended || in_background()) return;
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    const int room = (size.ws_col ? size.ws_col : USUAL_COLUMNS) - 1;
    const phrase words = standing(r);
    const int spare = room - (int)(strlen(name_of(r)) + strlen(words.text) + strlen(" [] "));
    const int cells = spare < BAR_CELLS ? spare : BAR_CELLS;
    char bar[BAR_CELLS + 1] = "", line[256];
    for (int i = 0; i < cells; i++) bar[i] = i < (int)(r->fraction * cells) ? '#' : '-';
    if (cells > 0)
        snprintf(line, sizeof line, "%s [%s] %s", name_of(r), bar, words.text);
    else
        snprintf(line, sizeof line, "%s %s", name_of(r), words.text);
    fprintf(stderr, "\r%.*s\033[K", room, line);
    bar_is_drawn = true;
    erase_before_next_output();
}

static void log_line(const ts_progress_report *r)
{
    const double now = ts_seconds();
    const bool has_estimate = !isnan(r->seconds_left);
    const bool is_due = now >= line_due || (estimate_is_owed && has_estimate);
    if (r->ended ? !work_is_logged : !is_due) return;
    fflush(stdout); /* earlier results come first in a shared log */
    work_is_logged = !r->ended;
    estimate_is_owed = !r->ended && !has_estimate;
    if (r->ended) {
        fprintf(stderr, "%s: ended after %s\n", name_of(r), duration(r->seconds).text);
        return;
    }
    fprintf(stderr, "%s: %s\n", name_of(r), standing(r).text);
    line_gap = fmax(FIRST_GAP, fmin(2 * line_gap, LONGEST_GAP));
    line_due = now + line_gap;
}

static void display(const ts_progress_report *report)
{
    const char *terminal = getenv("TERM");
    const bool erases = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
    (erases ? draw_bar : log_line)(report);
}

void ts_show_progress(bool shown)
{
    bar_is_drawn = work_is_logged = estimate_is_owed = false;
    line_due = line_gap = 0;
    ts_set_progress_reporter(shown ? display : NULL);
}
