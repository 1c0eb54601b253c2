/* The flags of fetalReconstruction's two command lines. */
#include "cli/compat/compat.h"

#include <stdio.h>
#include <string.h>

enum { SVR = 1, PVR = 2, BOTH = 3 };

/* They are given under their long flags, whose dashes set them apart from voxmill's options. */
typedef struct flag {
    int tools;
    const char *letter, *name;
    const char *value; /* as help shows it; NULL for a switch */
    const char *help;
} flag;

static const flag flags[] = {
    {BOTH, "-o", "--output", "FILE", "The volume"},
    {BOTH, "-i", "--input", "FILE...", "The stacks; each volume of a 4D file is one"},
    {SVR, "-m", "--mask", "FILE", "The region, on any grid [where the template is positive]"},
    {PVR, "-m", "--mask", "FILE", "The region, on any grid [where all stacks overlap]"},
    {BOTH, NULL, "--thickness", "MM...", "For each input [twice the spacing]"},
    {BOTH, NULL, "--resolution", "MM", "0 or less takes the template's finest spacing [0.75]"},
    {BOTH, "-p", "--packages", "N...", "For each input"},
    {BOTH, "-t", "--transformation", "id...", "Only id, for each input: the first stack is the template"},
    {BOTH, "-d", "--devices", "N...", "The GPU, from 0; only the first is used"},
    {PVR, "-e", "--existingReconTarget", "FILE", "A volume whose pose and grid the result takes"},
    {PVR, NULL, "--patchSize", "X Y", "In pixels [32 32]"},
    {PVR, NULL, "--patchStride", "X Y", "[16 16]"},
    {PVR, "-s", "--superpixel", NULL, "Superpixels instead of squares"},
    {PVR, NULL, "--spxSize", "N", "Their spacing [16]"},
    {PVR, NULL, "--spxExtend", "PERCENT", "Their dilation [50]"},
    {PVR, NULL, "--useFullSlices", NULL, "Move whole slices"},
    {PVR, NULL, "--iterations", "N", "Rounds of registration; 0 registers only stacks [7]"},
    {PVR, NULL, "--sr_iterations", "N", "Steps in each round [7]"},
    {PVR, NULL, "--noMatchIntensities", NULL, "Give stacks and patches no gains"},
    {PVR, NULL, "--dilateMask", "N", "By this many of its voxels [0]"},
    {SVR, NULL, "--iterations", "N", "Rounds; 1 registers only stacks [4]"},
    {SVR, NULL, "--rec_iterations_first", "N", "Steps in each round [4]"},
    {SVR, NULL, "--rec_iterations_last", "N", "Steps after the last [13]"},
    {SVR, NULL, "--sigma", "MM", "Of the bias field; giving it turns the correction on"},
    {SVR, NULL, "--disableBiasCorrection", NULL, "Keep it off, as it is by default"},
    {SVR, NULL, "--smooth_mask", "MM", "Blur the mask before its threshold [4]"},
    {SVR, NULL, "--lambda", "L", "Smoothing in the rounds, in proportion to [0.02]"},
    {SVR, NULL, "--lastIterLambda", "L", "Smoothing of the result, in proportion to [0.01]"},
    {SVR, NULL, "--delta", "D", "What counts as an edge, in proportion to [150]"},
    {SVR, NULL, "--average", "A", "The mean that delta is meant for [700]"},
    {SVR, NULL, "--force_exclude", "SLICE...", "Slices to leave out, from 0; every number is one, as in the original"},
    {SVR, NULL, "--no_intensity_matching", "0|1", "Either value turns it off: the original meant 1, and obeyed 0"},
    {SVR, NULL, "--referenceVolume", "FILE", "A volume whose pose and grid the result takes"},
    {SVR, NULL, "--useAutoTemplate", NULL, "Take the stack that moved least as the template"},
    {SVR, NULL, "--saveSliceTransformations", NULL, "Write the poses to OUT_poses.csv"},
    {SVR, NULL, "--patchBased", NULL, "Move patches too"},
    {SVR, NULL, "--patchSize", "N", "[64]"},
    {SVR, NULL, "--patchStride", "N", "[32]"},
    {SVR, NULL, "--useCPU", NULL, "Use no GPU"},
    {SVR, NULL, "--useCPUReg", NULL, "Registration runs with the rest, with the same result on either"},
    {SVR, NULL, "--useGPUReg", NULL, "Likewise"},
};

/* Flags with no counterpart. One that has `harmless` is taken with that value, which asks for nothing. */
static const struct {
    const char *name, *harmless, *advice;
} refused[] = {
    {"--hierarchical", NULL, "patches are tied to their neighbours, so one size serves"},
    {"--resample", NULL, "stacks are used at their own spacing; leave it out"},
    {"--evaluateGt", NULL, "use 'voxmill register' and 'voxmill compare'"},
    {"--evaluation", NULL, "use 'voxmill register' and 'voxmill compare'"},
    {"-v", NULL, "use 'voxmill register' and 'voxmill compare'"},
    {"--evaluateBaseline", NULL, "use 'voxmill register' and 'voxmill compare'"},
    {"--patchExtraction", NULL, "patches are not written"},
    {"--multires", "3", "the levels follow from the size of the region"},
    {"--global_bias_correction", "0", "only shading that differs between stacks is removed, with --sigma"},
    {"--low_intensity_cutoff", "0.01", "it serves the global bias correction"},
    {"--tfolder", NULL, "IRTK's dof files are not read"},
    {"--sfolder", NULL, "slices come from the stacks"},
    {"--useNMI", NULL, "the measure is the correlation, as it always was in the original"},
    {"--superpixelBased", NULL, "use PVRreconstructionGPU --superpixel"},
    {"--superpixel", NULL, "use PVRreconstructionGPU --superpixel"},
    {"-s", NULL, "use PVRreconstructionGPU --superpixel"},
    {"--manualMask", NULL, "masks are not carried through the PSF"},
    {"--T1PackageSize", "0", "give the packages with -p"},
    {"--num_stacks_tuner", "0", "name only the stacks that you want"},
    {"--log_prefix", NULL, "no logs are written; --report FILE.json records what happened"},
    {"--no_log", "1", "no logs are written; --report FILE.json records what happened"},
    {"--debug", "0", "--report FILE.json records what happened"},
    {"--debug_gpu", NULL, "--report FILE.json records what happened"},
};

