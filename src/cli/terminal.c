/* Notices, the progress bar and signals. */
#include "base/terminal.h"

#include "base/os.h"
#include "cli/cli.h"

#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#define SILENT_SECONDS 1.0 /* shorter work shows no bar */
enum { BAR = 20, ECHO_MILLISECONDS = 250 };

static atomic_int caught;
static atomic_int bar_width; /* of what is shown */
static bool quiet_mode, show_bar;
static double started, last_drawn, last_done;

/* A second signal ends the process, unless it comes at once: `timeout` signals both a process and its group. */
static bool catch_signal(int number)
{
    static atomic_llong first_milliseconds;
    const long long now = (long long)(1000 * vxm_os_seconds());
    long long first = 0;
    if (atomic_compare_exchange_strong(&first_milliseconds, &first, now) || now - first < ECHO_MILLISECONDS) {
        caught = number;
        return true;
    }
    return false;
}

int cli_signal(void)
{
    return caught;
}

/* Blanks do the erasing, since the console of Windows may know no escape codes. */
void cli_clear_progress(void)
{
    const int width = atomic_exchange(&bar_width, 0);
    if (width)
        fprintf(stderr, "\r%*s\r", width, "");
}

/* A line that wrapped could not be drawn over. */
static void draw_line(const char *line)
{
    const int columns = vxm_terminal_columns();
    const int width = (int)fmin(fmax((double)strlen(line), bar_width), columns > 1 ? (double)columns - 1 : INFINITY);
    fprintf(stderr, "\r%-*.*s", width, width, line);
    bar_width = width;
}

void cli_print_notice(void *user, vxm_level level, const char *text)
{
    (void)user;
    if (level == VXM_NOTE && quiet_mode)
        return;
    cli_clear_progress();
    fprintf(stderr, "voxmill: %s%s\n", level == VXM_WARNING ? "warning: " : "", text);
}

int cli_draw_progress(void *context, double done)
{
    const double now = vxm_os_seconds();
    started = done < last_done ? now : started;
    last_done = done;
    if (show_bar && now > started + SILENT_SECONDS && now > last_drawn + 0.1 && done > 0) {
        const int filled = (int)fmin(done * BAR, BAR);
        const long left = lround(fmin((now - started) * fmax(1 - done, 0) / done, 1e8));
        char line[160];
        snprintf(line, sizeof line, "[%.*s%*s] %3.0f%%  %ld:%02ld left  %s", filled,
                 "==============================", BAR - filled, "", 100 * fmin(done, 1), left / 60, left % 60,
                 vxm_activity(context));
        draw_line(line);
        last_drawn = now;
    }
    return caught;
}

void cli_attach_terminal(vxm_context *context, bool quiet)
{
    quiet_mode = quiet;
    show_bar = !quiet && vxm_terminal_shows_errors();
    started = vxm_os_seconds();
    vxm_on_notice(context, cli_print_notice, NULL);
    vxm_on_progress(context, cli_draw_progress, context);
    vxm_catch_interrupts(catch_signal);
}
