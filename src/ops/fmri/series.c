/* Timing and masks of series. */
#include "ops/fmri/series.h"

#include "engine/graph/evaluate.h"
#include "kernels/stacked.h"
#include "ops/geometry/match.h"
#include "ops/geometry/project.h"
#include "ops/voxel/calc.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define CURE "Repair it, or give --tr"
#define BRIGHT_SHARE 0.1
enum { SAMPLES = 20011 };

vxm_status vxm_check_series(vxm_runtime *runtime, const vxm_node *series, int least_times)
{
    const int64_t *size = series->info.size;
    if (size[VXM_T] < least_times || size[VXM_C] > 1)
        return VXM_FAIL(runtime, VXM_ERROR_INPUT,
                        "%s is %s, but must have one channel and at least %d time points. If those were read as planes "
                        "or channels, state its axes, as in --axes t,z,y,x",
                        vxm_node_origin(series), vxm_size_text(size).text, least_times);
    return VXM_OK;
}

vxm_status vxm_sidecar_of(vxm_graph *graph, const vxm_node *series, vxm_sidecar *sidecar)
{
    return vxm_find_sidecar(&graph->owner, series->graph->path, CURE, sidecar);
}

vxm_status vxm_stated_tr(const vxm_node *series, const vxm_sidecar *sidecar, double *tr)
{
    vxm_runtime *runtime = series->graph->runtime;
    const double header = series->info.time_step;
    VXM_TRY(vxm_sidecar_number(runtime, sidecar, "RepetitionTime", "s", (double[]){0.01, 100}, CURE, tr));
    if (*tr > 0 && header > 0 && fabs(header / *tr - 1) > 0.01)
        VXM_WARN(runtime, "the header of %s has %g s between volumes, and %s has %g s. The latter is taken",
                 vxm_node_origin(series), header, sidecar->path, *tr);
    *tr = *tr > 0 ? *tr : header;
    return VXM_OK;
}

vxm_status vxm_choose_tr(const vxm_args *args, const vxm_node *series, const vxm_sidecar *sidecar, double *tr)
{
    *tr = vxm_arg_or(args, "tr", 0);
    VXM_TRY(*tr > 0 ? VXM_OK : vxm_stated_tr(series, sidecar, tr));
    if (*tr >= 0.01 && *tr <= 100)
        return VXM_OK;
    return VXM_FAIL(series->graph->runtime, VXM_ERROR_INPUT, "%s states %s between its volumes. Give it, as in --tr 2",
                    vxm_node_origin(series), *tr > 0 ? vxm_phrase_of("an unlikely %g s", *tr).text : "no time");
}

vxm_info vxm_info_of_maps(const vxm_node *series, int64_t count)
{
    vxm_info info = vxm_info_as(series, VXM_FLOAT32, VXM_INTENSITIES);
    info.size[VXM_T] = count;
    info.time_step = 0;
    info.metadata = NULL;
    return info;
}

double vxm_side_in_mm(const vxm_info *info, int axis)
{
    return info->unit ? vxm_length_in(info->voxel_size[axis], info->unit, VXM_MILLIMETRE) : info->voxel_size[axis];
}

vxm_status vxm_add_series_mask(vxm_graph *graph, vxm_node *series, vxm_node *given, vxm_series_mask *mask)
{
    vxm_info info = vxm_info_of_maps(series, 1);
    const int64_t voxels = vxm_info_voxels(&info);
    *mask = (vxm_series_mask){given, .support.size = {info.size[0], info.size[1], info.size[2]}};
    if (voxels > INT32_MAX)
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT, "a volume of %s has more than the limit of %d voxels",
                        vxm_node_origin(series), INT32_MAX);
    if (given) {
        vxm_info both = info;
        VXM_TRY(vxm_narrow(graph, given, &mask->given));
        VXM_TRY(vxm_match_grid(graph, series, false, &mask->given));
        VXM_TRY(vxm_match_size(series, mask->given, "the mask", &both));
        if (vxm_info_frames(&both) > 1)
            return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT, "the mask %s is %s, but must be one volume",
                            vxm_node_origin(given), vxm_size_text(given->info.size).text);
    }
    VXM_TRY(vxm_check_room(graph, "the mask", 12.0 * (double)voxels));
    VXM_NEW(&graph->owner, mask->values, voxels);
    VXM_TRY(vxm_project(graph, series, PROJECT_TIME, PROJECT_MEAN, &mask->mean));
    return vxm_add_array(graph, &info, mask->values, &mask->node);
}

