/* The options of reconstruct. */
#include "base/os.h"
#include "ops/reconstruct/reconstruct.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

const vxm_param vxm_reconstruction_params[] = {
    {"thickness", VXM_TEXT,
     .help = "Of the slices in mm, for all inputs or for each: 3 or 3,3,4; 2x is twice the spacing. By default the "
             "BIDS sidecar's SliceThickness, or else the spacing",
     .unit = "mm", .list = true},
    {"resolution", VXM_NUMBER, "The result's voxel in mm; 0 for the template's finest spacing", "0.75", .most = 1000,
     .unit = "mm"},
    {"packages", VXM_TEXT,
     .help = "How many passes each stack was taken in, for all inputs or for each; by default found from the motion",
     .list = true},
    {"method", VXM_CHOICE, "Move whole slices, or patches too, for a subject that bends", "svr",
     .choices = (const char *const[]){"svr", "pvr", NULL}},
    {"patch-size", VXM_TEXT, "In pixels, as X,Y; of superpixels, their spacing, which is 16 by default",
     .default_value = "32,32", .unit = "pixels", .role = VXM_PIXEL_PAIR, .list = true},
    {"patch-stride", VXM_TEXT, .help = "From one patch to the next, as X,Y; by default half their size",
     .unit = "pixels", .role = VXM_PIXEL_PAIR, .list = true},
    {"superpixels", VXM_SWITCH, .help = "Patches that follow the boundaries in each slice, instead of squares"},
    {"superpixel-growth", VXM_NUMBER, "By how many percent of its length each is dilated", "50", .most = 200,
     .unit = "percent"},
    {"template", VXM_INTEGER, "The stack that gives the result its pose, from 1; by default the one that moved least",
     .least = 1, .most = VXM_MOST_STACKS},
    {"dilate", VXM_NUMBER, "Keep this many mm beyond the mask", "2", .most = 50, .unit = "mm"},
    {"overlap", VXM_INTEGER, "Without masks, keep what this many stacks cover, or all if there are fewer", "2",
     .least = 2, .most = VXM_MOST_STACKS},
    {"motion", VXM_CHOICE, "What may move", "slices",
     .choices = (const char *const[]){"none", "stacks", "slices", NULL}},
    {"iterations", VXM_INTEGER, "Outer iterations of registration at each level of detail", "4", .least = 1,
     .most = 100},
    {"steps", VXM_INTEGER, "Steps of super-resolution in each outer iteration", "6", .least = 1, .most = 1000},
    {"last-steps", VXM_INTEGER, "And after the last outer iteration", "24", .least = 1, .most = 1000},
    {"smoothing", VXM_NUMBER, "Times the usual strength, which follows the noise", "1", .most = 1000},
    {"round-smoothing", VXM_NUMBER, "The same for the volumes that slices are registered to", "1", .most = 1000},
    {"edge", VXM_NUMBER, "Times the usual slope above which smoothing spares an edge", "1", .least = 1e-3,
     .most = 1000},
    {"match-intensity", VXM_CHOICE, "Give each stack and slice a gain", "yes", .choices = vxm_no_yes},
    {"bias", VXM_NUMBER, "The sigma in mm of the shading that each stack is freed of; 0 for none", "12", .most = 1000,
     .unit = "mm"},
    {"exclude", VXM_TEXT, .help = "Slices to leave out, counted from 0 through all stacks: 3,4,57", .list = true},
    {0}};

/* Moves past a number and the comma after it. False unless there is one. */
static bool take_number(const char **text, bool times, double *value)
{
    const char *end;
    *value = vxm_os_parse_number(*text, &end);
    if (end == *text || *value < 0)
        return false;
    if (times && *end == 'x')
        *value = -*value, end++;
    end += times && strncmp(end, "mm", 2) == 0 && *value > 0 ? 2 : 0;
    end += strspn(end, " ");
    *text = end + (*end == ',' && end[1]);
    return !*end || *text > end;
}

vxm_status vxm_read_list(const vxm_reconstruction *r, const char *name, bool times, double least, double most,
                         double *values)
{
    const char *text = vxm_arg_of(r->args, name)->text, *rest = text;
    int count = 0;
    if (!text)
        return VXM_OK;
    do {
        double value;
        if (!take_number(&rest, times, &value) || !(fabs(value) >= least && fabs(value) <= most) ||
            (!times && value != floor(value)))
            return VXM_FAIL(r->runtime, VXM_ERROR_USAGE,
                            "--%s is '%s', but must be %snumbers from %g to %g, with commas between", name, text,
                            times ? "" : "whole ", least, most);
        values[VXM_MIN(count, r->count - 1)] = value;
        count++;
    } while (*rest);
    if (count != 1 && count != r->count)
        return VXM_FAIL(r->runtime, VXM_ERROR_USAGE,
                        "--%s has %d values, but there %s %d input%s. Give one for all, or one for each%s", name, count,
                        r->count == 1 ? "is" : "are", r->count, r->count == 1 ? "" : "s",
                        times ? "; decimals take a point" : "");
    for (int i = count; i < r->count; i++)
        values[i] = values[0];
    return VXM_OK;
}

