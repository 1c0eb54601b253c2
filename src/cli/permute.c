/* The command permute. */
#include "ops/stats/permute/permute.h"

#include "cli/cli.h"

#include <stdio.h>
#include <string.h>

/* FSL's tools take an image's name without its extension. */
static vxm_status complete_name(cli *call, const char **path)
{
    static const char *const extensions[] = {".nii.gz", ".nii", ".hdr", ".hdr.gz"};
    const char *given = *path;
    const vxm_path_facts facts = vxm_path_look(given);
    for (int i = 0; i < VXM_COUNT(extensions) && (!facts.exists || facts.folder); i++) {
        char *name;
        VXM_TRY(vxm_own_text(&call->owner, &name, "%s%s", given, extensions[i]));
        if (vxm_path_look(name).exists && *path != given)
            return VXM_FAIL(call->runtime, VXM_ERROR_USAGE, "%s could be %s or %s. Name one in full", given, *path,
                            name);
        *path = vxm_path_look(name).exists ? name : *path;
    }
    return VXM_OK;
}

static vxm_status open_mask(cli *call, const char *path, vxm_volume **mask)
{
    const cli_list given = cli_given(call, CLI_INPUT);
    cli_list options = {{0}};
    int count = 0;
    for (const char *const *pair = given.pairs; *pair; pair += 2) {
        if (strcmp(*pair, "region") == 0 || strcmp(*pair, "voxel-size") == 0) {
            options.pairs[count++] = pair[0];
            options.pairs[count++] = pair[1];
        }
    }
    VXM_TRY(complete_name(call, &path));
    return cli_open(call, path, options.pairs, mask);
}

static void tell_of_test(cli *call, const json_t *test)
{
    const char *name = json_string_value(json_object_get(test, "name"));
    const double digits = json_number_value(json_object_get(test, "possible_shuffles_log10"));
    const char *what = json_is_true(json_object_get(test, "sign_flips")) ? "sign flips" : "permutations";
    if (vxm_option(call->given, "count") && digits < 15)
        printf("%.0f %s required for exhaustive test of %s\n",
               json_number_value(json_object_get(test, "possible_shuffles")), what, name);
    else if (vxm_option(call->given, "count"))
        printf("10^%.2f %s required for exhaustive test of %s\n", digits, what, name);
    for (int kind = 0; kind < VXM_INFERENCES; kind++) {
        const json_t *result = json_object_get(json_object_get(test, "inference"), vxm_inference_names[kind]);
        const json_t *voxels = json_object_get(result, "significant_voxels");
        if (result)
            vxm_notify(call->runtime, VXM_NOTE, "%s, %s: least corrected p %g%s", name, vxm_inference_names[kind],
                       json_number_value(json_object_get(result, "least_p")),
                       voxels ? vxm_phrase_of("; significant voxels %.0f, clusters %.0f", json_number_value(voxels),
                                              json_number_value(json_object_get(result, "clusters")))
                                    .text
                              : "");
    }
}

void cli_tell_of_analysis(cli *call, const char *root)
{
    const json_t *step = json_array_get(call->context->steps, 0);
    const char *part = vxm_option(call->given, "part");
    const vxm_record *record = &call->context->engine.record;
    const json_t *tests = json_object_get(step, "tests"), *outputs = json_object_get(step, "outputs");
    cli_clear_progress();
    for (size_t i = 0; i < json_array_size(tests); i++)
        tell_of_test(call, json_array_get(tests, i));
    const vxm_phrase files = vxm_phrase_of("%zu file%s named %s_*", json_array_size(outputs),
                                           json_array_size(outputs) == 1 ? "" : "s", root);
    if (record->dry_run)
        cli_print_plan(record, "shuffles", (const char *const[]){files.text}, 1);
    else if (part && json_array_size(outputs))
        vxm_notify(call->runtime, VXM_NOTE, "did part %s of %s on %s in %.2f s", part, root, record->device,
                   record->seconds);
    else if (json_array_size(outputs))
        vxm_notify(call->runtime, VXM_NOTE, "wrote %s on %s in %.2f s", files.text, record->device, record->seconds);
}

vxm_status cli_permute(cli *call)
{
    const char *report = vxm_option(call->given, "report");
    const cli_list input = cli_given(call, CLI_INPUT),
                   given = cli_given(call, CLI_PARAMETER | CLI_INPUT | CLI_OUTPUT | CLI_WRITES | CLI_PARTS);
    cli_list options = {{0}};
    vxm_volume **subjects, *mask = NULL;
    vxm_file *file;
    int count = 0;
    vxm_subject_files files = {&call->owner, call->context, input.pairs, .count = call->word_count};
    VXM_NEW(&call->owner, subjects, call->word_count); /* NOLINT(bugprone-sizeof-expression) */
    for (int i = 0; i < call->word_count; i++) {
        VXM_TRY(complete_name(call, &call->words[i]));
        VXM_TRY(vxm_open_subject(&files, call->words[i], &subjects[i]));
        VXM_TRY(report ? vxm_check_not_input(subjects[i], report) : VXM_OK);
    }
    for (const char *const *pair = given.pairs; *pair; pair += 2) {
        const vxm_path_facts facts = vxm_path_look(pair[1]);
        if (report && facts.exists && vxm_same_file(facts.id, vxm_path_look(report).id))
            return VXM_FAIL(call->runtime, VXM_ERROR_USAGE,
                            "%s is both an input and the report. Choose another name for the report", report);
        if (strcmp(*pair, "mask") == 0) {
            VXM_TRY(open_mask(call, pair[1], &mask));
            continue;
        }
        options.pairs[count++] = pair[0];
        options.pairs[count++] = pair[1];
    }
    VXM_TRY(cli_start_report(&call->owner, report, &file));
    VXM_TRY(
        vxm_permute(call->context, subjects, call->word_count, mask, vxm_option(call->given, "output"), options.pairs));
    cli_tell_of_analysis(call, vxm_option(call->given, "output"));
    if (file)
        cli_finish_report(call, file, NULL);
    return VXM_OK;
}
