/* The flags of permute, which are those of FSL's randomise. */
#include "cli/cli.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

typedef struct flag {
    const char *flag;  /* randomise's; or NULL */
    const char *name;  /* the library's, which serves as a flag too */
    const char *value; /* as help shows it; NULL for a switch */
    const char *help;
} flag;

static const flag flags[] = {
    {"-i", "input", "FILE...",
     "One 4D image, or a 3D image for each subject; not needed if the design has a column 'file'"},
    {"-o", "output", "ROOT", "What the names of the outputs start with"},
    {"-m", "mask", "FILE", "Test only where this is not 0"},
    {"-d", "design", "FILE", "A row for each subject: VEST, BROCCOLI's format, a plain table or CSV"},
    {"-t", "contrasts", "FILE", "A row for each t contrast, with a number for each column of the design"},
    {"-f", "f-tests", "FILE", "A row for each F-test, with a 1 for each contrast that it takes, and else 0"},
    {"--fonly", "f-only", NULL, "Test no t contrast by itself"},
    {"-1", "one-sample", NULL, "Flip signs. Without a design, test the mean"},
    {"-D", "demean", NULL, "Remove the mean from the data and the design"},
    {NULL, "intercept", "yes|no", "Whether to add one to a design that spans none [yes]"},
    {NULL, "zeros", "RULE", "What an exact 0 is: data, missing, or auto for missing outside a field of view [auto]"},
    {NULL, "as-given", NULL, "Accept images in an order such as 1, 10, 2, and an image that comes twice"},
    {"-v", "variance-smoothing", "MM", "Smooth the variance of t contrasts by this sigma"},
    {"-x", "voxel", NULL, "Voxelwise inference, which is the default for a test that gets no other"},
    {"-T", "tfce", NULL, "Threshold-free cluster enhancement"},
    {"--T2", "tfce-2d", NULL, "TFCE for a skeleton: H 2, E 1, 26 neighbours"},
    {NULL, "tfce-exact", NULL, "TFCE by the exact integral, instead of steps"},
    {"--tfce_H", "tfce-height", "H", "The power of the height [2]"},
    {"--tfce_E", "tfce-extent", "E", "The power of the extent [0.5]"},
    {"--tfce_C", "tfce-connectivity", "N", "6, 18 or 26 neighbours [6]"},
    {"--tfce_D", "tfce-step", "STEP", "The step [the observed maximum / 100]"},
    {"-c", "extent", "T", "Cluster extent, of voxels with t at or above this"},
    {"-C", "mass", "T", "Cluster mass, likewise"},
    {"-F", "f-extent", "F", "Cluster extent for F-tests"},
    {"-S", "f-mass", "F", "Cluster mass for F-tests"},
    {NULL, "two-sided", NULL, "Test both signs of each t contrast"},
    {NULL, "across-contrasts", NULL, "Correct over all contrasts and F-tests together"},
    {"--uncorrp", "uncorrected", NULL, "Also write uncorrected 1-p, for voxels and TFCE"},
    {NULL, "fdr", NULL, "Also write 1-p adjusted for the false discovery rate; --fdr=by for any dependence"},
    {"-n", "shuffles", "N", "How many, with the unshuffled one; 0 for all [5000]"},
    {NULL, "seed", "N", "Another seed draws other shuffles [0]"},
    {"-e", "blocks", "FILE", "Each subject's block; subjects are exchanged within it, and flipped together"},
    {"--permuteBlocks", "whole-blocks", NULL, "Exchange whole blocks instead"},
    {"--effective_design", "effective-design", "FILE", "Subjects with equal rows here count as alike when shuffled"},
    {NULL, "shuffle-file", "FILE", "Take the shuffles from a file such as -P writes"},
    {"-q", "count", NULL, "Print how many shuffles there are, and stop"},
    {"-R", "scores", NULL, "Also write the TFCE scores, extents and masses"},
    {"-P", "save-shuffles", NULL, "Also write the shuffles"},
    {"-N", "save-null", NULL, "Also write each shuffle's maximum"},
    {"--glm_output", "save-fit", NULL, "Also write parameters, contrasts and their variances"},
    {NULL, "alpha", "P", "The level for the cluster tables and pictures [0.05]"},
    {NULL, "summary", "yes|no", "Whether to write those [yes]"},
    {NULL, "extension", "EXT", "Of the images: .nii or .nii.gz [.nii.gz]"},
};

/* Flags of randomise that have no counterpart. */
static const struct {
    const char *flag, *advice;
} refused[] = {
    {"--vxl", "a regressor cannot differ between voxels"},
    {"--vxf", "a regressor cannot differ between voxels"},
    {"--twopass", "clusters are not normalised by local smoothness; -T depends less on it"},
    {"--norcmask", "voxels without variance are always left out, and get 0; leave it out"},
    {"--film", "--glm_output writes the same estimates under other names"},
    {"-Q", "one run uses all cores or the GPU, and --part shares a study among machines"},
    {"--multi", "one run uses all cores or the GPU, and --part shares a study among machines"},
    {"--skipTo", "give only the contrasts that you want"},
    {"--permout", "-N writes each shuffle's maximum, and -P the shuffles"},
    {"--detectNull", "give each row that must stay in place a block of its own, with -e"},
    {"--debug", "--report FILE.json records what happened"},
};

void cli_print_permute_flags(void)
{
    puts("\n  voxmill permute -i subjects.nii.gz -m mask.nii.gz -d design.csv -t contrasts.csv -o study -T\n\n"
         "The flags and the names of the outputs are those of FSL's randomise. Images of p-values hold 1-p.\n\nFlags:");
    for (const flag *f = flags; f < flags + VXM_COUNT(flags); f++)
        cli_print_entry(
            vxm_phrase_of("%s%s--%s %s", f->flag ? f->flag : "", f->flag ? ", " : "", f->name, f->value ? f->value : "")
                .text,
            f->help);
}

