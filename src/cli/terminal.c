/* Notices, the progress bar and signals. */
#include "base/os.h"
#include "cli/cli.h"

#include <math.h>
#include <stdio.h>

#define SILENT_SECONDS 1.0 /* shorter work shows no bar */
enum { BAR = 20 };

static atomic_int caught;
static atomic_bool bar_shown;
static bool quiet_mode, show_bar;
static const char *subject;
static double started, last_drawn, last_done;

static void catch_signal(int number)
{
    caught = number;
}

int cli_signal(void)
{
    return caught;
}

void cli_set_subject(const char *path)
{
    subject = path;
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
    fprintf(stderr, "voxmill: %s%s%s%s\n", level == VXM_WARNING ? "warning: " : "", subject ? subject : "",
            subject ? ": " : "", text);
}

static int draw_progress(void *user, double done)
{
    const vxm_runtime *runtime = user;
    const double now = vxm_os_seconds();
    started = done < last_done ? now : started;
    last_done = done;
    if (show_bar && now > started + SILENT_SECONDS && now > last_drawn + 0.1 && done > 0) {
        const int filled = (int)fmin(done * BAR, BAR);
        const long left = lround(fmin((now - started) * fmax(1 - done, 0) / done, 1e8));
        fprintf(stderr, "\r[%.*s%*s] %3.0f%%  %ld:%02ld left  %s\033[K", filled,
                "==============================", BAR - filled, "", 100 * fmin(done, 1), left / 60, left % 60,
                runtime->activity);
        bar_shown = true;
        last_drawn = now;
    }
    return caught;
}

void cli_attach_terminal(vxm_context *context, bool quiet)
{
    quiet_mode = quiet;
    show_bar = !quiet && vxm_os_errors_go_to_terminal();
    started = vxm_os_seconds();
    vxm_on_notice(context, print_notice, NULL);
    vxm_on_progress(context, draw_progress, &context->engine.runtime);
    vxm_os_catch_signals(catch_signal);
}
