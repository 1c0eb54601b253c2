/* The command reconstruct. */
#include "ops/reconstruct/reconstruct.h"

#include "cli/cli.h"

#include <ctype.h>
#include <stdio.h>

void cli_print_reconstruct_flags(void)
{
    puts("\n  voxmill reconstruct -o brain.nii.gz -i stack_*.nii.gz -m mask_*.nii.gz --thickness 3\n\n"
         "This is research software, and not a medical device.\n\nFlags:");
    cli_print_entry("-o, --output FILE", "The volume");
    cli_print_entry("-i, --input FILE...", "The stacks; each volume of a 4D file is one");
    cli_print_entry("-m, --mask FILE...",
                    "One on any grid, or one for each stack; by default, where two stacks overlap");
    cli_print_params(vxm_reconstruction_options.params);
}

static bool is_flag(const char *argument)
{
    return argument[0] == '-' && (argument[1] == '-' || isalpha((unsigned char)argument[1]));
}

int cli_count_values(int count, char *const *arguments, int at)
{
    int values = 0;
    while (at + 1 + values < count && !is_flag(arguments[at + 1 + values]))
        values++;
    return values;
}

vxm_status cli_join_values(cli *call, char *const *values, int count, char **joined)
{
    VXM_TRY(vxm_own_text(&call->owner, joined, "%s", values[0]));
    for (int i = 1; i < count; i++)
        VXM_TRY(
            vxm_own_text(&call->owner, joined, "%s%s%s", *joined, vxm_ends_with(*joined, ",") ? "" : ",", values[i]));
    return VXM_OK;
}

static vxm_status take_files(cli *call, int count, char *const *arguments, int *at, const char **files, int *file_count)
{
    const char *typed = arguments[*at], *equals = strchr(typed, '=');
    const int values = cli_count_values(count, arguments, *at);
    if (!values && !(equals && equals[1]))
        return VXM_FAIL(call->runtime, VXM_ERROR_USAGE, "%s needs one or more files", typed);
    if (equals && equals[1])
        files[(*file_count)++] = equals + 1;
    for (int i = 0; i < values; i++)
        files[(*file_count)++] = arguments[++*at];
    return VXM_OK;
}

/* Lists of numbers may have blanks instead of commas. */
static vxm_status take_flag(cli *call, int count, char *const *arguments, int *at)
{
    static const char *const lists[] = {"--thickness",    "--packages", "--patch-size",
                                        "--patch-stride", "--exclude",  NULL};
    const vxm_phrase name = vxm_phrase_of("%.*s", (int)strcspn(arguments[*at], "="), arguments[*at]);
    const int values = cli_count_values(count, arguments, *at);
    char *joined;
    if (strcmp(name.text, "-i") == 0 || strcmp(name.text, "--input") == 0)
        return take_files(call, count, arguments, at, call->words, &call->word_count);
    if (strcmp(name.text, "-m") == 0 || strcmp(name.text, "--mask") == 0)
        return take_files(call, count, arguments, at, call->masks, &call->mask_count);
    const int list = vxm_find_name(arguments[*at], lists);
    if (list < 0 || values < 2)
        return cli_take_option(call, count, arguments, at);
    VXM_TRY(cli_join_values(call, arguments + *at + 1, values, &joined));
    *at += values;
    return cli_give(call, lists[list] + 2, joined, CLI_PARAMETER);
}

vxm_status cli_parse_reconstruct(cli *call, int count, char *const *arguments)
{
    VXM_NEW(&call->owner, call->words, count + 1);
    VXM_NEW(&call->owner, call->masks, count + 1);
    call->operation = &vxm_reconstruction_options;
    for (int at = 0; at < count; at++) {
        if (!is_flag(arguments[at]))
            return VXM_FAIL(call->runtime, VXM_ERROR_USAGE,
                            "'%s' belongs to no flag. Stacks come after -i, masks after -m, and the output after -o",
                            arguments[at]);
        VXM_TRY(take_flag(call, count, arguments, &at));
    }
    return VXM_OK;
}

static vxm_status open_all(cli *call, const char *const *paths, int count, bool masks, vxm_volume ***volumes)
{
    const char *report = vxm_option(call->given, "report");
    const cli_list given = cli_given(call, masks ? 0 : CLI_INPUT);
    VXM_NEW(&call->owner, *volumes, count); /* NOLINT(bugprone-sizeof-expression) */
    for (int i = 0; i < count; i++) {
        VXM_TRY(cli_open(call, paths[i], given.pairs, &(*volumes)[i]));
        VXM_TRY(report ? vxm_check_not_input((*volumes)[i], report) : VXM_OK);
    }
    return VXM_OK;
}

static vxm_status check_report(cli *call, vxm_claims *claims)
{
    static const char *const files[] = {"output", "coverage", "poses", "picture", "reference", "report"};
    for (int i = 0; i < VXM_COUNT(files); i++) {
        if (vxm_option(call->given, files[i]))
            VXM_TRY(vxm_claim(claims, vxm_option(call->given, files[i]),
                              strcmp(files[i], "reference") == 0 ? NULL : vxm_phrase_of("the %s", files[i]).text));
    }
    return vxm_check_claims(claims);
}

static void tell(cli *call, const char *output)
{
    const vxm_record *record = &call->context->engine.record;
    const json_t *stacks = json_object_get(json_array_get(call->context->steps, 0), "stacks");
    double used = 0, rejected = 0;
    cli_clear_progress();
    for (size_t i = 0; i < json_array_size(stacks); i++) {
        used += json_number_value(json_object_get(json_array_get(stacks, i), "used_slices"));
        rejected += json_number_value(json_object_get(json_array_get(stacks, i), "rejected_slices"));
    }
    if (record->dry_run)
        cli_print_plan(record, "stacks", &output, 1);
    else
        vxm_notify(call->runtime, VXM_NOTE, "wrote %s from %.0f slices, and rejected %.0f more, on %s in %.2f s",
                   output, used - rejected, rejected, record->device, record->seconds);
}

vxm_status cli_reconstruct_with(cli *call, vxm_volume *mask)
{
    const char *output = vxm_option(call->given, "output");
    const cli_list options = cli_given(call, CLI_PARAMETER | CLI_OUTPUT | CLI_WRITES);
    vxm_claims claims = {.owner.runtime = call->runtime};
    vxm_volume **stacks, **masks = &mask;
    vxm_file *file;
    if (!output || !call->word_count)
        return VXM_FAIL(call->runtime, VXM_ERROR_USAGE, "%s is missing. Write: voxmill %s %s", output ? "-i" : "-o",
                        call->command->name, call->command->usage);
    const vxm_status status = check_report(call, &claims);
    vxm_empty(&claims.owner);
    VXM_TRY(status);
    VXM_TRY(open_all(call, call->words, call->word_count, false, &stacks));
    VXM_TRY(mask ? VXM_OK : open_all(call, call->masks, call->mask_count, true, &masks));
    if (mask && vxm_option(call->given, "report"))
        VXM_TRY(vxm_check_not_input(mask, vxm_option(call->given, "report")));
    VXM_TRY(cli_start_report(&call->owner, vxm_option(call->given, "report"), &file));
    VXM_TRY(vxm_reconstruct(call->context, stacks, call->word_count, masks, mask ? 1 : call->mask_count, output,
                            options.pairs, NULL));
    tell(call, output);
    if (file)
        cli_finish_report(call, file, NULL);
    return VXM_OK;
}

vxm_status cli_reconstruct(cli *call)
{
    return cli_reconstruct_with(call, NULL);
}