json_t *cli_describe_permute_flags(void)
{
    json_t *list = json_array();
    for (const flag *f = flags; f < flags + VXM_COUNT(flags); f++)
        list = vxm_json_append(list, json_pack("{ss ss? ss ss}", "name", f->name, "flag", f->flag, "form",
                                               f->value ? f->value : "", "help", f->help));
    return list;
}

static vxm_status find_flag(const cli *call, const char *typed, cli_option *option)
{
    const char *names[2 * VXM_COUNT(flags) + 1] = {0};
    int count = 0;
    for (const flag *f = flags; f < flags + VXM_COUNT(flags); f++) {
        *option = (cli_option){f->name, f->value, CLI_PARAMETER, NULL};
        if ((f->flag && strcmp(typed, f->flag) == 0) || (typed[1] == '-' && strcmp(typed + 2, f->name) == 0))
            return VXM_OK;
        names[count++] = f->name;
        if (f->flag && f->flag[1] == '-')
            names[count++] = f->flag + 2;
    }
    for (const cli_option *common = cli_options; common->name; common++) {
        *option = *common;
        if (typed[1] == '-' && strcmp(typed + 2, common->name) == 0 && cli_takes(call->command, common))
            return VXM_OK;
    }
    for (int i = 0; i < VXM_COUNT(refused); i++) {
        if (strcmp(typed, refused[i].flag) == 0)
            return VXM_FAIL(call->runtime, VXM_ERROR_USAGE, "randomise's %s is not implemented: %s", typed,
                            refused[i].advice);
    }
    return VXM_FAIL(call->runtime, VXM_ERROR_USAGE, "%s has no flag %s; 'voxmill help permute' lists them.%s",
                    call->command->name, typed, typed[1] == '-' ? vxm_suggestion(typed + 2, names).text : "");
}

static bool is_flag(const char *argument)
{
    return argument[0] == '-' && argument[1];
}

/* After a flag that takes a number, -1 is a number. */
static bool is_value(const char *argument, const char *form)
{
    return !is_flag(argument) ||
           (isdigit((unsigned char)argument[1]) && !strstr(form, "FILE") && strcmp(form, "ROOT") != 0);
}

typedef struct line {
    char *const *next, *const *end;
} line;

/* `value` is what followed an equals sign; or NULL. */
static vxm_status take_flag(cli *call, line *rest, const char *typed, const char *value, bool may_read_on)
{
    const bool method = strcmp(typed, "-U") == 0;
    cli_option option = {"U", "N", 0, NULL};
    if (strcmp(typed, "-V") == 0) /* notes are shown anyway */
        return VXM_OK;
    if (!method)
        VXM_TRY(find_flag(call, typed, &option));
    if (option.value && !value && may_read_on && rest->next < rest->end && is_value(*rest->next, option.value))
        value = *rest->next++;
    if (option.value && (!value || !*value))
        return VXM_FAIL(call->runtime, VXM_ERROR_USAGE, "%s needs a value, after a blank", typed);
    if (!option.value && value && option.group != CLI_PARAMETER)
        return VXM_FAIL(call->runtime, VXM_ERROR_USAGE, "%s takes no value", typed);
    if (method)
        return strcmp(value, "1") == 0
                   ? VXM_OK
                   : VXM_FAIL(call->runtime, VXM_ERROR_USAGE,
                              "randomise's -U %s is not implemented: the method is always 1, Freedman-Lane", value);
    if (strcmp(option.name, "input") != 0) {
        const char *earlier = vxm_option(call->given, option.name);
        value = value ? value : "yes";
        return earlier && strcmp(earlier, value) == 0 ? VXM_OK : cli_give(call, option.name, value, option.group);
    }
    call->words[call->word_count++] = value;
    while (rest->next < rest->end && !is_flag(*rest->next))
        call->words[call->word_count++] = *rest->next++;
    return VXM_OK;
}

/* Short flags may be joined, as in -xT. The inputs become the words. */
vxm_status cli_parse_permute(cli *call, int count, char *const *arguments)
{
    line rest = {arguments, arguments + count};
    VXM_NEW(&call->owner, call->words, count + 1);
    while (rest.next < rest.end) {
        const char *argument = *rest.next++, *equals = strchr(argument, '=');
        const int length = (int)strcspn(argument, "=");
        if (!is_flag(argument) || length < 2)
            return VXM_FAIL(call->runtime, VXM_ERROR_USAGE,
                            "'%s' belongs to no flag. Images come after -i, and the outputs' name after -o", argument);
        if (argument[1] == '-')
            VXM_TRY(
                take_flag(call, &rest, vxm_phrase_of("%.*s", length, argument).text, equals ? equals + 1 : NULL, true));
        for (int at = 1; at < length && argument[1] != '-'; at++) {
            const bool last = at + 1 == length;
            if (take_flag(call, &rest, (char[]){'-', argument[at], '\0'}, last && equals ? equals + 1 : NULL, last) !=
                VXM_OK)
                return length > 2
                           ? vxm_prefix_error(call->runtime, "%s is read as flags of one letter each, and ", argument)
                           : vxm_check_cancelled(call->runtime);
        }
    }
    if (!vxm_option(call->given, "output"))
        return VXM_FAIL(call->runtime, VXM_ERROR_USAGE, "-o is missing. Write: voxmill %s %s", call->command->name,
                        call->command->usage);
    return VXM_OK;
}
