/* A bank's settings, its levels and its plain features. */
#include "ops/segment/bank.h"

#include "ops/geometry/match.h"
#include "ops/table/step.h"

#include <string.h>

static vxm_status parse_filters(vxm_graph *graph, const char *text, vxm_feature_bank *bank)
{
    bool chosen[VXM_FILTER_COUNT] = {0};
    vxm_items items;
    bank->filter_count = 0;
    VXM_TRY(vxm_split_items(&graph->owner, "features", text, ",", &items));
    for (int i = 0; i < items.count; i++) {
        int filter;
        VXM_TRY(vxm_parse_choice(graph->runtime, "--features", items.of[i], vxm_filter_names, &filter));
        if (!chosen[filter])
            bank->filters[bank->filter_count++] = filter;
        chosen[filter] = true;
    }
    return VXM_OK;
}

static vxm_status parse_ranges(vxm_graph *graph, const char *text, vxm_feature_bank *bank)
{
    const int count = bank->channels + bank->extra_channels;
    vxm_items items;
    VXM_TRY(vxm_split_items(&graph->owner, "ranges", text, ",", &items));
    bool sound = items.count == 2 * count;
    for (int i = 0; i < items.count && sound; i++) {
        double *range = bank->given_levels[i / 2];
        vxm_numbers number;
        VXM_TRY(vxm_parse_numbers(graph->runtime, "--ranges", items.of[i], &number));
        range[i % 2] = number.value[0];
        sound = !number.unit[0] && (i % 2 == 0 || range[0] < range[1]);
    }
    if (!sound)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "--ranges is '%s', but must be a lower and a higher number for each of %d channels", text,
                        count);
    return VXM_OK;
}

static vxm_status scale_image(vxm_graph *graph, const vxm_args *args, vxm_feature_bank *bank)
{
    const vxm_arg *range = vxm_arg_of(args, "range"), *ranges = vxm_arg_of(args, "ranges");
    vxm_scaling *scaling = &bank->scaling;
    *scaling = (vxm_scaling){scaling, bank->predicts ? bank->model->levels : NULL, .period = bank->channels};
    if (range->given && ranges->given)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE, "give --range or --ranges; not both");
    for (int channel = 0; channel < bank->channels && range->given; channel++)
        memcpy(bank->given_levels[channel], range->value, sizeof *bank->given_levels);
    VXM_TRY(ranges->given ? parse_ranges(graph, ranges->text, bank) : VXM_OK);
    if (range->given || ranges->given)
        scaling->fixed = (const double(*)[2])bank->given_levels;
    else if (bank->model && bank->model->inputs.fixed_levels)
        scaling->fixed = bank->model->levels;
    VXM_TRY(vxm_whole_frames(graph, bank->image, &bank->whole));
    return vxm_add_scaling(graph, bank->image, bank->whole, scaling);
}

static vxm_status scale_extras(vxm_graph *graph, bool has_ranges, vxm_feature_bank *bank)
{
    for (int i = 0, first = bank->channels; i < bank->extra_count; i++) {
        vxm_scaling *scaling = &bank->extra_scalings[i];
        *scaling = (vxm_scaling){.period = bank->extras[i]->info.size[VXM_C], .first_time = true};
        if (has_ranges || bank->model)
            scaling->fixed = (has_ranges ? (const double(*)[2])bank->given_levels : bank->model->levels) + first;
        VXM_TRY(vxm_add_scaling(graph, bank->extras[i], NULL, scaling));
        first += (int)scaling->period;
    }
    return VXM_OK;
}

vxm_status vxm_match_to_image(vxm_graph *graph, const vxm_node *image, const char *what, vxm_node **other)
{
    vxm_info info = image->info;
    VXM_TRY(vxm_match_grid(graph, image, false, other));
    info.size[VXM_C] = 1;
    VXM_TRY(vxm_match_size(image, *other, what, &info));
    if (info.size[VXM_T] > image->info.size[VXM_T])
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                        "%s has more channels or time points than the image. Pick one with select", what);
    return VXM_OK;
}

