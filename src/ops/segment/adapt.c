/* A model's channels, voxel size and lengths, for another image. */
#include "ops/segment/adapt.h"

#include "engine/graph/cast.h"
#include "ops/geometry/rearrange.h"
#include "ops/structure/tensors.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define LIKE_VOXELS 1.1 /* the ratio of sides within which voxels pass as alike */

/* The volume whose channels from `first` on became the image's, through any steps that keep their number. */
static const vxm_node *source_of_channels(vxm_node *image, int64_t *first)
{
    *first = 0;
    for (vxm_node *node = image;;) {
        int64_t corner[VXM_AXES];
        node = vxm_cut_from(node, corner);
        *first += corner[VXM_C];
        const vxm_node *before = node->graph->taken_count ? node->graph->taken[0] : NULL;
        if (!before || before->info.size[VXM_C] != node->info.size[VXM_C])
            return node;
        node = (vxm_node *)before;
    }
}

static const char *name_of_channel(const vxm_node *node, int64_t channel)
{
    const vxm_metadata *metadata = vxm_metadata_of(&node->info);
    return channel < metadata->channel_count && metadata->channels[channel].name ? metadata->channels[channel].name
                                                                                 : "";
}

void vxm_keep_channels(vxm_node *image, vxm_model_channels *channels)
{
    int64_t first;
    const vxm_node *source = source_of_channels(image, &first);
    const char *name = name_of_channel(source, first);
    *channels = (vxm_model_channels){0};
    if (source->info.size[VXM_C] == image->info.size[VXM_C])
        return;
    channels->first = (uint32_t)first;
    channels->count = (uint32_t)image->info.size[VXM_C];
    channels->among = (uint32_t)source->info.size[VXM_C];
    if (channels->count == 1 && strlen(name) < sizeof channels->name)
        memcpy(channels->name, name, strlen(name));
}

/* Where the model's channels start in the image: by name if just one has it, else by number. Negative if unknown. */
static int64_t place_of_channels(const vxm_model_channels *channels, vxm_node *image)
{
    int64_t first, named = 0, place = -1;
    const vxm_node *source = source_of_channels(image, &first);
    for (int64_t channel = 0; *channels->name && channel < image->info.size[VXM_C]; channel++) {
        if (strcmp(name_of_channel(source, first + channel), channels->name) == 0) {
            place = channel;
            named++;
        }
    }
    if (named == 1)
        return place;
    place = channels->first - first;
    return source->info.size[VXM_C] == channels->among && place + channels->count <= image->info.size[VXM_C] ? place
                                                                                                             : -1;
}

static vxm_status select_channels(vxm_graph *graph, int64_t first, int64_t count, vxm_node **node)
{
    vxm_box part = vxm_box_of((*node)->info.size);
    part.first[VXM_C] = first;
    part.end[VXM_C] = first + count;
    return vxm_crop(graph, *node, &part, node);
}

static vxm_phrase channels_text(int64_t first, int64_t count)
{
    return count == 1 ? vxm_phrase_of("channel %" PRId64, first)
                      : vxm_phrase_of("channels %" PRId64 ":%" PRId64, first, first + count);
}

vxm_status vxm_follow_channels(vxm_graph *graph, const vxm_model *model, const char *path, vxm_node **image,
                               vxm_node **mask)
{
    const vxm_model_channels *channels = &model->channels;
    const int64_t present = (*image)->info.size[VXM_C];
    if (model->inputs.channels > 1 && (channels->among ? present < channels->count : present != model->inputs.channels))
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                        "%s was trained on %" PRIu32 " channels together, but %s has %" PRId64
                        ". Give the same channels in their order; --channel picks a range",
                        path, model->inputs.channels, vxm_node_origin(*image), present);
    if (!channels->among || present <= channels->count)
        return VXM_OK;
    const int64_t first = place_of_channels(channels, *image);
    if (first < 0)
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                        "%s was trained on %s of %" PRIu32 ", but %s has %" PRId64 " here. Pick with --channel", path,
                        channels_text(channels->first, channels->count).text, channels->among, vxm_node_origin(*image),
                        present);
    vxm_notify(graph->runtime, VXM_NOTE, "taking %s of %s, as %s was trained",
               channels_text(first, channels->count).text, vxm_node_origin(*image), path);
    if (*mask && (*mask)->info.size[VXM_C] == present)
        VXM_TRY(select_channels(graph, first, channels->count, mask));
    return select_channels(graph, first, channels->count, image);
}

