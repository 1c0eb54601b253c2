/* Reading kernels and PSFs, and giving each channel its own. */
#include "ops/convolve/pattern.h"

#include "engine/graph/evaluate.h"
#include "ops/geometry/rearrange.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

vxm_status vxm_new_pattern(vxm_graph *graph, vxm_owner *owner, const char *what, const int64_t size[3],
                           vxm_pattern *pattern)
{
    *pattern = (vxm_pattern){{size[0], size[1], size[2]}, {size[0] / 2, size[1] / 2, size[2] / 2}, NULL};
    VXM_TRY(vxm_check_room(graph, what, (double)size[0] * (double)size[1] * (double)size[2] * sizeof(float)));
    VXM_NEW(owner, pattern->values, vxm_pattern_voxels(pattern));
    return VXM_OK;
}

vxm_status vxm_read_pattern(vxm_graph *graph, vxm_owner *owner, const char *what, vxm_node *volume, int64_t channel,
                            vxm_pattern *pattern)
{
    vxm_box part = vxm_box_of(volume->info.size);
    vxm_node *one = volume;
    if (volume->info.size[VXM_T] > 1)
        return VXM_FAIL(
            graph->runtime, VXM_ERROR_INPUT,
            "%s (from %s) is %s, but must have one time point. If those are its planes, save it again with: "
            "voxmill convert IN OUT --axes z,y,x",
            what, vxm_node_origin(volume), vxm_size_text(volume->info.size).text);
    part.first[VXM_C] = channel;
    part.end[VXM_C] = channel + 1;
    if (volume->info.size[VXM_C] > 1)
        VXM_TRY(vxm_crop(graph, volume, &part, &one));
    VXM_TRY(vxm_new_pattern(graph, owner, what, volume->info.size, pattern));
    VXM_TRY(vxm_job_read(one, NULL, pattern->values, VXM_FLOAT32));
    for (int64_t i = 0; i < vxm_pattern_voxels(pattern); i++) {
        if (!isfinite(pattern->values[i]))
            return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                            "%s (from %s) holds %g at x %" PRId64 ", y %" PRId64 ", z %" PRId64
                            ". Replace such values, as in: voxmill calc IN OUT --expr 'where(abs(a) < 1e30, a, 0)'",
                            what, vxm_node_origin(volume), fabsf(pattern->values[i]), i % pattern->size[0],
                            i / pattern->size[0] % pattern->size[1], i / pattern->size[0] / pattern->size[1]);
    }
    return VXM_OK;
}

vxm_status vxm_copy_pattern(vxm_graph *graph, const char *what, const vxm_pattern *from, vxm_pattern *copy)
{
    vxm_pattern room;
    VXM_TRY(vxm_new_pattern(graph, &graph->owner, what, from->size, &room));
    *copy = *from;
    copy->values = memcpy(room.values, from->values, (size_t)vxm_pattern_voxels(from) * sizeof *from->values);
    return VXM_OK;
}

void vxm_normalise_pattern(const vxm_pattern *pattern)
{
    double sum = 0;
    for (int64_t i = 0; i < vxm_pattern_voxels(pattern); i++)
        sum += pattern->values[i];
    for (int64_t i = 0; i < vxm_pattern_voxels(pattern); i++)
        pattern->values[i] = (float)(pattern->values[i] / sum);
}

void vxm_flip_pattern(vxm_pattern *pattern)
{
    for (float *a = pattern->values, *b = a + vxm_pattern_voxels(pattern) - 1; a < b; a++, b--) {
        const float held = *a;
        *a = *b;
        *b = held;
    }
    for (int axis = 0; axis < 3; axis++)
        pattern->centre[axis] = pattern->size[axis] - 1 - pattern->centre[axis];
}

vxm_status vxm_check_patterns(const vxm_node *image, const char *what, int64_t count, bool may_repeat)
{
    const int64_t channels = image->info.size[VXM_C];
    if (count > 1 && count != channels && !(may_repeat && channels == 1))
        return VXM_FAIL(image->graph->runtime, VXM_ERROR_INPUT,
                        "there are %" PRId64 " %s, but %s has %" PRId64
                        " channel%s. Give one for each channel, or one for all",
                        count, what, vxm_node_origin(image), channels, channels > 1 ? "s" : "");
    if (count > VXM_MOST_PATTERNS)
        return VXM_FAIL(image->graph->runtime, VXM_ERROR_INPUT,
                        "there are %" PRId64
                        " %s, more than the limit of %d. Take a range of channels at a time with --channel",
                        count, what, VXM_MOST_PATTERNS);
    return VXM_OK;
}

vxm_status vxm_each_channel(vxm_graph *graph, vxm_node *image, int count, vxm_channel_builder build, void *state,
                            vxm_node **result)
{
    vxm_node *results[VXM_MOST_PATTERNS];
    if (count <= 1 || count > VXM_MOST_PATTERNS)
        return build(state, 0, image, result);
    for (int channel = 0; channel < count; channel++) {
        vxm_box part = vxm_box_of(image->info.size);
        vxm_node *one = image;
        part.first[VXM_C] = channel;
        part.end[VXM_C] = channel + 1;
        if (image->info.size[VXM_C] > 1)
            VXM_TRY(vxm_crop(graph, image, &part, &one));
        VXM_TRY(build(state, channel, one, &results[channel]));
    }
    for (; count > 1; count = (int)vxm_divide_up(count, VXM_MAX_INPUTS)) {
        for (int first = 0; first < count; first += VXM_MAX_INPUTS)
            VXM_TRY(vxm_stack_volumes(graph, results + first, VXM_MIN(count - first, VXM_MAX_INPUTS), VXM_C,
                                      &results[first / VXM_MAX_INPUTS]));
    }
    *result = results[0];
    return VXM_OK;
}
