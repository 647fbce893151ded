#include "cli/keyboard.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static const int caught[] = {SIGINT, SIGTSTP, SIGCONT, SIGWINCH, SIGTERM, SIGHUP, SIGQUIT};
enum { CAUGHT = sizeof caught / sizeof *caught };

static struct sigaction previous[CAUGHT];
static int signal_pipe[2]; /* a handler may run on any thread, and at any time before the poll */
static wint_t unread = WEOF;

bool ts_keyboard_open(void)
{
    return pipe2(signal_pipe, O_CLOEXEC | O_NONBLOCK) == 0;
}

static void note_signal(int number)
{
    const int cause = errno;
    const char byte = (char)number;
    if (write(signal_pipe[1], &byte, 1) < 0) errno = cause;
}

void ts_catch_signals(void)
{
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
    sigemptyset(&action.sa_mask);
    for (int i = 0; i < CAUGHT; i++) {
        sigaction(caught[i], NULL, &previous[i]);
        if (previous[i].sa_handler != SIG_IGN) sigaction(caught[i], &action, NULL);
    }
}

void ts_release_signals(void)
{
    for (int i = 0; i < CAUGHT; i++) sigaction(caught[i], &previous[i], NULL);
    /* Those that came after the last key go to their usual handlers, once each. */
    bool raised[NSIG] = {false};
    for (unsigned char number; read(signal_pipe[0], &number, 1) == 1; raised[number] = true)
        if (!raised[number]) raise(number);
}

/* One byte at a time, so that what follows the line is left for io.read. */
static int next_byte(char *byte)
{
    for (;;) {
        struct pollfd sources[] = {{signal_pipe[0], POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}};
        if (poll(sources, 2, -1) < 0 && errno != EINTR) return EOF;
        if (sources[0].revents && read(signal_pipe[0], byte, 1) == 1) return (unsigned char)*byte;
        if (!sources[1].revents) continue;
        const ssize_t count = read(STDIN_FILENO, byte, 1);
        if (count == 1) return 0;
        if (count == 0 || (errno != EINTR && errno != EAGAIN)) return EOF;
    }
}

int ts_next_key(wchar_t *key)
{
    *key = (wchar_t)unread;
    if (unread != WEOF) {
        unread = WEOF;
        return 0;
    }
    mbstate_t state = {0};
    for (;;) {
        char byte;
        const int event = next_byte(&byte);
        if (event) return event;
        const size_t length = mbrtowc(key, &byte, 1, &state);
        if (length == (size_t)-2) continue;
        if (length != (size_t)-1) return 0;
        /* A stray byte shows as a mark, and the ASCII character that revealed it is kept. */
        if ((unsigned char)byte < 0x80) unread = (unsigned char)byte;
        *key = L'?';
        return 0;
    }
}

void ts_unread_key(wchar_t key)
{
    unread = (wint_t)key;
}

bool ts_key_waiting(int milliseconds)
{
    struct pollfd input = {STDIN_FILENO, POLLIN, 0};
    return unread != WEOF || poll(&input, 1, milliseconds) > 0;
}