/* Sides of 1 with no unit are what writers put for "unknown". */
static bool states_size(const double side[3], uint32_t unit, uint32_t dimensions)
{
    bool states = false;
    for (uint32_t axis = 0; axis < dimensions; axis++)
        states |= side[axis] > 0 && (unit || side[axis] != 1);
    return states;
}

static bool are_alike(double one, double other)
{
    return fmax(one, other) <= LIKE_VOXELS * fmin(one, other);
}

/* 0 if either unit is unknown. */
static double trained_side(const vxm_model_head *head, int axis, vxm_unit unit)
{
    return head->unit && unit ? vxm_length_in(head->voxel_size[axis], (vxm_unit)head->unit, unit) : 0;
}

/* Whether it took anything from the model. */
static bool complete_voxel_size(const vxm_model_head *head, vxm_info *info)
{
    bool alike = true, took = false;
    if (!states_size(info->voxel_size, info->unit, head->dimensions)) {
        memcpy(info->voxel_size, head->voxel_size, sizeof info->voxel_size);
        info->unit = (vxm_unit)head->unit;
        return true;
    }
    for (uint32_t axis = 0; axis < head->dimensions; axis++)
        alike &= info->voxel_size[axis] == 0 || are_alike(info->voxel_size[axis], head->voxel_size[axis]);
    if (!info->unit && alike)
        info->unit = (vxm_unit)head->unit;
    for (int axis = 0; axis < (int)head->dimensions; axis++) {
        const double side = alike && !head->unit ? head->voxel_size[axis] : trained_side(head, axis, info->unit);
        took |= info->voxel_size[axis] == 0 && side > 0;
        if (info->voxel_size[axis] == 0 || head->voxel_size[axis] == 0)
            info->voxel_size[axis] = side;
    }
    return took;
}

vxm_status vxm_follow_voxel_size(vxm_graph *graph, const vxm_model *model, const char *path, vxm_node **image)
{
    const vxm_model_head *head = &model->head;
    const vxm_info *own = &(*image)->info;
    vxm_info info = *own;
    if (!states_size(head->voxel_size, head->unit, head->dimensions))
        memset(info.voxel_size, 0, sizeof info.voxel_size);
    else if (complete_voxel_size(head, &info))
        vxm_notify(graph->runtime, VXM_NOTE, "%s lacks a voxel size, so that of %s applies", vxm_node_origin(*image),
                   path);
    bool same = info.unit == own->unit;
    for (int axis = 0; axis < 3; axis++)
        same &= info.voxel_size[axis] == own->voxel_size[axis];
    return same ? VXM_OK : vxm_add_copy(graph, *image, &info, image);
}

static bool has_unit(vxm_runtime *runtime, const char *text)
{
    vxm_numbers last = {0};
    if (vxm_parse_numbers(runtime, "a length", strrchr(text, ',') ? strrchr(text, ',') + 1 : text, &last) != VXM_OK)
        vxm_clear_error(runtime);
    return last.unit[0];
}

/* False if it would pass its limit. */
static bool stretch(vxm_runtime *runtime, vxm_args *settings, const char *name, const double factor[3], double most)
{
    vxm_arg *arg = &settings->of[vxm_arg_of(settings, name) - settings->of];
    bool fits = true;
    for (int axis = 0; axis < 3 && !has_unit(runtime, arg->text); axis++) {
        arg->value[axis] *= factor[axis];
        fits &= arg->value[axis] <= most;
    }
    return fits;
}

