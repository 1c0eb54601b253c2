/* BROCCOLI's RandomiseGroupLevel, as options of vxm_permute. */
#include "cli/compat/compat.h"

#include <stdio.h>

static const cli_option flags[] = {
    {"-design", "FILE", 0, "A row for each subject"},
    {"-contrasts", "FILE", 0, "A row for each contrast"},
    {"-groupmean", NULL, 0, "Test the mean by sign flips, instead of a design"},
    {"-mask", "FILE", 0, "Test only where this is not 0"},
    {"-permutations", "N", 0, "How many, with the unshuffled one [5000]"},
    {"-teststatistics", "N", 0, "0: t for each contrast. 1: one F over all of them [0]"},
    {"-inferencemode", "N", 0, "0: voxel. 1: cluster extent. 2: cluster mass. 3: TFCE [1]"},
    {"-cdt", "VALUE", 0, "Clusters are of voxels above this [2.5]"},
    {"-significance", "P", 0, "The level of the threshold that is printed [0.05]"},
    {"-output", "FILE", 0, "What the outputs are named after [the input]"},
    {"-writepermutationvalues", "FILE", 0, "Write each shuffle's maximum, in a numbered file for each contrast"},
    {"-writepermutations", "FILE", 0, "Write the first contrast's shuffles"},
    {"-permutationfile", "FILE", 0, "Take the shuffles of all contrasts from a file"},
    {0}};

static vxm_status parse(cli *call, int count, char *const *arguments)
{
    return cli_parse_broccoli(call, flags, count, arguments);
}

static void print_flags(void)
{
    cli_print_broccoli_flags(flags);
}

static vxm_status translate_inference(cli *call)
{
    static const char *const modes[2][4] = {{"voxel", "extent", "mass", "tfce"},
                                            {"voxel", "f-extent", "f-mass", "tfce"}};
    const bool mean = vxm_option(call->given, "-groupmean");
    int64_t f, mode, count;
    VXM_TRY(vxm_parse_integer(call->runtime, "-teststatistics", cli_flag_or(call, "-teststatistics", "0"), 0, 1, &f));
    VXM_TRY(vxm_parse_integer(call->runtime, "-inferencemode", cli_flag_or(call, "-inferencemode", "1"), 0, 3, &mode));
    VXM_TRY(vxm_parse_integer(call->runtime, "-permutations", cli_flag_or(call, "-permutations", "1"), 1, INT32_MAX,
                              &count));
    if (mean ? f || vxm_option(call->given, "-design") || vxm_option(call->given, "-contrasts")
             : !vxm_option(call->given, "-design") || !vxm_option(call->given, "-contrasts"))
        return VXM_FAIL(call->runtime, VXM_ERROR_USAGE,
                        "give either -design and -contrasts, or -groupmean, which is a t-test");
    if (f)
        VXM_TRY(cli_give(call, "f-only", "yes", CLI_PARAMETER));
    const bool clusters = mode == 1 || mode == 2;
    if (!clusters && vxm_option(call->given, "-cdt"))
        VXM_WARN(call->runtime, "-cdt has no effect with -inferencemode %d", (int)mode);
    return cli_give(call, modes[f][mode], clusters ? cli_flag_or(call, "-cdt", "2.5") : "yes", CLI_PARAMETER);
}

static void print_thresholds(const cli *call, const json_t *step)
{
    const json_t *tests = json_object_get(step, "tests");
    for (size_t i = 0; i < json_array_size(tests) && !vxm_option(call->given, "quiet"); i++) {
        const json_t *result =
            json_object_iter_value(json_object_iter(json_object_get(json_array_get(tests, i), "inference")));
        if (result)
            printf("Permutation threshold for %s for a significance level of %f is %f\n",
                   vxm_option(call->given, "f-only") ? "F-test" : vxm_phrase_of("contrast %zu", i + 1).text,
                   json_number_value(json_object_get(step, "alpha")),
                   json_number_value(json_object_get(result, "threshold")));
    }
}

static vxm_status run(cli *call)
{
    static const char *const same[][2] = {{"-design", "design"},
                                          {"-contrasts", "contrasts"},
                                          {"-groupmean", "one-sample"},
                                          {"-mask", "mask"},
                                          {"-permutations", "shuffles"},
                                          {"-significance", "alpha"},
                                          {"-writepermutationvalues", "maxima-path"},
                                          {"-writepermutations", "shuffles-path"},
                                          {"-permutationfile", "shuffle-file"}};
    char *stem, *ending;
    VXM_TRY(translate_inference(call));
    VXM_TRY(cli_split_image_name(call, cli_flag_or(call, "-output", call->words[0]), &stem, &ending));
    const char *const fixed[][2] = {
        {"output", stem}, {"extension", ending}, {"broccoli", "yes"}, {"summary", "no"}, {"force", "yes"}};
    for (int i = 0; i < VXM_COUNT(fixed); i++)
        VXM_TRY(cli_give(call, fixed[i][0], fixed[i][1], CLI_PARAMETER));
    for (int i = 0; i < VXM_COUNT(same); i++) {
        if (vxm_option(call->given, same[i][0]))
            VXM_TRY(cli_give(call, same[i][1], vxm_option(call->given, same[i][0]), CLI_PARAMETER));
    }
    if (!vxm_option(call->given, "-mask"))
        VXM_WARN(call->runtime, "there is no -mask, so all voxels are tested");
    VXM_TRY(cli_permute(call));
    print_thresholds(call, json_array_get(call->context->steps, 0));
    cli_finish_broccoli(call);
    return VXM_OK;
}

const cli_command cli_group_level = {
    "RandomiseGroupLevel",
    "IN -design FILE -contrasts FILE",
    "A permutation test that writes IN_perm_tvalues, and corrected 1-p in IN_perm_pvalues",
    .groups = CLI_READS | CLI_PLANS,
    run,
    parse,
    print_flags};
