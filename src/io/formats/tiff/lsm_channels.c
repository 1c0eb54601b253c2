/* The channels of a Zeiss LSM: their names and colours, and the settings of the scan that took them. */
#include "io/field.h"
#include "io/formats/tiff/lsm.h"
#include "io/light.h"
#include "io/tree.h"

#include <inttypes.h>
#include <string.h>

enum { COLOURS = 108, SETTINGS = 124, BANDS = 204, MOST_BLOCK_BYTES = 1 << 20 };

/* The settings go by numbers, which the tree has as names. */
#define RECORDING "10000000"
#define OBJECTIVE "10000004"
#define TRACK "20000000/40000000"
#define TRACK_USED "40000006"
#define DETECTOR "60000000/70000000"
#define DETECTOR_USED "7000000b"
#define PINHOLE_DIAMETER "70000009"
#define LASER "80000000/90000000"
#define LASER_USED "90000004"
#define LASER_WAVELENGTH "90000003"

static vxm_status load_block(const vxm_tiff_tags *tags, const vxm_blob *record, int field, vxm_blob *block)
{
    const int64_t place = vxm_blob_integer(record, field, 4);
    return vxm_tiff_load(tags, place, place ? MOST_BLOCK_BYTES / (field == SETTINGS ? 1 : 16) : 0, block);
}

static vxm_status read_settings(vxm_tree *tree, const vxm_blob *block)
{
    enum { BLOCK, TEXT = 2, INTEGER = 4, REAL };
    vxm_branch *open = &tree->root;
    for (int64_t at = 0; at + 12 <= block->size && (at == 0 || open->parent);) {
        const int64_t entry = vxm_blob_integer(block, at, 4), type = vxm_blob_integer(block, at + 4, 4);
        const int64_t bytes = VXM_MIN(vxm_blob_integer(block, at + 8, 4), block->size - at - 12);
        const char *name;
        vxm_branch *node;
        at += 12 + bytes;
        if (entry == UINT32_MAX || open->depth == VXM_TREE_MOST_DEPTH) {
            open = open->parent ? open->parent : open;
            continue;
        }
        VXM_TRY(vxm_tree_keep(tree, vxm_phrase_of("%08" PRIx64, entry).text, 8, &name));
        VXM_TRY(vxm_tree_add(tree, open, name, &node));
        if (type == TEXT)
            VXM_TRY(vxm_tree_keep(tree, block->data + at - bytes, bytes, &node->text));
        if (type == INTEGER || type == REAL)
            node->number =
                type == REAL ? vxm_blob_real(block, at - bytes, 8) : (double)vxm_blob_signed(block, at - bytes, 4);
        open = type == BLOCK ? node : open;
    }
    return VXM_OK;
}

static vxm_status read_names(vxm_array *array, const vxm_blob *block, vxm_channel *channels, int64_t count)
{
    int64_t at = vxm_blob_integer(block, 16, 4);
    for (int64_t c = 0; c < VXM_MIN(count, vxm_blob_integer(block, 4, 4)); c++) {
        channels[c].colour = vxm_colour_of_bgr(vxm_blob_integer(block, vxm_blob_integer(block, 12, 4) + 4 * c, 3));
        const int64_t length = vxm_blob_integer(block, at, 4);
        if (c < vxm_blob_integer(block, 8, 4) && at + 4 + length <= block->size)
            VXM_TRY(vxm_field_text(array->owner, block->data + at + 4, (size_t)length, &channels[c].name));
        at += 4 + length;
    }
    return VXM_OK;
}

/* The detectors that were used are the channels, in order, unless there is another number of them. */
static void read_detectors(const vxm_branch *recording, vxm_channel *channels, int64_t count)
{
    int64_t c = 0;
    for (const vxm_branch *track = vxm_branch_at(recording, TRACK); track; track = vxm_next_alike(track)) {
        const vxm_branch *detector = vxm_number_at(track, TRACK_USED, 0) != 0 ? vxm_branch_at(track, DETECTOR) : NULL;
        for (; detector; detector = vxm_next_alike(detector)) {
            if (vxm_number_at(detector, DETECTOR_USED, 0) == 0 || c++ >= count)
                continue;
            vxm_set_pinhole_diameter(&channels[c - 1], vxm_number_at(detector, PINHOLE_DIAMETER, 0));
            for (const vxm_branch *laser = vxm_branch_at(track, LASER); laser; laser = vxm_next_alike(laser)) {
                if (vxm_number_at(laser, LASER_USED, 0) != 0)
                    vxm_offer_laser(&channels[c - 1], vxm_number_at(laser, LASER_WAVELENGTH, 0));
            }
        }
    }
    for (int64_t i = 0; i < count && c != count; i++)
        channels[i].excitation = channels[i].pinhole_diameter = 0;
}

vxm_status vxm_lsm_read_channels(vxm_array *array, const vxm_tiff_tags *tags, const vxm_blob *record, int64_t count)
{
    vxm_channel *channels;
    vxm_blob names, bands, settings;
    vxm_tree *tree;
    VXM_TRY(vxm_new_channels(array, count, &channels));
    VXM_TRY(load_block(tags, record, COLOURS, &names));
    VXM_TRY(load_block(tags, record, BANDS, &bands));
    VXM_TRY(load_block(tags, record, SETTINGS, &settings));
    VXM_TRY(vxm_tree_create(tags->owner, tags->file, &tree));
    VXM_TRY(read_settings(tree, &settings));
    VXM_TRY(read_names(array, &names, channels, count));
    const vxm_branch *recording = vxm_branch_at(&tree->root, RECORDING);
    for (int64_t c = 0; c < count; c++) {
        vxm_channel *channel = &channels[c];
        if (c < vxm_blob_integer(&bands, 0, 4))
            channel->emission = vxm_emission_of_band(1e9 * vxm_blob_real(&bands, 4 + 16 * c, 8),
                                                     1e9 * vxm_blob_real(&bands, 12 + 16 * c, 8));
        channel->modality = vxm_is_zeiss_transmission(channel->name) ? VXM_TRANSMITTED_LIGHT : VXM_CONFOCAL;
        vxm_read_objective_name(vxm_text_at(recording, OBJECTIVE), channel);
    }
    read_detectors(recording, channels, count);
    return VXM_OK;
}
