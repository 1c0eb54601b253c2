/* Errors, notices and progress of one context. */
#include "base/host.h"

#include "base/os.h"
#include "base/pool.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void vxm_host_init(vxm_host *host)
{
    *host = (vxm_host){.threads = vxm_threads_that_fit(vxm_os_processors())};
    vxm_mutex_init(&host->lock);
}

void vxm_host_destroy(vxm_host *host)
{
    vxm_pool_stop(host);
    vxm_mutex_destroy(&host->lock);
}

void vxm_record_error(vxm_host *host, vxm_status status, const char *format, ...)
{
    vxm_lock(&host->lock);
    if (host->status == VXM_OK) {
        va_list arguments;
        va_start(arguments, format);
        vxm_os_format(host->message, sizeof host->message, format, arguments);
        va_end(arguments);
        host->status = status;
    }
    vxm_unlock(&host->lock);
}

vxm_status vxm_prefix_error(vxm_host *host, const char *format, ...)
{
    char text[VXM_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vxm_os_format(text, sizeof text, format, arguments);
    va_end(arguments);
    vxm_lock(&host->lock);
    strncat(text, host->message, sizeof text - strlen(text) - 1);
    memcpy(host->message, text, sizeof text);
    vxm_unlock(&host->lock);
    return host->status;
}

void vxm_clear_error(vxm_host *host)
{
    host->status = VXM_OK;
    host->message[0] = '\0';
}

void vxm_notify(vxm_host *host, vxm_level level, const char *format, ...)
{
    if (!host->notice)
        return;
    char text[VXM_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vxm_os_format(text, sizeof text, format, arguments);
    va_end(arguments);
    vxm_lock(&host->lock);
    host->notice(host->notice_user, level, text);
    vxm_unlock(&host->lock);
}

vxm_status vxm_show_progress(vxm_host *host, double done)
{
    host->done = done;
    if (host->progress && host->progress(host->progress_user, done))
        return VXM_FAIL(host, VXM_CANCELLED, "cancelled; nothing was written");
    return VXM_OK;
}

vxm_status vxm_repeat_progress(vxm_host *host)
{
    if (vxm_os_seconds() < host->shown + 0.05)
        return vxm_checkpoint(host);
    host->shown = vxm_os_seconds();
    return vxm_show_progress(host, host->done);
}

static int relay_progress(void *user, double done)
{
    vxm_relay *relay = user;
    relay->shown = VXM_MAX(relay->shown, relay->first + done * (relay->end - relay->first));
    return relay->callback ? relay->callback(relay->user, relay->shown) : 0;
}

void vxm_begin_relay(vxm_host *host, vxm_relay *relay)
{
    *relay = (vxm_relay){host->progress, .user = host->progress_user};
    host->progress = relay_progress;
    host->progress_user = relay;
}

void vxm_end_relay(vxm_host *host, const vxm_relay *relay)
{
    host->progress = relay->callback;
    host->progress_user = relay->user;
}
