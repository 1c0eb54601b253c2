/* The commands that write a volume: convert, run, and every operation. Each is a workflow. */
#include "cli/cli.h"
#include "engine/exec/job.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

vxm_status cli_open(cli *call, const char *path, const char *const *options, vxm_volume **volume)
{
    VXM_TRY(vxm_open(call->context, path, options, volume));
    return vxm_own_volume(&call->owner, *volume);
}

void cli_print_plan(const vxm_record *plan, const char *batched, const char *const *outputs, int count)
{
    printf("device:        %s\n", plan->device);
    printf("passes:        %d", plan->pass_count);
    if (plan->rounds > 1)
        printf(", for each of %" PRId64 " batches of %s", plan->rounds, batched);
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
    printf("output:       ");
    for (int i = 0; i < count; i++)
        printf(" %s%s", outputs[i], i + 1 < count || plan->output_bytes ? "," : "");
    printf(plan->output_bytes ? " at most %s\n" : "\n", vxm_bytes_text((double)plan->output_bytes).text);
}

static void tell_of_outputs(vxm_runtime *runtime, const vxm_record *record, const vxm_binding *binding)
{
    const char *part = vxm_option(binding->request.options, "part");
    for (int i = 0; i < binding->count; i++) {
        const int64_t rows = record->table_rows[i];
        const vxm_columns *columns = binding->volumes[i]->work.columns;
        const vxm_phrase size = !columns ? vxm_phrase_of(" (%s)", vxm_size_text(binding->volumes[i]->info.size).text)
                                : columns->extension
                                    ? (vxm_phrase){{0}}
                                    : vxm_phrase_of(" (%" PRId64 " row%s)", rows, rows == 1 ? "" : "s");
        const vxm_phrase ending = vxm_phrase_of(" on %s in %.2f s", record->device, record->seconds);
        const bool counted = !columns || rows || !vxm_option(binding->request.options, "resume");
        vxm_notify(runtime, VXM_NOTE, "wrote %s%s%s%s", part ? vxm_phrase_of("part %s of ", part).text : "",
                   binding->paths[i], counted && !part ? size.text : "",
                   i + 1 == binding->count && *record->device ? ending.text : "");
    }
}

static vxm_status write_built(cli *call, vxm_commit *commit, vxm_binding *binding, const char *report)
{
    const vxm_record *record = &call->context->engine.record;
    vxm_file *file;
    for (int i = 0; i < binding->count && report && vxm_ends_with(report, ".json"); i++)
        VXM_TRY(vxm_check_not_input(binding->volumes[i], report));
    VXM_TRY(cli_start_report(binding->owner, report, &file));
    if (commit)
        VXM_TRY(vxm_write_into(commit, binding->volumes, binding->paths, binding->options, binding->count));
    else
        VXM_TRY(vxm_write_all(binding->volumes, binding->paths, binding->options, binding->count));
    if (record->dry_run && binding->request.each)
        printf("\ninput:         %s\n", binding->request.each);
    if (record->dry_run)
        cli_print_plan(record, "time points", binding->paths, binding->count);
    else
        tell_of_outputs(call->runtime, record, binding);
    if (file)
        cli_finish_report(call, file, NULL);
    return VXM_OK;
}

vxm_status cli_write_built(cli *call, vxm_binding *binding, const char *report)
{
    return write_built(call, NULL, binding, report);
}

vxm_status cli_write(cli *call, vxm_commit *commit, vxm_binding *binding, const char *report)
{
    VXM_TRY(vxm_build(binding));
    return write_built(call, commit, binding, report);
}

vxm_request cli_request(const cli *call, const char *const *files, cli_list *options)
{
    *options = cli_given(call, CLI_INPUT | CLI_OUTPUT | CLI_WRITES | CLI_PARTS);
    return (vxm_request){call->context, files, .options = options->pairs};
}

vxm_status cli_run_once(cli *call, const vxm_workflow *flow, const char *const *files)
{
    cli_list options;
    const vxm_request request = cli_request(call, files, &options);
    vxm_binding *binding;
    VXM_TRY(vxm_bind(&call->owner, flow, &request, &binding));
    VXM_TRY(vxm_check_paths(binding));
    vxm_note_skipped(binding);
    return cli_write(call, NULL, binding, vxm_option(call->given, "report"));
}

static vxm_status run_on_words(cli *call, const vxm_workflow *flow)
{
    const int output = call->command->output_word;
    const char *const files[] = {VXM_CHAIN_OUTPUT, call->words[output], output ? VXM_CHAIN_INPUT : NULL, call->words[0],
                                 NULL};
    return cli_run_once(call, flow, files);
}

vxm_status cli_operate(cli *call)
{
    vxm_workflow *flow;
    VXM_TRY(
        vxm_single_step(&call->owner, call->operation, call->words[1], cli_given(call, CLI_PARAMETER).pairs, &flow));
    return run_on_words(call, flow);
}

/* With --each, a file may have = in its name. */
static bool binds_a_name(const char *word, bool each)
{
    return strchr(word, '=') && vxm_is_name(word, strcspn(word, "=")) && !(each && vxm_path_look(word).exists);
}

static vxm_status run_script(cli *call, const char *path, bool each)
{
    const char *output = vxm_option(call->given, "output");
    vxm_workflow *flow;
    const char **files;
    int count = 0;
    VXM_TRY(vxm_load_script(&call->owner, path, &flow));
    VXM_NEW(&call->owner, files, 2 * call->word_count + 3);
    const char **pair = files;
    for (int i = 0; i < call->word_count; i++) {
        const char *word = call->words[i];
        const int length = (int)strcspn(word, "=");
        if (binds_a_name(word, each)) {
            VXM_TRY(vxm_own_text(&call->owner, (char **)pair++, "%.*s", length, word));
            *pair++ = word + length + 1;
        } else if (each) {
            call->words[count++] = word;
        } else {
            return VXM_FAIL(call->runtime, VXM_ERROR_USAGE,
                            "'%s' is not NAME=FILE. Say which name of %s it is for, with no blank beside the =", word,
                            path);
        }
    }
    if (output) {
        pair[0] = flow->result->text;
        pair[1] = output;
    }
    return each ? cli_run_each(call, flow, files, call->words, count) : cli_run_once(call, flow, files);
}

/* The chain comes after the files, or before them. */
static vxm_status run_chain_on_each(cli *call)
{
    const char *output = vxm_option(call->given, "output");
    const int count = call->word_count - 1;
    vxm_workflow *flow;
    if (!output || count < 1)
        return VXM_FAIL(call->runtime, VXM_ERROR_USAGE,
                        "--each needs files, an output and a chain. Write: voxmill run --each FILE... -o "
                        "'out/{name}.tif' 'CHAIN'");
    const bool chain_first = vxm_path_look(call->words[count]).exists && !vxm_path_look(call->words[0]).exists;
    VXM_TRY(vxm_parse_chain(&call->owner, call->words[chain_first ? 0 : count], true, &flow));
    return cli_run_each(call, flow, (const char *const[]){VXM_CHAIN_OUTPUT, output, NULL}, call->words + chain_first,
                        count);
}

vxm_status cli_run(cli *call)
{
    const char *script = vxm_option(call->given, "script");
    const bool each = vxm_option(call->given, "each");
    vxm_workflow *flow;
    if (script || each)
        return script ? run_script(call, script, each) : run_chain_on_each(call);
    VXM_TRY(vxm_parse_chain(&call->owner, call->words[2], true, &flow));
    return run_on_words(call, flow);
}
