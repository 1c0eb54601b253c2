/* MRC's labels and extended header. voxmill's extras are the last labels, such as "voxmill_kind=mask"; one that is too
 * long goes on in labels that start with "voxmill+". */
#include "base/os.h"
#include "base/text.h"
#include "io/field.h"
#include "io/formats/mrc/header.h"

#include <math.h>
#include <string.h>

#define OWN "voxmill"
#define CONTINUED OWN "+"
#define VOXEL_SIZE OWN "_voxel_size="
#define TIME_STEP OWN "_time_step="
#define LABEL "label"
#define EXTENDED "extended header"
#define EXTENDED_TYPE "type of the extended header"

enum { WIDTH = 80, LABELS = 10, CONTINUED_WIDTH = WIDTH - (sizeof CONTINUED - 1) };

typedef struct extended_type {
    char name[4];
    int16_t per_section[2];
} extended_type;

static vxm_status attach(vxm_array *array, const char *name, const void *bytes, int64_t size, unsigned voided_by)
{
    vxm_metadata *metadata;
    VXM_TRY(vxm_edit_metadata(array->owner, &array->info, &metadata));
    return vxm_attach(array->owner, metadata,
                      &(vxm_attachment){vxm_format_mrc.name, name, bytes, size, .voided_by = voided_by});
}

static void parse_steps(const char *text, int count, double *steps)
{
    for (int i = 0; i < count; i++) {
        const double step = vxm_os_parse_number(text, &text);
        steps[i] = isfinite(step) && step > 0 ? step : 0;
        text += *text == ',';
    }
}

static vxm_status read_own_entry(vxm_array *array, const char *joined)
{
    const char *text;
    const char *value;
    VXM_TRY(vxm_field_text(array->owner, joined, strlen(joined), &text));
    if (vxm_starts_with(text, VOXEL_SIZE) && !array->info.unit)
        parse_steps(text + strlen(VOXEL_SIZE), 3, array->info.voxel_size);
    if (vxm_starts_with(text, TIME_STEP))
        parse_steps(text + strlen(TIME_STEP), 1, &array->info.time_step);
    const int extra = vxm_extra_in(text, &value);
    return extra < 0 ? VXM_OK : vxm_array_note_extra(array, (vxm_extra)extra, value);
}

vxm_status vxm_mrc_read_labels(vxm_array *array, const vxm_mrc *header)
{
    const int count = VXM_MIN(header->label_count, LABELS);
    /* Programs keep the labels of a file that they change, and add their own: ours hold only while they are last. */
    int own = count;
    while (own > 0 && vxm_starts_with(header->labels[own - 1], OWN))
        own--;
    for (int i = 0; i < own; i++) {
        const vxm_phrase label = vxm_phrase_of("%.80s", header->labels[i]);
        if (label.text[strspn(label.text, " ")] && !vxm_starts_with(label.text, OWN) &&
            !strstr(label.text, VXM_MRC_PACKED))
            VXM_TRY(attach(array, LABEL, header->labels[i], WIDTH, 0));
    }
    for (int i = own; i < count;) {
        char joined[LABELS * WIDTH + 1] = "";
        vxm_append(joined, sizeof joined, "%.80s", header->labels[i]);
        while (++i < count && vxm_starts_with(header->labels[i], CONTINUED))
            vxm_append(joined, sizeof joined, "%.*s", CONTINUED_WIDTH, header->labels[i] + strlen(CONTINUED));
        VXM_TRY(read_own_entry(array, joined));
    }
    return VXM_OK;
}

static vxm_status keep_extended(vxm_array *array, vxm_stream stream, int64_t size, unsigned voided_by, vxm_owner *owner)
{
    char *bytes;
    VXM_NEW(owner, bytes, size);
    VXM_TRY(vxm_stream_read(stream, sizeof(vxm_mrc), size, bytes));
    return attach(array, EXTENDED, bytes, size, voided_by);
}

/* It holds either a crystal's symmetry, as text, or numbers about each section, such as its tilt. */
vxm_status vxm_mrc_read_extended(vxm_array *array, vxm_stream stream, const vxm_mrc *header, bool big_endian)
{
    extended_type type = {.per_section = {header->per_section[0], header->per_section[1]}};
    memcpy(type.name, header->extended_type, sizeof type.name);
    const bool symmetry = memcmp(type.name, "CCP4", 4) == 0 || vxm_mrc_is_crystal(header);
    const unsigned voided_by = symmetry ? VXM_NEW_GRID : VXM_NEW_PLANES | VXM_NEW_TIMES;
    if (header->extended_bytes == 0 || (!symmetry && (big_endian || header->axis[2] != 3)) ||
        !vxm_may_attach(array, header->extended_bytes, "its extended header"))
        return VXM_OK;
    if (symmetry)
        type = (extended_type){.name = {'C', 'C', 'P', '4'}};
    VXM_TRY(attach(array, EXTENDED_TYPE, &type, sizeof type, voided_by));
    vxm_owner owner = {.runtime = array->runtime};
    const vxm_status status = keep_extended(array, stream, header->extended_bytes, voided_by, &owner);
    vxm_empty(&owner);
    return status;
}

