/* Opening a LIF: XML that describes a tree of images, and then a block of memory for each. */
#include "io/formats/lif/lif.h"
#include "io/scenes.h"

#include <string.h>

enum { BLOCK_MARK = 0x70, FIELD_MARK = 0x2a, XML = 13, MOST_NAME_UNITS = 256 };

static bool recognise(const vxm_head *head)
{
    static const char start[] = "<\0L\0M\0S\0D\0a\0t\0a";
    return head->bytes[0] == BLOCK_MARK && memcmp(head->bytes + XML, start, sizeof start - 1) == 0;
}

static bool wants(const char *element, int depth)
{
    static const char *const names[] = {"Element",
                                        "Children",
                                        "Data",
                                        "Image",
                                        "Memory",
                                        "ImageDescription",
                                        "Channels",
                                        "ChannelDescription",
                                        "Dimensions",
                                        "DimensionDescription",
                                        "Attachment",
                                        "Tile",
                                        "ATLConfocalSettingDefinition",
                                        "ATLCameraSettingDefinition",
                                        "LDM_Block_Sequential",
                                        "LDM_Block_Sequential_List",
                                        "Spectro",
                                        "MultiBand",
                                        "DetectorList",
                                        "Detector",
                                        "AotfList",
                                        "Aotf",
                                        "LaserLineSetting",
                                        "WideFieldChannelConfigurator",
                                        "WideFieldChannelInfo",
                                        "HardwareSetting",
                                        "ScannerSetting",
                                        "ScannerSettingRecord",
                                        "FilterSetting",
                                        "FilterSettingRecord",
                                        NULL};
    return depth == 1 || vxm_find_name(element, names) >= 0;
}

const vxm_branch *vxm_lif_dimension(const vxm_branch *image, int number)
{
    return vxm_alike_with(vxm_branch_at(image, VXM_LIF_DIMENSION), "DimID", vxm_phrase_of("%d", number).text);
}

/* The length runs from the first element to the last. */
double vxm_lif_step(const vxm_branch *dimension)
{
    const int64_t count = vxm_count_at(dimension, "NumberOfElements", 1);
    return count > 1 ? vxm_number_at(dimension, "Length", 0) / (double)(count - 1) : 0;
}

/* The name has the folders before it, but not the project's. */
static vxm_scene_facts describe(const void *state, int64_t index)
{
    static const int axes[] = {[VXM_LIF_X] = VXM_X, VXM_Y, VXM_Z, VXM_T, VXM_C, [VXM_LIF_EXCITATION] = VXM_C};
    const vxm_branch *element = ((const vxm_branch *const *)state)[index],
                     *image = vxm_branch_at(element, "Data/Image");
    vxm_scene_facts scene = {index, .name = vxm_phrase_of("%s", vxm_text_at(element, "Name"))};
    int64_t size[VXM_AXES] = {1, 1, 1, VXM_MIN(vxm_count_alike(vxm_branch_at(image, VXM_LIF_CHANNEL)), 1024), 1};
    for (const vxm_branch *above = element->parent; above->depth > 2; above = above->parent) {
        if (strcmp(above->name, "Element") == 0)
            scene.name = vxm_phrase_of("%s/%s", vxm_text_at(above, "Name"), scene.name.text);
    }
    for (int number = VXM_LIF_X; number < VXM_COUNT(axes); number++) {
        if (number == VXM_LIF_X || axes[number])
            size[axes[number]] *=
                VXM_MIN(vxm_count_at(vxm_lif_dimension(image, number), "NumberOfElements", 1), 1 << 24);
    }
    scene.size = vxm_size_text(size);
    if (vxm_count_at(vxm_lif_dimension(image, VXM_LIF_TILE), "NumberOfElements", 1) > 1)
        vxm_append(scene.size.text, sizeof scene.size.text, ", %.9s tiles",
                   vxm_text_at(vxm_lif_dimension(image, VXM_LIF_TILE), "NumberOfElements"));
    return scene;
}

static vxm_status choose_image(vxm_array *array, vxm_tree *tree, vxm_lif_choice *choice, const char **block)
{
    const vxm_branch *root = &tree->root, **elements;
    int64_t room = 1;
    for (const vxm_branch *at = root; (at = vxm_search_below(root, at, "Element")) != NULL;)
        room++;
    VXM_NEW(tree->owner, elements, room); /* NOLINT(bugprone-sizeof-expression) */
    vxm_scenes scenes = {"image", "images", 0, describe, elements};
    for (const vxm_branch *at = root; (at = vxm_search_below(root, at, "Element")) != NULL;) {
        if (vxm_branch_at(at, "Data/Image/" VXM_LIF_DIMENSION) && vxm_number_at(at, "Memory/Size", 0) > 0)
            elements[scenes.count++] = at;
    }
    VXM_TRY(vxm_choose_scene(array, &scenes, &choice->number, &choice->tile));
    choice->image = vxm_branch_at(elements[choice->number], "Data/Image");
    *block = vxm_text_at(elements[choice->number], "Memory/MemoryBlockID");
    return VXM_OK;
}

/* A block's header has its size, in 4 bytes in version 1 and else in 8, and its name in UTF-16. */
static vxm_status find_block(vxm_tree *tree, int64_t offset, const char *wanted, vxm_lif_choice *choice)
{
    const vxm_file *file = tree->file;
    const int width = vxm_count_at(tree->root.first, "Version", 2) == 1 ? 4 : 8, fixed = 14 + width;
    char stored[22 + 2 * MOST_NAME_UNITS];
    for (const char *name = NULL; !name || strcmp(name, wanted) != 0; offset = choice->offset + choice->bytes) {
        const vxm_blob header = {stored, VXM_MIN(file->size - offset, (int64_t)sizeof stored), false};
        VXM_TRY(vxm_check_stretch(file, offset, fixed));
        VXM_TRY(vxm_file_read(file, offset, header.size, stored));
        const int64_t units = vxm_blob_integer(&header, fixed - 4, 4);
        if (vxm_blob_integer(&header, 0, 4) != BLOCK_MARK || stored[8] != FIELD_MARK || fixed + 2 * units > header.size)
            return VXM_DAMAGED(file, "a block of memory lacks its header");
        VXM_TRY(vxm_tree_keep_utf16(tree, stored + fixed, units, &name));
        choice->offset = offset + fixed + 2 * units;
        choice->bytes = vxm_blob_integer(&header, 9, width);
        VXM_TRY(vxm_check_stretch(file, choice->offset, choice->bytes));
    }
    return VXM_OK;
}

static vxm_status read_file(vxm_array *array, vxm_owner *owner, vxm_stream stream)
{
    vxm_blob header;
    vxm_tree *tree;
    vxm_lif_choice choice;
    const char *block;
    VXM_TRY(vxm_blob_load(owner, stream.file, 0, XML, &header));
    const vxm_xml_source source = {XML, 2 * vxm_blob_integer(&header, XML - 4, 4), "UTF-16LE", wants};
    VXM_TRY(vxm_tree_create(owner, stream.file, &tree));
    VXM_TRY(vxm_tree_read_xml(tree, &source));
    VXM_TRY(choose_image(array, tree, &choice, &block));
    VXM_TRY(find_block(tree, XML + source.bytes, block, &choice));
    VXM_TRY(vxm_lif_serve(array, stream.file, &choice));
    return vxm_lif_read_channels(array, choice.image);
}

const vxm_format vxm_format_lif = {.name = "Leica LIF", .recognise = recognise, .parse = read_file};
