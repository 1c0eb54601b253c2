/* Metadata as one line of JSON, for formats that have no word for it. Keys that say nothing are left out. */
#include "base/json.h"
#include "io/attributes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static vxm_status out_of_memory(vxm_runtime *runtime)
{
    return VXM_FAIL(runtime, VXM_ERROR_SPACE, "there is no memory for the image's metadata. Close other programs");
}

static json_t *with_text(json_t *object, const char *key, const char *text)
{
    return text && *text ? vxm_json_with(object, key, json_string_nocheck(text)) : object;
}

static json_t *with_number(json_t *object, const char *key, double value)
{
    return value != 0 && isfinite(value) ? vxm_json_with(object, key, json_real(value)) : object;
}

static json_t *numbers_json(const double *values, int64_t count)
{
    json_t *list = json_array();
    for (int64_t i = 0; i < count; i++)
        list = vxm_json_append(list, isfinite(values[i]) ? json_real(values[i]) : json_null());
    return list;
}

static json_t *channels_json(const vxm_metadata *metadata)
{
    json_t *list = json_array();
    for (const vxm_channel *at = metadata->channels; at < metadata->channels + metadata->channel_count; at++) {
        json_t *channel = with_text(json_object(), "name", at->name);
        channel = with_number(channel, "excitation", at->excitation);
        channel = with_number(channel, "emission", at->emission);
        channel = with_text(channel, "modality", at->modality ? vxm_modality_names[at->modality] : NULL);
        channel = with_number(channel, "aperture", at->aperture);
        channel = with_number(channel, "immersion", at->immersion);
        channel = with_number(channel, "pinhole", at->pinhole);
        channel = with_number(channel, "pinhole_diameter", at->pinhole_diameter);
        list = vxm_json_append(list, with_number(channel, "colour", at->colour));
    }
    return list;
}

static json_t *attachments_json(vxm_owner *owner, const vxm_attachment *at)
{
    json_t *list = json_array();
    for (; at; at = at->next) {
        const unsigned char *bytes = at->bytes;
        char *hex = vxm_allocate(owner, 2 * at->size + 1, 1);
        for (int64_t i = 0; hex && i < 2 * at->size; i++)
            hex[i] = "0123456789abcdef"[bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
        json_t *item = json_pack("{ss si ss}", "format", at->format, "voided_by", (int)at->voided_by, "bytes", hex);
        list = vxm_json_append(list, with_text(item, "name", at->name));
    }
    return list;
}

/* No format that is written has words for these. */
static bool has_optics(const vxm_metadata *m)
{
    for (int64_t i = 0; i < m->channel_count; i++) {
        if (m->channels[i].modality || m->channels[i].aperture > 0 || m->channels[i].immersion > 0)
            return true;
    }
    return false;
}

static json_t *metadata_json(vxm_owner *owner, const vxm_metadata *m, unsigned says)
{
    json_t *json = json_object();
    if (!(says & VXM_SAYS_DESCRIPTION))
        json = with_text(json, "description", m->description);
    if ((!(says & VXM_SAYS_CHANNELS) && m->channel_count) || has_optics(m))
        json = vxm_json_with(json, "channels", channels_json(m));
    if (!(says & VXM_SAYS_TIME_OFFSET))
        json = with_number(json, "time_offset", m->time_offset);
    if (!(says & VXM_SAYS_STAGE_POSITION) && m->has_stage_position)
        json = vxm_json_with(json, "stage_position", numbers_json(m->stage_position, 3));
    if (!(says & VXM_SAYS_IMAGE_STACK) && m->image_stack)
        json = vxm_json_with(json, "image_stack", json_true());
    if (!(says & VXM_SAYS_MRI_AXES)) {
        json = with_number(json, "frequency_axis", m->frequency_axis);
        json = with_number(json, "phase_axis", m->phase_axis);
        json = with_number(json, "slice_axis", m->slice_axis);
    }
    if (!(says & VXM_SAYS_SLICE_TIMES) && m->slice_count)
        json = vxm_json_with(json, "slice_times", numbers_json(m->slice_times, m->slice_count));
    json = with_number(json, "slice_thickness", m->slice_thickness);
    if (!(says & VXM_SAYS_INTENT) && m->intent) {
        json = with_text(with_number(json, "intent", m->intent), "intent_name", m->intent_name);
        json = vxm_json_with(json, "intent_parameters", numbers_json(m->intent_parameters, 3));
    }
    if (says & VXM_CARRIES_ATTACHMENTS && m->attachments)
        json = vxm_json_with(json, "attachments", attachments_json(owner, m->attachments));
    return json;
}

vxm_status vxm_metadata_text(vxm_owner *owner, const vxm_info *info, unsigned says, const char **text)
{
    *text = NULL;
    if (!info->metadata)
        return VXM_OK;
    json_t *json = metadata_json(owner, info->metadata, says);
    if (!json)
        return out_of_memory(owner->runtime);
    VXM_TRY(vxm_own_json(owner, json));
    return json_object_size(json) ? vxm_json_line(owner, json, text) : VXM_OK;
}

static double number_at(const json_t *object, const char *key, double least, double most)
{
    const double value = json_number_value(json_object_get(object, key));
    return value >= least && value <= most ? value : 0;
}

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static void parse_numbers(const json_t *list, int64_t count, double absent, double *values)
{
    for (int64_t i = 0; i < count; i++) {
        const json_t *item = json_array_get(list, (size_t)i);
        values[i] = json_is_number(item) ? json_number_value(item) : absent;
    }
}

static void parse_optics(const json_t *item, vxm_channel *channel)
{
    const int modality = text_at(item, "modality") ? vxm_find_name(text_at(item, "modality"), vxm_modality_names) : 0;
    channel->modality = (vxm_modality)VXM_MAX(modality, 0);
    channel->aperture = number_at(item, "aperture", 0, 2);
    channel->immersion = number_at(item, "immersion", 1, 3);
    channel->pinhole = number_at(item, "pinhole", 0, 1e3);
    channel->pinhole_diameter = number_at(item, "pinhole_diameter", 0, VXM_WIDEST_PINHOLE);
}

/* A format's own words may cover only some fields of a channel. */
static vxm_status parse_channels(vxm_owner *owner, const json_t *list, int64_t count, vxm_metadata *m)
{
    vxm_channel *channels;
    if ((int64_t)json_array_size(list) != count)
        return VXM_OK;
    VXM_NEW(owner, channels, count);
    for (int64_t i = 0; i < count; i++) {
        const json_t *item = json_array_get(list, (size_t)i);
        vxm_channel channel = m->channel_count == count ? m->channels[i] : (vxm_channel){0};
        if (!channel.name)
            channel.name = text_at(item, "name");
        if (channel.excitation == 0)
            channel.excitation = number_at(item, "excitation", 0, 1e9);
        if (channel.emission == 0)
            channel.emission = number_at(item, "emission", 0, 1e9);
        if (!channel.colour)
            channel.colour = (uint32_t)number_at(item, "colour", 0, 0xffffff);
        parse_optics(item, &channel);
        channels[i] = channel;
    }
    m->channels = channels;
    m->channel_count = count;
    return VXM_OK;
}

static vxm_status parse_attachments(vxm_owner *owner, const json_t *list, vxm_metadata *m)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        const char *hex = text_at(item, "bytes");
        const char *name = text_at(item, "name");
        unsigned char *bytes;
        if (!hex || !text_at(item, "format"))
            continue;
        const int64_t size = (int64_t)strlen(hex) / 2;
        VXM_NEW(owner, bytes, size);
        for (int64_t k = 0; k < size; k++)
            bytes[k] = (unsigned char)strtoul((char[]){hex[2 * k], hex[2 * k + 1], '\0'}, NULL, 16);
        VXM_TRY(vxm_attach(owner, m,
                           &(vxm_attachment){text_at(item, "format"), name ? name : "", bytes, size,
                                             .voided_by = (unsigned)number_at(item, "voided_by", 0, 255)}));
    }
    return VXM_OK;
}