vxm_status vxm_exclude_slices(vxm_reconstruction *r)
{
    const char *text = vxm_arg_of(r->args, "exclude")->text, *rest = text;
    while (rest && *rest) {
        double value;
        if (!take_number(&rest, false, &value) || value != floor(value) || value >= r->scene.slice_count)
            return VXM_FAIL(r->runtime, VXM_ERROR_USAGE,
                            "--exclude is '%s', but must be slices from 0 to %d, with commas between", text,
                            r->scene.slice_count - 1);
        r->scene.slices[(int)value].excluded = true;
    }
    return VXM_OK;
}

static vxm_status read_pair(vxm_runtime *runtime, const char *name, const char *text, double least, double most,
                            int pair[2])
{
    vxm_numbers numbers;
    VXM_TRY(vxm_parse_numbers(runtime, name, text, &numbers));
    for (int axis = 0; axis < 2; axis++) {
        const int at = VXM_MIN(axis, numbers.count - 1);
        const double value = numbers.value[at];
        if (numbers.count > 2 || numbers.unit[at] || value != floor(value) || value < least || value > most)
            return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                            "--%s is '%s', but must be one or two whole numbers of pixels, from %g to %g", name, text,
                            least, most);
        pair[axis] = (int)value;
    }
    return VXM_OK;
}

static vxm_status read_patches(vxm_reconstruction *r)
{
    vxm_scene *scene = &r->scene;
    const vxm_arg *method = vxm_arg_of(r->args, "method"), *size = vxm_arg_of(r->args, "patch-size");
    const vxm_arg *stride = vxm_arg_of(r->args, "patch-stride"), *growth = vxm_arg_of(r->args, "superpixel-growth");
    const bool cells = vxm_arg_choice(r->args, "superpixels"), asked = cells || size->given || stride->given;
    if (asked && method->given && method->value[0] == 0)
        return VXM_FAIL(r->runtime, VXM_ERROR_USAGE,
                        "patches and superpixels are for --method pvr, but svr was chosen");
    if (cells ? stride->given : growth->given)
        return VXM_FAIL(r->runtime, VXM_ERROR_USAGE, "%s",
                        cells ? "superpixels have no stride; --patch-size gives their spacing"
                              : "--superpixel-growth needs --superpixels");
    scene->by_patches = asked || method->value[0] == 1;
    scene->cell_growth = growth->value[0] / 100;
    VXM_TRY(read_pair(r->runtime, "patch-size", cells && !size->given ? "16" : size->text, 4, 1000, scene->patch_size));
    for (int axis = 0; axis < 2; axis++)
        scene->patch_stride[axis] = scene->patch_size[axis] / (cells ? 1 : 2);
    if (stride->given)
        VXM_TRY(read_pair(r->runtime, "patch-stride", stride->text, 1, 1000, scene->patch_stride));
    if (scene->patch_stride[0] > scene->patch_size[0] || scene->patch_stride[1] > scene->patch_size[1])
        return VXM_FAIL(r->runtime, VXM_ERROR_USAGE,
                        "a patch stride of %d,%d would skip pixels between patches of %d,%d", scene->patch_stride[0],
                        scene->patch_stride[1], scene->patch_size[0], scene->patch_size[1]);
    return VXM_OK;
}

vxm_status vxm_read_reconstruction_options(vxm_reconstruction *r)
{
    const vxm_args *args = r->args;
    r->superpixels = vxm_arg_choice(args, "superpixels");
    r->scene = (vxm_scene){r->graph,
                           &r->owner,
                           .least_stacks = (int)vxm_arg_or(args, "overlap", 0),
                           .template_stack = (int)vxm_arg_or(args, "template", 0) - 1,
                           .resolution = vxm_arg_or(args, "resolution", 0),
                           .dilation = vxm_arg_or(args, "dilate", 0),
                           .motion = (vxm_motion)vxm_arg_choice(args, "motion"),
                           .iterations = (int)vxm_arg_or(args, "iterations", 0),
                           .steps = (int)vxm_arg_or(args, "steps", 0),
                           .last_steps = (int)vxm_arg_or(args, "last-steps", 0),
                           .smoothing = vxm_arg_or(args, "round-smoothing", 0),
                           .last_smoothing = vxm_arg_or(args, "smoothing", 0),
                           .edge = vxm_arg_or(args, "edge", 0),
                           .matches_intensity = vxm_arg_choice(args, "match-intensity"),
                           .bias_sigma = vxm_arg_or(args, "bias", 0)};
    if (r->scene.bias_sigma > 0 && r->scene.bias_sigma < 1e-3)
        return VXM_FAIL(r->runtime, VXM_ERROR_USAGE, "--bias must be 0, or at least 0.001 mm");
    return read_patches(r);
}
