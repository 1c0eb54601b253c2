/* The public calls that look at a volume: what it is, its statistics, and how it differs from another. */
#include "ops/inspect/inspect.h"
#include "base/metadata.h"
#include "io/text/csv_write.h"

#include "api/context.h"
#include "base/world.h"
#include "ops/geometry/match.h"

#include <string.h>

const vxm_info *vxm_describe(const vxm_volume *volume)
{
    return &volume->info;
}

double vxm_time_offset(const vxm_volume *volume)
{
    return vxm_metadata_of(&volume->info)->time_offset;
}

vxm_value_type vxm_type_of_value(const vxm_volume *volume)
{
    return volume->type;
}

int vxm_is_table(const vxm_volume *volume)
{
    return volume->type == VXM_TABLE;
}

const char *const *vxm_column_names(const vxm_volume *table)
{
    return table->columns ? table->columns->names : NULL;
}

const char *const *vxm_column_words(const vxm_volume *table, int column)
{
    const vxm_user_cells *user = table->columns ? table->columns->user_cells : NULL;
    return user && column >= 0 && column < VXM_MAX_COLUMNS && user->is_text[column] ? user->words.of : NULL;
}

static json_t *json_size(double value)
{
    return value > 0 ? vxm_json_number(value) : json_null();
}

static json_t *json_row(const double *row)
{
    return json_pack("[oooo]", vxm_json_number(row[0]), vxm_json_number(row[1]), vxm_json_number(row[2]),
                     vxm_json_number(row[3]));
}

static json_t *describe_channel(const vxm_channel *one)
{
    return json_pack("{so so so ss? so so so}", "name", one->name ? vxm_json_text(one->name) : json_null(),
                     "emission_nm", json_size(one->emission), "excitation_nm", json_size(one->excitation), "modality",
                     one->modality ? vxm_modality_names[one->modality] : NULL, "na", json_size(one->aperture), "ni",
                     json_size(one->immersion), "pinhole_airy", json_size(one->pinhole));
}

static json_t *describe_channels(const vxm_metadata *metadata)
{
    json_t *channels = json_array();
    for (int64_t i = 0; i < metadata->channel_count; i++)
        channels = vxm_json_append(channels, describe_channel(&metadata->channels[i]));
    return channels;
}

static json_t *describe_slice_times(const vxm_metadata *metadata)
{
    json_t *times = metadata->slice_count ? json_array() : json_null();
    for (int64_t i = 0; i < metadata->slice_count; i++)
        times = vxm_json_append(times, vxm_json_number(metadata->slice_times[i]));
    return times;
}

static json_t *describe_grid(const vxm_info *info)
{
    const vxm_placement *placement = vxm_info_placement(info);
    const double *sizes = info->voxel_size;
    json_t *voxel_size =
        sizes[0] > 0 ? json_pack("[ooo]", json_size(sizes[0]), json_size(sizes[1]), json_size(sizes[2])) : json_null();
    json_t *matrix = placement ? json_pack("[ooo]", json_row(placement->matrix[0]), json_row(placement->matrix[1]),
                                           json_row(placement->matrix[2]))
                               : json_null();
    return json_pack(
        "{so ss? so ss? so sb so so}", "voxel_size", voxel_size, "unit", info->unit ? vxm_unit_names[info->unit] : NULL,
        "time_step", json_size(info->time_step), "orientation", placement ? vxm_orientation_text(placement).text : NULL,
        "matrix", matrix, "orientation_assumed", placement && info->origin_only, "slice_thickness_mm",
        json_size(vxm_metadata_of(info)->slice_thickness), "slice_times", describe_slice_times(vxm_metadata_of(info)));
}

vxm_status vxm_inspect(vxm_volume *image, const char **json)
{
    const vxm_info *info = &image->info;
    const vxm_reader *reader = image->graph->path ? image->graph->origin->source.reader : NULL;
    vxm_begin_call(vxm_context_of(image));
    VXM_TRY(vxm_check_type(image, VXM_IMAGE));
    json_t *facts = json_pack(
        "{so ss? s[III] sI sI ss ss sI}", "file", reader ? vxm_json_text(reader->name) : json_null(), "format",
        reader ? reader->format : NULL, "size", (json_int_t)info->size[VXM_X], (json_int_t)info->size[VXM_Y],
        (json_int_t)info->size[VXM_Z], "channels", (json_int_t)info->size[VXM_C], "time_points",
        (json_int_t)info->size[VXM_T], "type", vxm_type_names[info->type], "kind", vxm_kind_names[info->kind], "bytes",
        (json_int_t)vxm_info_bytes(info));
    facts = vxm_json_merge(facts, describe_grid(info));
    facts = vxm_json_with(facts, "channel_details", describe_channels(vxm_metadata_of(info)));
    return vxm_hand_out(vxm_context_of(image), facts, json);
}

vxm_status vxm_statistics(vxm_volume *image, vxm_totals *totals)
{
    vxm_begin_call(vxm_context_of(image));
    VXM_TRY(vxm_check_type(image, VXM_IMAGE));
    VXM_TRY(vxm_remember_steps(&image, 1));
    return vxm_take_totals(image, totals);
}

static vxm_status compare(vxm_owner *owner, vxm_volume *a, vxm_volume *b, vxm_difference *difference)
{
    vxm_context *context = vxm_context_of(a);
    char how[VXM_MESSAGE_SIZE] = "";
    const vxm_status status = vxm_match_volume(owner, a, &b);
    if (status != VXM_OK && status != VXM_ERROR_INPUT)
        return status;
    vxm_clear_error(owner->runtime);
    if (memcmp(a->info.size, b->info.size, sizeof a->info.size) != 0)
        vxm_append(how, sizeof how, "different sizes: %s and %s", vxm_size_text(a->info.size).text,
                   vxm_size_text(b->info.size).text);
    else if (status != VXM_OK)
        vxm_append(how, sizeof how, "different grids: %s and %s. To compare the values alone, add --pair-by index",
                   vxm_grid_text(&a->info).text, vxm_grid_text(&b->info).text);
    else
        return vxm_take_difference(a, b, difference);
    vxm_respell(&context->speller, how, context->message);
    *difference = (vxm_difference){.grids = context->message};
    return VXM_OK;
}

vxm_status vxm_compare(vxm_volume *a, vxm_volume *b, vxm_difference *difference)
{
    vxm_owner owner = {.runtime = vxm_begin_call(vxm_context_of(a))};
    if (a->graph->engine != b->graph->engine)
        return VXM_FAIL(owner.runtime, VXM_ERROR_USAGE, "the two images belong to different contexts");
    VXM_TRY(vxm_check_type(a, VXM_IMAGE));
    VXM_TRY(vxm_check_type(b, VXM_IMAGE));
    VXM_TRY(vxm_remember_steps((vxm_volume *[]){a, b}, 2));
    const vxm_status status = compare(&owner, a, b, difference);
    vxm_empty(&owner);
    return status;
}
