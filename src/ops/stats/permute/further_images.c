/* The images beside the subjects' data: further modalities, and voxelwise regressors. */
#include "ops/geometry/match.h"
#include "ops/input/open.h"
#include "ops/stats/permute/permute.h"

#include <inttypes.h>
#include <string.h>

const char *const vxm_further_inputs[VXM_FURTHER_INPUTS] = {"modalities", "voxelwise"};

static void take_source(vxm_analysis *a, vxm_node **sources, vxm_node *volume)
{
    sources[a->study.source_count + a->study.further_count++] = volume;
}

static vxm_status open_pattern(vxm_analysis *a, const vxm_args *args, const char *option, const char *pattern,
                               vxm_node **sources)
{
    vxm_file_list files = {&a->owner, a->graph->engine, args->read_options.pairs, .count = a->design.rows};
    for (int row = 0; row < a->design.rows; row++) {
        vxm_node *volume;
        char *path;
        VXM_TRY(vxm_fill_pattern(a->table, option, pattern, row, &path));
        VXM_TRY(vxm_open_row(a, &files, row, path, &volume));
        take_source(a, sources, volume);
        vxm_list_input(a, option, volume);
    }
    return VXM_OK;
}

static vxm_status take_series(vxm_analysis *a, const char *option, vxm_node *volume, vxm_node **sources)
{
    const int64_t frames = vxm_info_frames(&volume->info), rows = a->table ? a->table->all_rows : a->design.rows;
    const bool is_one_of_pattern = a->options.finishing && frames == 1;
    vxm_list_input(a, option, volume);
    if ((frames != rows && !is_one_of_pattern) || (volume->info.size[VXM_C] > 1 && volume->info.size[VXM_T] > 1))
        return VXM_FAIL(a->runtime, VXM_ERROR_INPUT,
                        "%s is %s, but --%s takes a 4D image with a volume for each of the %" PRId64 " rows%s",
                        vxm_node_origin(volume), vxm_size_text(volume->info.size).text, option, rows,
                        a->table ? "; or a pattern, as 'maps/{participant_id}.nii'" : "");
    VXM_TRY(vxm_refuse_wildcard(a, option, volume));
    if ((a->design.row_names || a->paired_by_name) && !is_one_of_pattern)
        VXM_WARN(a->runtime, "the subjects go with the rows of %s by name, but the volumes of %s by their order",
                 a->design.path, vxm_node_origin(volume));
    if (!a->table || is_one_of_pattern) {
        take_source(a, sources, volume);
        return VXM_OK;
    }
    return vxm_take_kept_frames(a, &volume, sources + a->study.source_count, &a->study.further_count);
}

vxm_status vxm_take_further_images(vxm_analysis *a, const vxm_args *args, const vxm_node *placed, vxm_node ***sources)
{
    vxm_study *study = &a->study;
    vxm_node **all;
    const int64_t room = study->source_count + vxm_most_further_sources(a, args) + 1;
    VXM_NEW(&a->owner, all, room); /* NOLINT(bugprone-sizeof-expression) */
    for (int i = 0; i < study->source_count; i++)
        all[i] = (*sources)[i];
    study->sources = *sources = all;
    for (int input = 0, next = study->source_count; input < VXM_FURTHER_INPUTS; input++) {
        const char *option = vxm_further_inputs[input];
        const vxm_arg *arg = vxm_arg_of(args, option);
        int64_t frames = 0;
        for (int i = 0; i < arg->count; i++)
            VXM_TRY(arg->nodes[i] ? take_series(a, option, arg->nodes[i], all)
                                  : open_pattern(a, args, option, arg->paths[i], all));
        for (; next < study->source_count + study->further_count; next++) {
            VXM_TRY(vxm_match_within(a->graph, placed, &all[next]));
            frames += vxm_info_frames(&all[next]->info);
        }
        a->further_images[input] = (int)(frames / study->subjects);
    }
    return VXM_OK;
}

int64_t vxm_most_further_sources(const vxm_analysis *a, const vxm_args *args)
{
    int64_t count = 0;
    for (int input = 0; input < VXM_FURTHER_INPUTS; input++) {
        const vxm_arg *arg = vxm_arg_of(args, vxm_further_inputs[input]);
        for (int i = 0; i < arg->count; i++)
            count += arg->nodes[i] && vxm_info_frames(&arg->nodes[i]->info) == 1 ? 1 : a->design.rows;
    }
    return count;
}
