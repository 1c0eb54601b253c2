/* The table of old tools, and the smallest two. */
#include "base/os.h"
#include "cli/compat/compat.h"
#include "device/opencl/facts.h"

#include <stdio.h>

const cli_command *const cli_old_tools[CLI_MOST_OLD_TOOLS + 1] = {&cli_randomise,   &cli_group_level, &cli_smoothing,
                                                                  &cli_opencl_info, &cli_svr,         &cli_pvr};

static vxm_status give_default(cli *call, const char *name, const char *value, int group)
{
    return vxm_option(call->given, name) ? VXM_OK : cli_give(call, name, value, group);
}

static vxm_status parse_randomise(cli *call, int count, char *const *arguments)
{
    static const char *const types[] = {"NIFTI", "NIFTI_GZ", NULL};
    const char *type = vxm_os_variable("FSLOUTPUTTYPE");
    int packed = 1;
    VXM_TRY(cli_parse_permute(call, count, arguments));
    if (type && !vxm_option(call->given, "extension"))
        VXM_TRY(vxm_parse_choice(call->runtime, "FSLOUTPUTTYPE", type, types, &packed));
    VXM_TRY(give_default(call, "extension", packed ? ".nii.gz" : ".nii", CLI_PARAMETER));
    VXM_TRY(cli_give(call, "randomise", "yes", CLI_PARAMETER));
    VXM_TRY(give_default(call, "summary", "no", CLI_PARAMETER));
    return give_default(call, "force", "yes", CLI_WRITES);
}

const cli_command cli_randomise = {
    "randomise",
    "-i IN -o ROOT",
    "As permute, but it overwrites, follows FSLOUTPUTTYPE, and writes no tables or pictures",
    .groups = CLI_READS | CLI_WRITES | CLI_PLANS | CLI_PARTS,
    cli_permute,
    parse_randomise,
    cli_print_permute_flags};

static void print_fact(const char *label, const char *value, bool starts)
{
    printf("%s%s: %s\n", starts ? "\n" : "", label, value);
}

static vxm_status parse_nothing(cli *call, int count, char *const *arguments)
{
    return count ? VXM_FAIL(call->runtime, VXM_ERROR_USAGE, "%s takes no arguments, but was given '%s'",
                            call->command->name, *arguments)
                 : VXM_OK;
}

static vxm_status print_opencl_info(cli *call)
{
    int platforms;
    puts("Device info");
    VXM_TRY(vxm_opencl_visit_facts(&call->owner, print_fact, &platforms));
    const vxm_phrase *advice = &vxm_engine_devices(&call->context->engine)->advice;
    if (*advice->text || !platforms)
        VXM_WARN(call->runtime, "%s",
                 *advice->text ? advice->text : "there is no OpenCL platform, so voxmill will run on the CPU");
    return VXM_OK;
}

const cli_command cli_opencl_info = {"GetOpenCLInfo", "",
                                     "List the OpenCL platforms and devices, numbered for -platform and -device",
                                     .run = print_opencl_info, parse_nothing};
