/* base/terminal.h on POSIX. */
#include "base/terminal.h"

#include "base/path.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

static bool (*on_interrupt)(int);

void vxm_terminal_start(int *count, char ***arguments) // NOLINT(readability-non-const-parameter)
{
    if (*count > 0)
        **arguments = (char *)vxm_path_name(**arguments);
}

bool vxm_terminal_shows_errors(void)
{
    return isatty(STDERR_FILENO);
}

int vxm_terminal_columns(void)
{
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    return size.ws_col;
}

void vxm_become_python(const char *python, const char *code, const char *variable, const char *value)
{
    if (setenv(variable, value, 1) == 0)
        execlp(python, python, "-c", code, (char *)NULL);
}

static void catch_signal(int number)
{
    if (on_interrupt(number))
        return;
    signal(number, SIG_DFL);
    raise(number);
}

void vxm_catch_interrupts(bool (*handler)(int signal))
{
    const struct sigaction action = {.sa_handler = catch_signal, .sa_flags = SA_RESTART};
    struct sigaction before;
    on_interrupt = handler;
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    if (sigaction(SIGHUP, NULL, &before) == 0 && before.sa_handler != SIG_IGN) /* nohup keeps its meaning */
        sigaction(SIGHUP, &action, NULL);
    signal(SIGXFSZ, SIG_IGN); /* a file-size limit then shows as a failed write */
}
