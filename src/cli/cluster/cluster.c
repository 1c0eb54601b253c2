/* Choosing where a request runs. */
#include "cli/cluster/cluster.h"

#include <stdio.h>
#include <string.h>

vxm_request cli_request_with(cli *call, const vxm_request *request, const char *const *pairs)
{
    size_t count = 0;
    while (pairs[count])
        count++;
    const char **options = cli_allocate(call, 2 * (size_t)call->given_count + count + 1, sizeof *options);
    memcpy(options, pairs, count * sizeof *pairs);
    for (const char *const *pair = request->options; *pair; pair += 2) {
        if (strcmp(*pair, "workers") == 0 || strcmp(*pair, "pass") == 0)
            continue;
        options[count++] = pair[0];
        options[count++] = pair[1];
    }
    vxm_request own = *request;
    own.options = options;
    own.on_job = NULL;
    return own;
}

vxm_status cli_plan_parts(cli *call, const vxm_request *request, const char *workers)
{
    const vxm_request plan = cli_request_with(call, request, (const char *const[]){"workers", workers, NULL});
    CLI_TRY(vxm_execute(call->context, &plan));
    printf("workers:       %s; what follows is of the busiest\n", workers);
    cli_print_outcome(call);
    return VXM_OK;
}

vxm_status cli_last_report(cli *call, vxm_context *context, const json_t **report)
{
    const char *text;
    const vxm_status status = vxm_report(context, &text);
    if (status != VXM_OK)
        return cli_fail(call, status, "%s", vxm_message(context));
    *report = cli_parse_json(call, text);
    return VXM_OK;
}

vxm_status cli_finish_outputs(cli *call, const json_t *report)
{
    const json_t *output;
    size_t index;
    json_array_foreach(json_object_get(report, "outputs"), index, output)
        CLI_TRY(vxm_finish(call->context, cli_text_of(output, "path"), NULL));
    return VXM_OK;
}

/* Those of the common options alone, since an operation may have a parameter of the same name. */
static const char *common_value(const cli *call, const char *name)
{
    for (int i = 0; i < call->given_count; i++) {
        if (strcmp(call->given[i].name, name) == 0 && strcmp(call->given[i].group, CLI_ARGUMENT) != 0)
            return call->given[i].value;
    }
    return NULL;
}

static vxm_status refuse_beside(cli *call, const char *way, const char *const *others)
{
    for (; *others; others++) {
        if (strcmp(*others, way) != 0 && common_value(call, *others))
            return cli_fail(call, VXM_ERROR_USAGE, "--%s does not go with --%s; leave one out", way, *others);
    }
    return VXM_OK;
}

vxm_status cli_execute(cli *call, const vxm_request *request)
{
    static const struct {
        const char *option;
        vxm_status (*run)(cli *call, const vxm_request *request);
        const char *refused[3];
    } ways[] = {{"gpus", cli_run_on_gpus, {"workers", "pass"}},
                {"scheduler", cli_run_on_dask, {"pass"}},
                {"slurm", cli_run_on_slurm, {0}}};
    const char *workers = common_value(call, "workers");
    if (common_value(call, "sbatch") && !common_value(call, "slurm"))
        return cli_fail(call, VXM_ERROR_USAGE, "--sbatch has options for Slurm. Give --slurm too");
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        if (!common_value(call, ways[i].option))
            continue;
        CLI_TRY(refuse_beside(call, ways[i].option, ways[i].refused));
        CLI_TRY(refuse_beside(call, ways[i].option,
                              (const char *const[]){"gpus", "scheduler", "slurm", "part", "each", NULL}));
        if (!common_value(call, "dry-run"))
            CLI_TRY(refuse_beside(call, ways[i].option, (const char *const[]){"report", NULL}));
        else if (ways[i].run != cli_run_on_gpus && !workers)
            return cli_fail(call, VXM_ERROR_USAGE, "a dry run asks no cluster. Give its size with --workers");
        if (!workers || !common_value(call, "dry-run"))
            return ways[i].run(call, request);
    }
    if (workers && common_value(call, "dry-run") && !common_value(call, "each"))
        return cli_plan_parts(call, request, workers);
    return vxm_execute(call->context, request);
}
