/* Notices, the progress bar and signals. */
#include "cli/cli.h"

#include <math.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define SILENT_SECONDS 1.0 /* shorter work shows no bar */
enum { BAR = 20, ECHO_MILLISECONDS = 250 };

static atomic_int caught;
static atomic_bool bar_shown;
static bool quiet_mode, show_bar;
static double started, last_drawn, last_done;

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* A second signal ends the process, unless it comes at once: `timeout` signals both a process and its group. */
static void catch_signal(int number)
{
    static atomic_llong first_milliseconds;
    const long long now = (long long)(1000 * seconds_now());
    long long first = 0;
    if (atomic_compare_exchange_strong(&first_milliseconds, &first, now) || now - first < ECHO_MILLISECONDS) {
        caught = number;
        return;
    }
    signal(number, SIG_DFL);
    raise(number);
}

int cli_signal(void)
{
    return caught;
}

static void catch_signals(void)
{
    const struct sigaction action = {.sa_handler = catch_signal, .sa_flags = SA_RESTART};
    struct sigaction before;
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    if (sigaction(SIGHUP, NULL, &before) == 0 && before.sa_handler != SIG_IGN) /* nohup keeps its meaning */
        sigaction(SIGHUP, &action, NULL);
    signal(SIGXFSZ, SIG_IGN); /* a file-size limit then shows as a failed write */
}

void cli_clear_progress(void)
{
    if (atomic_exchange(&bar_shown, false))
        fputs("\r\033[K", stderr);
}

static void print_notice(void *user, vxm_level level, const char *text)
{
    (void)user;
    if (level == VXM_NOTE && quiet_mode)
        return;
    cli_clear_progress();
    fprintf(stderr, "voxmill: %s%s\n", level == VXM_WARNING ? "warning: " : "", text);
}

static int draw_progress(void *context, double done)
{
    const double now = seconds_now();
    started = done < last_done ? now : started;
    last_done = done;
    if (show_bar && now > started + SILENT_SECONDS && now > last_drawn + 0.1 && done > 0) {
        const int filled = (int)fmin(done * BAR, BAR);
        const long left = lround(fmin((now - started) * fmax(1 - done, 0) / done, 1e8));
        fprintf(stderr, "\r[%.*s%*s] %3.0f%%  %ld:%02ld left  %s\033[K", filled,
                "==============================", BAR - filled, "", 100 * fmin(done, 1), left / 60, left % 60,
                vxm_activity(context));
        bar_shown = true;
        last_drawn = now;
    }
    return caught;
}

void cli_attach_terminal(vxm_context *context, bool quiet)
{
    quiet_mode = quiet;
    show_bar = !quiet && isatty(STDERR_FILENO);
    started = seconds_now();
    vxm_on_notice(context, print_notice, NULL);
    vxm_on_progress(context, draw_progress, context);
    catch_signals();
}