static int tool_of(const cli *call)
{
    return call->command == &cli_svr ? SVR : PVR;
}

static void print_flags(int tool)
{
    puts("\nFlags:");
    for (const flag *f = flags; f < flags + VXM_COUNT(flags); f++) {
        if (f->tools & tool)
            cli_print_entry(vxm_phrase_of("%s%s%s %s", f->letter ? f->letter : "", f->letter ? ", " : "", f->name,
                                          f->value ? f->value : "")
                                .text,
                            f->help);
    }
}

static void print_svr_flags(void)
{
    print_flags(SVR);
}

static void print_pvr_flags(void)
{
    print_flags(PVR);
}

static vxm_status take_values(cli *call, const flag *f, char *const *values, int count)
{
    const bool many = f->value && strpbrk(f->value, ". ");
    char *joined = "yes";
    if (f->value ? count == 0 || (count > 1 && !many) : count > 0)
        return VXM_FAIL(call->runtime, VXM_ERROR_USAGE, "%s takes %s, but was given %d", f->name,
                        !f->value ? "no value"
                        : many    ? "one or more values"
                                  : "one value",
                        count);
    if (strcmp(f->name, "--input") == 0) {
        for (int i = 0; i < count; i++)
            call->words[call->word_count++] = values[i];
        return VXM_OK;
    }
    VXM_TRY(count ? cli_join_values(call, values, count, &joined) : VXM_OK);
    return cli_give(call, f->name, joined, 0);
}

static vxm_status take_flag(cli *call, int count, char *const *arguments, int *at)
{
    char *equals = strchr(arguments[*at], '=');
    const vxm_phrase typed = vxm_phrase_of("%.*s", (int)strcspn(arguments[*at], "="), arguments[*at]);
    const int following = cli_count_values(count, arguments, *at), value_count = following + (equals != NULL);
    const char *names[VXM_COUNT(flags) + 1] = {0};
    char **values;
    VXM_NEW(&call->owner, values, value_count + 1);
    values[0] = equals ? equals + 1 : NULL;
    memcpy(values + (equals != NULL), arguments + *at + 1, (size_t)following * sizeof *values);
    for (int i = 0, known = 0; i < VXM_COUNT(flags); i++) {
        const flag *f = &flags[i];
        if (!(f->tools & tool_of(call)))
            continue;
        names[known++] = f->name;
        if (strcmp(typed.text, f->name) == 0 || (f->letter && strcmp(typed.text, f->letter) == 0)) {
            *at += following;
            return take_values(call, f, values, value_count);
        }
    }
    for (int i = 0; i < VXM_COUNT(refused); i++) {
        if (strcmp(typed.text, refused[i].name) != 0)
            continue;
        *at += following;
        if (value_count == 1 && refused[i].harmless && strcmp(values[0], refused[i].harmless) == 0)
            return VXM_OK;
        return VXM_FAIL(call->runtime, VXM_ERROR_USAGE, "%s's %s is not implemented: %s", call->command->name,
                        typed.text, refused[i].advice);
    }
    for (const cli_option *common = cli_options; common->name; common++) {
        if (strncmp(typed.text, "--", 2) == 0 && strcmp(typed.text + 2, common->name) == 0 &&
            cli_takes(call->command, common))
            return cli_take_option(call, count, arguments, at);
    }
    return VXM_FAIL(call->runtime, VXM_ERROR_USAGE, "%s has no flag '%s'; 'voxmill help %s' lists them.%s",
                    call->command->name, typed.text, call->command->name, vxm_suggestion(typed.text, names).text);
}

static vxm_status parse(cli *call, int count, char *const *arguments)
{
    VXM_NEW(&call->owner, call->words, count + 1);
    for (int at = 0; at < count; at++)
        VXM_TRY(take_flag(call, count, arguments, &at));
    return cli_translate_fetal(call, tool_of(call) == SVR);
}

static vxm_status run(cli *call)
{
    return cli_run_fetal(call, tool_of(call) == SVR);
}

const cli_command cli_svr = {"SVRreconstructionGPU",
                             "-o OUT -i STACK... [-m MASK]",
                             "As reconstruct, with fetalReconstruction's flags and defaults; it overwrites",
                             .groups = CLI_SETTING | CLI_PLANS,
                             run,
                             parse,
                             print_svr_flags};

const cli_command cli_pvr = {
    "PVRreconstructionGPU",
    "-o OUT -i STACK... [-m MASK]",
    "As reconstruct --method pvr, with fetalReconstruction's flags and defaults; it overwrites",
    .groups = CLI_SETTING | CLI_PLANS,
    run,
    parse,
    print_pvr_flags};
