/* The flags that all of BROCCOLI's tools have. */
#include "cli/compat/compat.h"
#include "device/opencl/facts.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

const vxm_param cli_broccoli_flags[] = {
    {"-platform", VXM_TEXT, "An OpenCL platform, as GetOpenCLInfo numbers them; by default voxmill picks the device",
     .metavar = "N"},
    {"-device", VXM_TEXT, "A device of that platform", .metavar = "N"},
    {"-quiet", VXM_SWITCH, .help = "Print only warnings and errors"},
    {"-verbose", VXM_SWITCH, .help = "Print notes, which is the default"},
    {"-debug", VXM_SWITCH, .help = "Print the report of the run as well"},
    {0}};

static vxm_status name_device(cli_old_call *old)
{
    int64_t platform, device;
    VXM_TRY(vxm_parse_integer(old->runtime, "-platform", cli_flag_or(old, "-platform", "0"), 0, 999, &platform));
    VXM_TRY(vxm_parse_integer(old->runtime, "-device", cli_flag_or(old, "-device", "0"), 0, 999, &device));
    const void *id = vxm_opencl_device_at((int)platform, (int)device);
    const vxm_device_list *list = vxm_engine_devices(&old->context->engine);
    for (int i = 0; i < list->count && id; i++) {
        char *number;
        if (list->devices[i].id != id)
            continue;
        VXM_TRY(vxm_own_text(&old->owner, &number, "%d", i));
        return cli_set(old, "setting", "device", number);
    }
    return VXM_FAIL(old->runtime, VXM_ERROR_DEVICE,
                    "there is no OpenCL device %d on platform %d; GetOpenCLInfo lists them. Without -platform and "
                    "-device, voxmill picks the best GPU, or the CPU",
                    (int)device, (int)platform);
}

vxm_status cli_translate_broccoli(cli_old_call *old)
{
    if (vxm_option(old->given, "-quiet") && !cli_value(old->call, "quiet"))
        VXM_TRY(cli_set(old, "command", "quiet", "yes"));
    return vxm_option(old->given, "-platform") || vxm_option(old->given, "-device") ? name_device(old) : VXM_OK;
}

void cli_finish_broccoli(cli_old_call *old)
{
    const char *json;
    if (vxm_option(old->given, "-debug") && vxm_report(old->context, &json) == VXM_OK)
        puts(json);
}

vxm_status cli_name_file(cli_old_call *old, const char *input, const char *suffix, const char **path)
{
    const char *output = vxm_option(old->given, "-output");
    char *stem, *ending, *other;
    VXM_TRY(cli_split_image_name(old, output ? output : input, &stem, &ending));
    if (output && !*vxm_first_dot(output))
        VXM_TRY(cli_split_image_name(old, input, &other, &ending));
    *path = cli_format(old->call, "%s%s%s", stem, suffix, strchr(suffix, '.') ? "" : ending);
    return VXM_OK;
}

vxm_status cli_save(cli_old_call *old, const char *input, const char *suffix, vxm_volume *volume)
{
    const char *path;
    VXM_TRY(cli_name_file(old, input, suffix, &path));
    return vxm_write(volume, path, CLI_TEXTS("force", "yes", "type", "float32"));
}

vxm_status cli_save_result(cli_old_call *old, const char *suffix, vxm_volume *volume)
{
    VXM_TRY(cli_save(old, *old->inputs.of, vxm_option(old->given, "-output") ? "" : suffix, volume));
    cli_finish_broccoli(old);
    return VXM_OK;
}

vxm_status cli_save_text(cli_old_call *old, const char *input, const char *suffix, const vxm_text *text)
{
    const char *path;
    VXM_TRY(cli_name_file(old, input, suffix, &path));
    return cli_write_text(old, path, text, true);
}

vxm_status cli_number_flag(cli_old_call *old, const char *name, double least, double most, bool whole, double *value)
{
    const char *text = vxm_option(old->given, name);
    vxm_numbers numbers;
    if (!text)
        return VXM_OK;
    VXM_TRY(vxm_parse_numbers(old->runtime, name, text, &numbers));
    *value = numbers.value[0];
    if (numbers.count != 1 || numbers.unit[0] || *value < least || *value > most || (whole && *value != floor(*value)))
        return VXM_FAIL(old->runtime, VXM_ERROR_USAGE, "%s is '%s', but must be one %snumber from %g to %g", name, text,
                        whole ? "whole " : "", least, most);
    return VXM_OK;
}