static vxm_status parse_mri(vxm_owner *owner, const json_t *json, vxm_metadata *m)
{
    const json_t *list = json_object_get(json, "slice_times");
    double *times;
    m->slice_thickness = number_at(json, "slice_thickness", 0, 1e6);
    if (!m->frequency_axis && !m->phase_axis && !m->slice_axis) {
        m->frequency_axis = (int)number_at(json, "frequency_axis", 0, 3);
        m->phase_axis = (int)number_at(json, "phase_axis", 0, 3);
        m->slice_axis = (int)number_at(json, "slice_axis", 0, 3);
    }
    if (!m->intent && json_object_get(json, "intent")) {
        m->intent = (int)number_at(json, "intent", 0, INT16_MAX);
        m->intent_name = text_at(json, "intent_name");
        parse_numbers(json_object_get(json, "intent_parameters"), 3, 0, m->intent_parameters);
    }
    if (m->slice_count || !json_array_size(list))
        return VXM_OK;
    m->slice_count = (int64_t)json_array_size(list);
    VXM_NEW(owner, times, m->slice_count);
    parse_numbers(list, m->slice_count, NAN, times);
    m->slice_times = times;
    return VXM_OK;
}

vxm_status vxm_parse_metadata(vxm_owner *owner, const char *text, vxm_info *info)
{
    vxm_metadata *m;
    json_error_t error;
    json_t *json = json_loads(text, 0, &error);
    if (!json)
        return json_error_code(&error) == json_error_out_of_memory ? out_of_memory(owner->runtime) : VXM_OK;
    VXM_TRY(vxm_own_json(owner, json)); /* which holds the texts */
    VXM_TRY(vxm_edit_metadata(owner, info, &m));
    /* A format's own field may hold only the start of it. */
    const char *description = text_at(json, "description");
    if (description && (!m->description || strncmp(description, m->description, strlen(m->description)) == 0))
        m->description = description;
    if (m->time_offset == 0)
        m->time_offset = number_at(json, "time_offset", -1e300, 1e300);
    if (!m->has_stage_position && json_object_get(json, "stage_position")) {
        m->has_stage_position = true;
        parse_numbers(json_object_get(json, "stage_position"), 3, 0, m->stage_position);
    }
    m->image_stack |= json_is_true(json_object_get(json, "image_stack"));
    VXM_TRY(parse_channels(owner, json_object_get(json, "channels"), info->size[VXM_C], m));
    VXM_TRY(parse_mri(owner, json, m));
    return m->attachments ? VXM_OK : parse_attachments(owner, json_object_get(json, "attachments"), m);
}
