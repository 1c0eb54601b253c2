/* BROCCOLI's command lines: the input first, and then flags with one dash. */
#include "cli/compat/compat.h"
#include "device/opencl/facts.h"
#include "ops/stats/permute/permute.h"

#include <stdio.h>
#include <string.h>

/* The names keep their dash, which sets them apart from voxmill's options. */
static const cli_option shared[] = {
    {"-platform", "N", 0, "An OpenCL platform, as GetOpenCLInfo numbers them; by default voxmill picks the device"},
    {"-device", "N", 0, "A device of that platform"},
    {"-quiet", NULL, 0, "Print only warnings and errors"},
    {"-verbose", NULL, 0, "Print notes, which is the default"},
    {"-debug", NULL, 0, "Print the report of the run as well"},
    {0}};

void cli_print_broccoli_flags(const cli_option *flags)
{
    puts("\nFlags:");
    for (int i = 0; i < 2; i++) {
        for (const cli_option *flag = i ? shared : flags; flag->name; flag++)
            cli_print_entry(vxm_phrase_of("%s %s", flag->name, flag->value ? flag->value : "").text, flag->help);
    }
}

const char *cli_flag_or(const cli *call, const char *name, const char *default_value)
{
    return vxm_option(call->given, name) ? vxm_option(call->given, name) : default_value;
}

static vxm_status take_flag(cli *call, const cli_option *flags, int count, char *const *arguments, int *at)
{
    const char *names[CLI_MOST_OPTIONS] = {0};
    const char *typed = arguments[*at];
    for (int i = 0, known = 0; i < 2; i++) {
        for (const cli_option *flag = i ? shared : flags; flag->name; flag++) {
            names[known++] = flag->name;
            if (strcmp(typed, flag->name) != 0)
                continue;
            if (flag->value && (*at + 1 == count || !*arguments[*at + 1]))
                return VXM_FAIL(call->runtime, VXM_ERROR_USAGE, "%s needs a value", typed);
            return cli_give(call, flag->name, flag->value ? arguments[++*at] : "yes", 0);
        }
    }
    return VXM_FAIL(call->runtime, VXM_ERROR_USAGE, "%s has no flag '%s'; 'voxmill help %s' lists them.%s",
                    call->command->name, typed, call->command->name, vxm_suggestion(typed, names).text);
}

static vxm_status name_device(cli *call)
{
    int64_t platform, device;
    VXM_TRY(vxm_parse_integer(call->runtime, "-platform", cli_flag_or(call, "-platform", "0"), 0, 999, &platform));
    VXM_TRY(vxm_parse_integer(call->runtime, "-device", cli_flag_or(call, "-device", "0"), 0, 999, &device));
    const void *id = vxm_opencl_device_at((int)platform, (int)device);
    const vxm_device_list *list = vxm_engine_devices(&call->context->engine);
    for (int i = 0; i < list->count && id; i++) {
        char *number;
        if (list->devices[i].id != id)
            continue;
        VXM_TRY(vxm_own_text(&call->owner, &number, "%d", i));
        return cli_give(call, "device", number, CLI_SETTING);
    }
    return VXM_FAIL(call->runtime, VXM_ERROR_DEVICE,
                    "there is no OpenCL device %d on platform %d; GetOpenCLInfo lists them. Without -platform and "
                    "-device, voxmill picks the best GPU, or the CPU",
                    (int)device, (int)platform);
}

vxm_status cli_parse_broccoli(cli *call, const cli_option *flags, int count, char *const *arguments)
{
    if (count == 0 || arguments[0][0] == '-')
        return VXM_FAIL(call->runtime, VXM_ERROR_USAGE, "the image comes first. Write: %s %s", call->command->name,
                        call->command->usage);
    VXM_NEW(&call->owner, call->words, 1);
    call->words[call->word_count++] = arguments[0];
    for (int at = 1; at < count; at++)
        VXM_TRY(strncmp(arguments[at], "--", 2) == 0 ? cli_take_option(call, count, arguments, &at)
                                                     : take_flag(call, flags, count, arguments, &at));
    if (vxm_option(call->given, "-quiet") && !vxm_option(call->given, "quiet"))
        VXM_TRY(cli_give(call, "quiet", "yes", CLI_ANY));
    return vxm_option(call->given, "-platform") || vxm_option(call->given, "-device") ? name_device(call) : VXM_OK;
}

vxm_status cli_split_image_name(cli *call, const char *path, char **stem, char **ending)
{
    const char *dot = vxm_first_dot(path);
    const bool nifti = vxm_ends_with(dot, ".nii") || vxm_ends_with(dot, ".nii.gz");
    const bool pair = vxm_ends_with(dot, ".hdr") || vxm_ends_with(dot, ".img");
    VXM_TRY(vxm_own_text(&call->owner, stem, "%.*s", (int)(dot - path), path));
    return vxm_own_text(&call->owner, ending, "%.*s%s", (int)strlen(dot) - (pair ? 4 : 0), dot, nifti ? "" : ".nii");
}

void cli_finish_broccoli(cli *call)
{
    const char *json;
    if (vxm_option(call->given, "-debug") && vxm_report(call->context, &json) == VXM_OK)
        puts(json);
}
