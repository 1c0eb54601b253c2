/* --gpus: a part on each card, each with a thread and a context of its own. */
#include "base/thread.h"
#include "cli/cluster/cluster.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_GPUS = 64 };

typedef struct card {
    struct team *team;
    long long device;
    vxm_context *context;
    vxm_request request;
    vxm_thread thread;
    vxm_status status;
} card;

typedef struct team {
    int count;
    card cards[MOST_GPUS];
    _Atomic(card *) failed; /* the first that did */
    vxm_mutex lock;
    json_t *notices; /* that were printed, as keys */
    long long host_bytes, threads;
} team;

/* Those of the class that auto picks. */
static vxm_status find_cards(cli *call, team *all)
{
    const json_t *device;
    const char *text, *asked = cli_value(call, "gpus");
    size_t index;
    CLI_TRY(vxm_devices(call->context, &text));
    const json_t *list = cli_parse_json(call, text), *devices = json_object_get(list, "devices");
    const char *best = cli_text_of(json_array_get(devices, (size_t)cli_integer_of(list, "auto")), "class");
    json_array_foreach(devices, index, device) {
        const bool is_usable = !cli_text_of(device, "refusal") && !cli_text_of(device, "caveat");
        if (!cli_integer_of(device, "work_group_limit")) {
            all->host_bytes = cli_integer_of(device, "budget_bytes");
            all->threads = cli_integer_of(device, "compute_units");
        } else if (is_usable && strcmp(cli_text_of(device, "class"), best) == 0 && all->count < MOST_GPUS) {
            all->cards[all->count++] = (card){all, .device = cli_integer_of(device, "number")};
        }
    }
    char *end;
    const long wanted = strtol(asked, &end, 10);
    if (strcmp(asked, "all") != 0 && (*end || wanted < 1))
        return cli_fail(call, VXM_ERROR_USAGE, "--gpus is '%s', but must be all, or how many to use", asked);
    if (!all->count || wanted > all->count)
        return cli_fail(call, VXM_ERROR_DEVICE, "--gpus is %s, but %d can be used here; 'voxmill devices' lists them",
                        asked, all->count);
    all->count = wanted ? (int)wanted : all->count;
    return VXM_OK;
}

/* The host's memory and threads are those of the whole command. */
static vxm_status configure_card(cli *call, const card *own, vxm_context *context)
{
    const team *all = own->team;
    for (const char **pair = cli_given(call, "setting"); *pair; pair += 2)
        CLI_TRY(vxm_configure(context, pair[0], pair[1]));
    CLI_TRY(vxm_configure(context, "memory", cli_format(call, "%lld", all->host_bytes / all->count)));
    CLI_TRY(vxm_configure(context, "threads", cli_format(call, "%lld", (all->threads + all->count - 1) / all->count)));
    return vxm_configure(context, "device", cli_format(call, "%lld", own->device));
}

static void print_once(void *user, vxm_level level, const char *text)
{
    team *all = user;
    vxm_lock(&all->lock);
    if (!json_object_get(all->notices, text)) {
        json_object_set_new_nocheck(all->notices, text, json_null());
        cli_print_notice(NULL, level, text);
    }
    vxm_unlock(&all->lock);
}

static int follow_progress(void *user, double done)
{
    const card *own = user;
    if (own == own->team->cards)
        cli_draw_progress(own->context, done);
    return cli_signal() || own->team->failed;
}

static vxm_status prepare_card(cli *call, const vxm_request *request, card *own)
{
    const char *part = cli_format(call, "%d/%d", (int)(own - own->team->cards), own->team->count);
    if (vxm_context_create(&own->context) != VXM_OK)
        return cli_fail(call, VXM_ERROR_SPACE, "out of memory");
    vxm_on_spelling(own->context, cli_spell, call);
    vxm_on_notice(own->context, print_once, own->team);
    vxm_on_progress(own->context, follow_progress, own);
    own->request = cli_request_with(call, request, (const char *const[]){"part", part, "pass", "all", NULL});
    const vxm_status status = configure_card(call, own, own->context);
    return status == VXM_OK ? VXM_OK : cli_fail(call, status, "%s", vxm_message(own->context));
}

static void *run_card(void *user)
{
    card *own = user, *none = NULL;
    own->status = vxm_execute(own->context, &own->request);
    if (own->status != VXM_OK)
        atomic_compare_exchange_strong(&own->team->failed, &none, own);
    return NULL;
}

static vxm_status run_cards(cli *call, const vxm_request *request, team *all, const json_t **report)
{
    int started = 1;
    for (int i = 0; i < all->count; i++)
        CLI_TRY(prepare_card(call, request, &all->cards[i]));
    while (started < all->count && vxm_thread_start(&all->cards[started].thread, run_card, &all->cards[started]))
        started++;
    if (started == all->count)
        run_card(all->cards);
    else
        all->failed = all->cards;
    for (int i = 1; i < started; i++)
        vxm_thread_join(all->cards[i].thread);
    if (started < all->count)
        return cli_fail(call, VXM_ERROR_SPACE, "the system has no thread for each of %d GPUs", all->count);
    if (all->failed)
        return cli_fail(call, all->failed->status, "%s", vxm_message(all->failed->context));
    return cli_last_report(call, all->cards->context, report);
}

vxm_status cli_run_on_gpus(cli *call, const vxm_request *request)
{
    const char *device = cli_value(call, "device");
    const json_t *report = NULL;
    team *all = cli_allocate(call, 1, sizeof *all);
    if (device && strcmp(device, "gpu") != 0)
        return cli_fail(call, VXM_ERROR_USAGE, "--gpus goes with --device gpu, and not with --device %s", device);
    CLI_TRY(find_cards(call, all));
    if (all->count == 1 || cli_value(call, "dry-run"))
        CLI_TRY(configure_card(call, all->cards, call->context));
    if (all->count == 1)
        return vxm_execute(call->context, request);
    if (cli_value(call, "dry-run"))
        return cli_plan_parts(call, request, cli_format(call, "%d", all->count));
    vxm_mutex_init(&all->lock);
    all->notices = cli_parse_json(call, "{}");
    const vxm_status status = run_cards(call, request, all, &report);
    for (int i = 0; i < all->count; i++)
        vxm_context_destroy(all->cards[i].context);
    vxm_mutex_destroy(&all->lock);
    CLI_TRY(status);
    return cli_finish_outputs(call, report);
}
