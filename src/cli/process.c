/* The commands that write a volume: convert, run, and every operation. */
#include "cli/cli.h"
#include "engine/job.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void release_volume(void *volume)
{
    vxm_release(volume);
}

vxm_status cli_own(cli *call, vxm_volume *volume)
{
    return vxm_defer(&call->owner, release_volume, volume);
}

vxm_status cli_open(cli *call, const char *path, const char *const *options, vxm_volume **volume)
{
    VXM_TRY(vxm_open(call->context, path, options, volume));
    return cli_own(call, *volume);
}

static void print_plan(const vxm_record *plan, const char *path)
{
    printf("device:        %s\n", plan->device);
    printf("passes:        %d", plan->pass_count);
    if (plan->rounds > 1)
        printf(", for each of %" PRId64 " batches of time points", plan->rounds);
    printf("\n");
    for (int i = 0; i < VXM_MIN(plan->pass_count, VXM_RECORDED); i++) {
        const vxm_pass_record *pass = &plan->passes[i];
        printf("  %d. %s%s%s: %" PRId64 " tile%s of %s\n", i + 1, pass->steps.text, pass->result ? " -> " : "",
               pass->result ? pass->result : "", pass->tiles, pass->tiles == 1 ? "" : "s",
               vxm_size_text((int64_t[]){pass->tile[0], pass->tile[1], pass->tile[2], 1, 1}).text);
    }
    printf("tiles:         %" PRId64 "\n", plan->tiles);
    printf("device memory: %s at peak, of %s\n", vxm_bytes_text((double)plan->peak_device_bytes).text,
           vxm_bytes_text((double)plan->device_budget).text);
    printf("host memory:   %s at peak, of %s\n", vxm_bytes_text((double)plan->peak_host_bytes).text,
           vxm_bytes_text((double)plan->host_budget).text);
    printf("scratch disk:  %s\n", vxm_bytes_text((double)plan->scratch_disk_bytes).text);
    if (plan->table_memory_bytes)
        printf("tables:        up to %s of that memory; what outgrows it adds to the scratch disk\n",
               vxm_bytes_text((double)plan->table_memory_bytes).text);
    printf("output:        %s%s%s\n", path, plan->output_bytes ? ", at most " : "",
           plan->output_bytes ? vxm_bytes_text((double)plan->output_bytes).text : "");
}

/* The report's file is claimed before the work, so that a bad place for it costs none. It replaces an earlier report,
 * and its name must end in .json so that it cannot be an image. */
static vxm_status start_report(cli *call, vxm_volume *volume, vxm_file **file)
{
    const char *path = vxm_option(call->given, "report");
    *file = NULL;
    if (!path)
        return VXM_OK;
    if (!vxm_ends_with(path, ".json"))
        return VXM_FAIL(call->host, VXM_ERROR_USAGE, "the report is %s, but its name must end in .json", path);
    VXM_TRY(vxm_check_not_input(volume, path));
    return vxm_file_create(&call->owner, path, file);
}

static vxm_status finish_report(cli *call, vxm_file *file)
{
    const char *json;
    VXM_TRY(vxm_report(call->context, &json));
    VXM_TRY(vxm_file_write(file, 0, (int64_t)strlen(json), json));
    VXM_TRY(vxm_file_write(file, (int64_t)strlen(json), 1, "\n"));
    return vxm_file_commit(file);
}

static vxm_status write_result(cli *call, vxm_volume *volume)
{
    const char *path = call->words[call->command->output_word];
    const vxm_record *record = &call->context->engine.record;
    vxm_file *report;
    VXM_TRY(start_report(call, volume, &report));
    VXM_TRY(vxm_write(volume, path, cli_given(call, CLI_OUTPUT | CLI_WRITES).pairs));
    if (record->dry_run)
        print_plan(record, path);
    else
        vxm_notify(call->host, VXM_NOTE, "wrote %s (%s) on %s in %.2f s", path, vxm_size_text(volume->info.size).text,
                   record->device, record->seconds);
    /* The output is whole by now, and a failing exit would say that it is not. */
    if (report && finish_report(call, report) != VXM_OK)
        VXM_WARN(call->host, "the report is missing: %s", vxm_message(call->context));
    return VXM_OK;
}

static vxm_status open_input(cli *call, vxm_volume **volume)
{
    return cli_open(call, call->words[0], cli_given(call, CLI_INPUT).pairs, volume);
}

vxm_status cli_convert(cli *call)
{
    vxm_volume *input;
    VXM_TRY(open_input(call, &input));
    return write_result(call, input);
}

vxm_status cli_run(cli *call)
{
    vxm_volume *input;
    vxm_volume *result;
    VXM_TRY(open_input(call, &input));
    VXM_TRY(vxm_apply_chain(call->context, call->words[2], input, &result));
    VXM_TRY(cli_own(call, result));
    return write_result(call, result);
}

vxm_status cli_operate(cli *call)
{
    const char *voxel_size = vxm_option(call->given, "voxel-size");
    const int count = vxm_input_count(call->operation);
    vxm_volume *inputs[2];
    vxm_volume *result;
    for (int i = 0; i < count; i++)
        VXM_TRY(cli_open(call, call->words[i], cli_given(call, CLI_INPUT).pairs, &inputs[i]));
    VXM_TRY(
        vxm_apply(call->context, call->operation->name, inputs, count, cli_given(call, CLI_PARAMETER).pairs, &result));
    VXM_TRY(cli_own(call, result));
    if (!count && voxel_size)
        VXM_TRY(vxm_set_voxel_size(call->host, voxel_size, &result->info));
    return write_result(call, result);
}