const void *vxm_mrc_set_extended(vxm_mrc *header, const vxm_info *info)
{
    extended_type type;
    const vxm_attachment *found = vxm_find_attachment(info, vxm_format_mrc.name, EXTENDED);
    if (!found || !vxm_copy_attachment(info, vxm_format_mrc.name, EXTENDED_TYPE, &type, sizeof type))
        return NULL;
    memcpy(header->extended_type, type.name, sizeof type.name);
    memcpy(header->per_section, type.per_section, sizeof type.per_section);
    header->extended_bytes = (int32_t)found->size;
    return found->bytes;
}

static int labels_for(const char *entry)
{
    return entry ? 1 + (int)vxm_divide_up(VXM_MAX((int64_t)strlen(entry) - WIDTH, 0), CONTINUED_WIDTH) : 0;
}

static void add_entry(vxm_mrc *header, const char *entry)
{
    for (int i = 0; i < labels_for(entry); i++) {
        const char *part = i ? entry + WIDTH + (size_t)(i - 1) * CONTINUED_WIDTH : entry;
        vxm_fill_field(header->labels[header->label_count++], WIDTH,
                       vxm_phrase_of("%s%.80s", i ? CONTINUED : "", part).text);
    }
}

/* Returns how many there are, of which the first `most` are added. */
static int add_earlier_labels(vxm_mrc *header, const vxm_info *info, int most)
{
    int count = 0;
    for (const vxm_attachment *at = vxm_metadata_of(info)->attachments; at; at = at->next) {
        if (strcmp(at->format, vxm_format_mrc.name) != 0 || strcmp(at->name, LABEL) != 0 || at->size != WIDTH)
            continue;
        if (count++ < most)
            memcpy(header->labels[header->label_count++], at->bytes, WIDTH);
    }
    return count;
}

enum { SIZE_ENTRY = VXM_EXTRAS, TIME_ENTRY, ENTRIES };

static vxm_status make_entries(vxm_owner *owner, const vxm_info *info, unsigned says, char *entries[ENTRIES])
{
    const double *sizes = info->voxel_size;
    vxm_extras extras;
    VXM_TRY(vxm_make_extras(owner, info, says, &extras));
    for (int extra = 0; extra < VXM_EXTRAS; extra++) {
        if (extras.text[extra])
            VXM_TRY(vxm_own_text(owner, &entries[extra], "%s=%s", vxm_extra_names[extra], extras.text[extra]));
    }
    if (!info->unit && sizes[VXM_X] > 0)
        VXM_TRY(
            vxm_own_text(owner, &entries[SIZE_ENTRY], VOXEL_SIZE "%.13g,%.13g,%.13g", sizes[0], sizes[1], sizes[2]));
    if (info->time_step > 0 && info->size[VXM_T] > 1)
        VXM_TRY(vxm_own_text(owner, &entries[TIME_ENTRY], TIME_STEP "%.17g", info->time_step));
    return VXM_OK;
}

/* The kind and the geometry that applies always fit. The earlier labels come next, and then the rest. */
vxm_status vxm_mrc_set_labels(const vxm_writer *writer, const vxm_info *info, unsigned says, vxm_mrc *header)
{
    char *entries[ENTRIES] = {0};
    VXM_TRY(make_entries(writer->owner, info, says, entries));
    const bool optional[ENTRIES] = {[VXM_EXTRA_METADATA] = true, [VXM_EXTRA_QFORM] = entries[VXM_EXTRA_SFORM] != NULL};
    int room = LABELS;
    for (int i = 0; i < ENTRIES; i++)
        room -= optional[i] ? 0 : labels_for(entries[i]);
    bool whole = add_earlier_labels(header, info, room) <= room;
    room -= header->label_count;
    for (int i = ENTRIES - 1; i >= 0; i--) {
        if (optional[i] && labels_for(entries[i]) > room) {
            whole = false;
            continue;
        }
        room -= optional[i] ? labels_for(entries[i]) : 0;
        add_entry(header, entries[i]);
    }
    if (!whole)
        vxm_notify(writer->runtime, VXM_NOTE, "the ten labels of %s have no room for all of the image's metadata",
                   writer->path);
    return VXM_OK;
}
