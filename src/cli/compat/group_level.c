/* BROCCOLI's RandomiseGroupLevel, as options of permute. */
#include "cli/compat/compat.h"

#include <stdio.h>

static const vxm_param flags[] = {
    {"-design", VXM_TEXT, "A row for each subject", .metavar = "FILE", .alias = "design"},
    {"-contrasts", VXM_TEXT, "A row for each contrast", .metavar = "FILE", .alias = "contrasts"},
    {"-groupmean", VXM_SWITCH, .help = "Test the mean by sign flips, instead of a design", .alias = "one-sample"},
    {"-mask", VXM_TEXT, "Test only where this is not 0", .metavar = "FILE", .alias = "mask"},
    {"-permutations", VXM_TEXT, "How many, with the unshuffled one [5000]", .metavar = "N", .alias = "shuffles"},
    {"-teststatistics", VXM_TEXT, "0: t for each contrast. 1: one F over all of them [0]", .metavar = "N"},
    {"-inferencemode", VXM_TEXT, "0: voxel. 1: cluster extent. 2: cluster mass. 3: TFCE [1]", .metavar = "N"},
    {"-cdt", VXM_TEXT, "Clusters are of voxels above this [2.5]", .metavar = "VALUE"},
    {"-significance", VXM_TEXT, "The level of the threshold that is printed [0.05]", .metavar = "P", .alias = "alpha"},
    {"-output", VXM_TEXT, "What the outputs are named after [the input]", .metavar = "FILE"},
    {"-writepermutationvalues", VXM_TEXT, "Write each shuffle's maximum, in a numbered file for each contrast",
     .metavar = "FILE", .alias = "maxima-path"},
    {"-writepermutations", VXM_TEXT, "Write the first contrast's shuffles", .metavar = "FILE",
     .alias = "shuffles-path"},
    {"-permutationfile", VXM_TEXT, "Take the shuffles of all contrasts from a file", .metavar = "FILE",
     .alias = "shuffle-file"},
    {0}};

static vxm_status translate_inference(cli_old_call *old)
{
    static const char *const modes[2][4] = {{"voxel", "extent", "mass", "tfce"},
                                            {"voxel", "f-extent", "f-mass", "tfce"}};
    const bool mean = vxm_option(old->given, "-groupmean");
    int64_t f, mode, count;
    VXM_TRY(vxm_parse_integer(old->runtime, "-teststatistics", cli_flag_or(old, "-teststatistics", "0"), 0, 1, &f));
    VXM_TRY(vxm_parse_integer(old->runtime, "-inferencemode", cli_flag_or(old, "-inferencemode", "1"), 0, 3, &mode));
    VXM_TRY(
        vxm_parse_integer(old->runtime, "-permutations", cli_flag_or(old, "-permutations", "1"), 1, INT32_MAX, &count));
    if (mean ? f || vxm_option(old->given, "-design") || vxm_option(old->given, "-contrasts")
             : !vxm_option(old->given, "-design") || !vxm_option(old->given, "-contrasts"))
        return VXM_FAIL(old->runtime, VXM_ERROR_USAGE,
                        "give either -design and -contrasts, or -groupmean, which is a t-test");
    if (f)
        VXM_TRY(cli_pass(old, "f-only", "yes"));
    const bool clusters = mode == 1 || mode == 2;
    if (!clusters && vxm_option(old->given, "-cdt"))
        VXM_WARN(old->runtime, "-cdt has no effect with -inferencemode %d", (int)mode);
    return cli_pass(old, modes[f][mode], clusters ? cli_flag_or(old, "-cdt", "2.5") : "yes");
}

static void print_thresholds(const cli_old_call *old, const json_t *step)
{
    const json_t *tests = json_object_get(step, "tests");
    for (size_t i = 0; i < json_array_size(tests) && !cli_value(old->call, "quiet"); i++) {
        const json_t *result =
            json_object_iter_value(json_object_iter(json_object_get(json_array_get(tests, i), "inference")));
        if (result)
            printf("Permutation threshold for %s for a significance level of %f is %f\n",
                   cli_value(old->call, "f-only") ? "F-test" : vxm_phrase_of("contrast %zu", i + 1).text,
                   json_number_value(json_object_get(step, "alpha")),
                   json_number_value(json_object_get(result, "threshold")));
    }
}

static vxm_status run(cli_old_call *old)
{
    char *stem, *ending;
    VXM_TRY(translate_inference(old));
    VXM_TRY(cli_split_image_name(old, cli_flag_or(old, "-output", *old->inputs.of), &stem, &ending));
    VXM_TRY(cli_set(old, "command", "output", stem));
    VXM_TRY(cli_set(old, "job", "force", "yes"));
    VXM_TRY(cli_pass(old, "extension", ending));
    VXM_TRY(cli_pass(old, "broccoli", "yes"));
    VXM_TRY(cli_pass(old, "summary", "no"));
    for (const vxm_param *flag = flags; flag->name; flag++)
        VXM_TRY(cli_pass(old, flag->alias, flag->alias ? vxm_option(old->given, flag->name) : NULL));
    if (!vxm_option(old->given, "-mask"))
        VXM_WARN(old->runtime, "there is no -mask, so all voxels are tested");
    VXM_TRY(cli_run_on_inputs(old, "permute", NULL, NULL));
    print_thresholds(old, json_array_get(old->context->steps, 0));
    cli_finish_broccoli(old);
    return VXM_OK;
}

const cli_old_tool cli_group_level = {
    {"RandomiseGroupLevel", "IN -design FILE -contrasts FILE",
     "A permutation test that writes IN_perm_tvalues, and corrected 1-p in IN_perm_pvalues",
     .takes = "input setting dry-run request", .main = cli_run_old_tool, cli_print_old_flags},
    {flags, cli_broccoli_flags},
    .input_first = true,
    cli_translate_broccoli,
    run};