static int ascending(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

/* Data with many negative means are no intensities, and all of them count. */
static vxm_status find_threshold(vxm_owner *owner, const float *means, int64_t voxels, double *threshold)
{
    const int64_t wanted = VXM_MIN(voxels, SAMPLES);
    int64_t count = 0;
    float *sample;
    VXM_NEW(owner, sample, wanted);
    for (int64_t i = 0; i < wanted; i++) {
        sample[count] = means[i * voxels / wanted];
        count += isfinite(sample[count]) && sample[count] != 0;
    }
    qsort(sample, (size_t)count, sizeof *sample, ascending);
    const double bright = count ? BRIGHT_SHARE * sample[count * 98 / 100] : 0;
    *threshold = bright > 0 && sample[count * 2 / 100] > -bright ? bright : -INFINITY;
    return VXM_OK;
}

static vxm_status find_mask(vxm_graph *graph, vxm_owner *owner, vxm_series_mask *mask)
{
    const int64_t voxels = vxm_info_voxels(&mask->node->info);
    float *means;
    uint32_t *listed;
    double threshold = -INFINITY;
    VXM_NEW(owner, means, voxels);
    VXM_TRY(vxm_job_read(mask->mean, NULL, means, VXM_FLOAT32));
    VXM_TRY(mask->given ? vxm_job_read(mask->given, NULL, mask->values, VXM_FLOAT32)
                        : find_threshold(owner, means, voxels, &threshold));
    mask->support.count = 0;
    for (int64_t i = 0; i < voxels; i++) {
        const bool inside = (!mask->given || fabsf(mask->values[i]) > 0) && isfinite(means[i]) && means[i] > threshold;
        mask->values[i] = inside;
        mask->support.count += inside;
    }
    if (!mask->support.count)
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT, "%s has no finite voxel%s", vxm_node_origin(mask->mean),
                        mask->given ? " within the mask" : "");
    VXM_NEW(&graph->owner, listed, mask->support.count);
    mask->support.voxels = listed;
    for (int64_t i = 0; i < voxels; i++) {
        if (mask->values[i] > 0)
            *listed++ = (uint32_t)i;
    }
    return VXM_OK;
}

vxm_status vxm_find_series_mask(vxm_graph *graph, vxm_series_mask *mask)
{
    vxm_owner owner = {.runtime = graph->runtime};
    const vxm_status status = find_mask(graph, &owner, mask);
    vxm_empty(&owner);
    return status;
}

vxm_status vxm_gather_series(vxm_graph *graph, vxm_node *series, const vxm_support *support, vxm_node **gathered)
{
    VXM_TRY(vxm_calc_of(graph, series, NULL, vxm_phrase_of("float32(a)"), &series));
    return vxm_gather_stacked(graph, series, &(vxm_stacked_choice){1, 0, 1, 1, support->count, support->voxels},
                              gathered);
}

static vxm_status read_maps(vxm_reader *reader, const vxm_box *box, void *to)
{
    const vxm_masked_maps *maps = reader->state;
    const vxm_support *support = maps->support;
    const int64_t width = vxm_side(box, VXM_X), height = vxm_side(box, VXM_Y), rows = height * vxm_side(box, VXM_Z);
    memset(to, 0, (size_t)(rows * width) * sizeof(float));
    for (int64_t row = 0; row < rows && maps->values; row++) {
        const int64_t y = box->first[VXM_Y] + row % height, z = box->first[VXM_Z] + row / height;
        const int64_t first = box->first[VXM_X] + support->size[0] * (y + support->size[1] * z);
        for (int64_t place = vxm_support_place(support, first);
             place < support->count && support->voxels[place] < first + width; place++)
            ((float *)to)[row * width + support->voxels[place] - first] =
                maps->values[box->first[VXM_T] * maps->time + place * maps->place];
    }
    return VXM_OK;
}

vxm_status vxm_add_masked_maps(vxm_graph *graph, const vxm_info *info, vxm_masked_maps maps, vxm_node **node)
{
    vxm_masked_maps *own;
    vxm_reader *reader;
    VXM_NEW(&graph->owner, own, 1);
    VXM_NEW(&graph->owner, reader, 1);
    *own = maps;
    *reader = (vxm_reader){*info, "the maps", "maps", .access.chunk = {1, 1, 1}, .read = read_maps, .state = own};
    const vxm_store store = vxm_store_of_reader(reader);
    return vxm_add_source(graph, info, &store, node);
}