static vxm_status match_extras(vxm_graph *graph, vxm_feature_bank *bank)
{
    vxm_node **matched;
    int64_t channels = 0;
    VXM_NEW(&graph->owner, matched, bank->extra_count + 1); /* NOLINT(bugprone-sizeof-expression) */
    for (int i = 0; i < bank->extra_count; i++) {
        matched[i] = bank->extras[i];
        VXM_TRY(vxm_match_to_image(graph, bank->image, "an extra image", &matched[i]));
        channels += matched[i]->info.size[VXM_C];
    }
    if (channels + bank->channels > VXM_MOST_MODEL_CHANNELS)
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                        "%s and the extra images have more than the limit of %d channels. Pick some with --channel",
                        vxm_node_origin(bank->image), VXM_MOST_MODEL_CHANNELS);
    bank->extras = matched;
    bank->extra_channels = (int)channels;
    if (bank->model && bank->model->inputs.extras != channels)
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                        "the model takes %d extra channels, but %d are given. Give --extra images of the kinds that it "
                        "was trained with, in their order",
                        (int)bank->model->inputs.extras, bank->extra_channels);
    return VXM_OK;
}

vxm_status vxm_open_bank(vxm_graph *graph, const vxm_args *args, vxm_feature_bank *bank)
{
    VXM_TRY(vxm_parse_sigmas(graph->runtime, vxm_arg_of(args, "scales")->text, &bank->image->info,
                             VXM_MOST_FEATURE_SCALES, bank->sigmas, &bank->scale_count));
    VXM_TRY(parse_filters(graph, vxm_arg_of(args, "features")->text, bank));
    VXM_TRY(match_extras(graph, bank));
    VXM_TRY(scale_image(graph, args, bank));
    return scale_extras(graph, vxm_arg_of(args, "ranges")->given, bank);
}

void vxm_keep_levels(const vxm_feature_bank *bank, vxm_model *model)
{
    int count = 0;
    for (; count < bank->channels; count++)
        vxm_levels_at(&bank->scaling, count, model->levels[count]);
    for (int i = 0; i < bank->extra_count; i++) {
        for (int64_t channel = 0; channel < bank->extra_scalings[i].period; channel++)
            vxm_levels_at(&bank->extra_scalings[i], channel, model->levels[count++]);
    }
}

static int first_extra(const vxm_feature_bank *bank)
{
    return 1 + bank->filter_count * bank->scale_count;
}

int vxm_plain_source_count(const vxm_feature_bank *bank)
{
    return first_extra(bank) + bank->extra_count;
}

int vxm_channels_of_source(const vxm_feature_bank *bank, int index)
{
    return index < first_extra(bank) ? bank->channels : (int)bank->extra_scalings[index - first_extra(bank)].period;
}

int vxm_plain_feature_count(const vxm_feature_bank *bank)
{
    return first_extra(bank) * bank->channels + bank->extra_channels;
}

vxm_status vxm_add_plain_source(vxm_graph *graph, const vxm_feature_bank *bank, int index, vxm_node *levelled,
                                vxm_node **node)
{
    const int extra = index - first_extra(bank);
    if (extra >= 0)
        return vxm_add_levelled(graph, bank->extras[extra], &bank->extra_scalings[extra], LEVELLED_PLAIN, node);
    if (index == 0)
        return vxm_add_levelled(graph, bank->image, &bank->scaling, levelled ? LEVELLED_WITH_NAN : LEVELLED_PLAIN,
                                node);
    VXM_TRY(levelled ? VXM_OK : vxm_add_levelled(graph, bank->image, &bank->scaling, LEVELLED_PLAIN, &levelled));
    const vxm_filter filter = {bank->filters[(index - 1) / bank->scale_count],
                               bank->sigmas[(index - 1) % bank->scale_count], .rooted = true};
    return vxm_add_filter(graph, &filter, levelled, node);
}

vxm_phrase vxm_channel_suffix(const vxm_feature_bank *bank, int channel)
{
    const vxm_metadata *metadata = vxm_metadata_of(&bank->image->info);
    const char *name = channel < metadata->channel_count ? metadata->channels[channel].name : NULL;
    if (bank->channels == 1)
        return (vxm_phrase){{0}};
    return name && strlen(name) < 100 ? vxm_phrase_of(" of %s", name) : vxm_phrase_of(" of channel %d", channel);
}

vxm_phrase vxm_plain_feature_name(const vxm_feature_bank *bank, int feature)
{
    const int index = feature / bank->channels;
    const vxm_phrase suffix = vxm_channel_suffix(bank, feature % bank->channels);
    if (index >= first_extra(bank))
        return vxm_phrase_of("extra_%d", 1 + feature - first_extra(bank) * bank->channels);
    if (index == 0)
        return vxm_phrase_of("intensity%s", suffix.text);
    return vxm_phrase_of("%s_%d%s", vxm_filter_names[bank->filters[(index - 1) / bank->scale_count]],
                         1 + (index - 1) % bank->scale_count, suffix.text);
}