/* Scales without a unit count a voxel's finest side, and so get that as their unit. */
static vxm_status give_unit(vxm_runtime *runtime, const vxm_model_head *head, vxm_args *settings, vxm_phrase *text)
{
    vxm_arg *arg = &settings->of[vxm_arg_of(settings, "scales") - settings->of];
    const double *side = head->voxel_size;
    const double finest = fmin(fmin(side[VXM_X], side[VXM_Y]), side[head->dimensions - 1]);
    vxm_filter_scale scales[VXM_MOST_FEATURE_SCALES];
    int count;
    if (finest == 0 || has_unit(runtime, arg->text))
        return VXM_OK;
    VXM_TRY(vxm_parse_scales(runtime, "scales", arg->text, NULL, VXM_MOST_FEATURE_SCALES, scales, &count));
    *text = (vxm_phrase){{0}};
    for (int i = 0; i < count; i++)
        vxm_append(text->text, sizeof text->text, "%s%.12g%s", i ? "," : "", scales[i].sigma[VXM_X] * finest,
                   vxm_unit_names[head->unit]);
    arg->text = text->text;
    return VXM_OK;
}

static vxm_status follow_lengths(vxm_runtime *runtime, const vxm_model *model, const char *path, const vxm_node *image,
                                 vxm_args *settings, vxm_phrase *scales)
{
    const vxm_info *info = &image->info;
    const bool by_cells = vxm_arg_choice(settings, "method") == VXM_SLIC;
    double factor[3] = {1, 1, 1};
    int unlike = -1;
    for (int axis = (int)model->head.dimensions - 1; axis >= 0; axis--) {
        const double then = trained_side(&model->head, axis, info->unit);
        factor[axis] = then > 0 && info->voxel_size[axis] > 0 ? then / info->voxel_size[axis] : 1;
        unlike = are_alike(factor[axis], 1) ? unlike : axis;
    }
    if (unlike < 0 || (has_unit(runtime, vxm_arg_of(settings, "scales")->text) &&
                       has_unit(runtime, vxm_arg_of(settings, "sigma")->text) &&
                       (!by_cells || has_unit(runtime, vxm_arg_of(settings, "cell-size")->text))))
        return VXM_OK;
    const vxm_phrase how = vxm_phrase_of("the voxels of %s are %.4g %s along %c, but %s was trained on %.4g",
                                         vxm_node_origin(image), info->voxel_size[unlike], vxm_unit_names[info->unit],
                                         "xyz"[unlike], path, trained_side(&model->head, unlike, info->unit));
    bool fits = stretch(runtime, settings, "sigma", factor, VXM_LARGEST_SIGMA);
    fits &= !by_cells || stretch(runtime, settings, "cell-size", factor, VXM_LARGEST_CELL);
    double *cell = settings->of[vxm_arg_of(settings, "cell-size") - settings->of].value;
    if (!fits || (by_cells && fmax(cell[VXM_X], cell[VXM_Y]) < 1))
        return VXM_FAIL(runtime, VXM_ERROR_INPUT,
                        "%s, which is too far for its supervoxels. Train on an image like it; or if its voxel size is "
                        "wrong, give --voxel-size",
                        how.text);
    for (int axis = 0; axis < 3; axis++)
        cell[axis] = fmax(round(cell[axis]), 1);
    vxm_notify(runtime, VXM_NOTE, "%s; its settings keep their lengths", how.text);
    return give_unit(runtime, &model->head, settings, scales);
}

vxm_status vxm_follow_settings(vxm_runtime *runtime, const vxm_model *model, const char *path, const vxm_node *image,
                               const vxm_args *args, vxm_args *settings, vxm_phrase *scales)
{
    static const vxm_operation stored = {.name = "a model", .example = "train", .params = vxm_model_params};
    VXM_TRY(vxm_parse_args(runtime, &stored, model->settings, &image->info, settings));
    for (int i = 0; vxm_model_params[i].name; i++) {
        const char *name = vxm_model_params[i].name;
        if (!vxm_starts_with(name, "range"))
            settings->of[i].given = false; /* it keeps those of the other method too */
        else if (vxm_arg_of(args, "range")->given || vxm_arg_of(args, "ranges")->given)
            settings->of[i] = *vxm_arg_of(args, name);
    }
    return follow_lengths(runtime, model, path, image, settings, scales);
}
