/* Gatan's DM3 and DM4: a list of images, each a dense array with a calibration along every axis. */
#include "io/field.h"
#include "io/formats/formats.h"
#include "io/formats/gatan/tags.h"
#include "io/scenes.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { BINARY = 14, RGB = 8, RGBA = 23 };

static bool recognise(const vxm_head *head)
{
    const vxm_blob header = {(const char *)head->bytes, head->count, true};
    const int64_t version = vxm_blob_integer(&header, 0, 4), word = version == 4 ? 8 : 4;
    const int first_tag = head->bytes[10 + 2 * word];
    return (version == 3 || version == 4) && vxm_blob_integer(&header, 4 + word, 4) <= 1 &&
           (first_tag == 20 || first_tag == 21);
}

static vxm_scene_facts describe(const void *state, int64_t index)
{
    const vxm_branch *image = ((const vxm_branch *const *)state)[index];
    vxm_scene_facts scene = {index, .name = vxm_phrase_of("%s", vxm_text_at(image, "Name"))};
    for (const vxm_branch *side = vxm_first_child(vxm_branch_at(image, "ImageData/Dimensions")); side;
         side = side->next)
        vxm_append(scene.size.text, sizeof scene.size.text, "%s%" PRId64, *scene.size.text ? "x" : "",
                   vxm_count_at(side, "", 0));
    return scene;
}

static vxm_status choose_image(vxm_array *array, vxm_tree *tree, const vxm_branch **chosen)
{
    const vxm_branch *image = vxm_first_child(vxm_branch_at(&tree->root, "ImageList"));
    const int64_t thumbnail = vxm_count_at(vxm_first_child(vxm_branch_at(&tree->root, "Thumbnails")), "ImageIndex", -1);
    const vxm_branch **images;
    int64_t index;
    VXM_NEW(tree->owner, images, vxm_count_alike(image) + 1); /* NOLINT(bugprone-sizeof-expression) */
    vxm_scenes scenes = {"image", "images", 0, describe, images};
    for (int64_t i = 0; image; image = vxm_next_alike(image), i++) {
        if (i != thumbnail)
            images[scenes.count++] = image;
    }
    VXM_TRY(vxm_choose_scene(array, &scenes, &index, NULL));
    *chosen = images[index];
    return VXM_OK;
}

static vxm_status read_type(vxm_array *array, int64_t code)
{
    static const struct {
        int code;
        vxm_type type;
    } types[] = {{1, VXM_INT16},   {2, VXM_FLOAT32}, {6, VXM_UINT8},    {7, VXM_INT32},      {9, VXM_INT8},
                 {10, VXM_UINT16}, {11, VXM_UINT32}, {12, VXM_FLOAT64}, {BINARY, VXM_UINT8}, {39, VXM_INT64},
                 {40, VXM_UINT64}, {RGB, VXM_UINT8}, {RGBA, VXM_UINT8}};
    array->info.kind = code == BINARY ? VXM_MASK : VXM_INTENSITIES;
    for (int i = 0; i < VXM_COUNT(types); i++) {
        array->info.type = types[i].type;
        if (types[i].code == code)
            return VXM_OK;
    }
    return vxm_refuse_variant(array, vxm_phrase_of("complex or unknown values (type %" PRId64 ")", code).text);
}

/* A third axis that is no length, such as an energy or a tilt, is still z. Sizes in a diffraction pattern are unknown.
 */
static vxm_status read_axes(vxm_array *array, const vxm_branch *image)
{
    const vxm_branch *data = vxm_branch_at(image, "ImageData");
    const char *format = vxm_text_at(image, "ImageTags/Meta Data/Format");
    const vxm_branch *sides = vxm_branch_at(data, "Dimensions");
    const int64_t rank = vxm_count_alike(vxm_first_child(sides));
    if (rank < 1 || rank > 4)
        return VXM_BAD_FILE(array, "has an image of %" PRId64 " dimensions, but 1 to 4 are read", rank);
    for (int64_t i = rank - 1; i >= 0; i--)
        vxm_array_add_dimension(array, "xyzt"[i], vxm_count_at(vxm_nth_child(sides, i), "", 0), 1);
    array->axes_guessed = rank == 4;
    const bool has_spectra = vxm_starts_with(format, "Spectrum");
    const int spectral_axis = rank == 3 ? VXM_Z : VXM_X; /* which may be in nm, as a wavelength */
    for (int axis = 0; axis < VXM_MIN(rank, 3); axis++) {
        const vxm_branch *scale = vxm_nth_child(vxm_branch_at(data, "Calibrations/Dimension"), axis);
        const char *name = vxm_text_at(scale, "Units");
        const char *unit = strcmp(name, "A") == 0 ? "angstrom" : name;
        const double step = fabs(vxm_number_at(scale, "Scale", 0));
        if (!(has_spectra && axis == spectral_axis) && vxm_length_unit(unit, &(vxm_unit){0}, &(double){0}))
            vxm_set_side(&array->info, axis, step, unit);
        if (axis == VXM_Z && rank == 3 && vxm_seconds_in(unit) > 0) {
            array->axes[0] = 't';
            array->info.time_step = step * vxm_seconds_in(unit);
        }
    }
    return VXM_OK;
}

static vxm_status read_file(vxm_array *array, vxm_owner *owner, vxm_stream stream)
{
    vxm_tree *tree;
    const vxm_branch *image;
    bool big_endian;
    int64_t bytes;
    VXM_TRY(vxm_tree_create(owner, stream.file, &tree));
    VXM_TRY(vxm_gatan_read_tags(tree, &big_endian));
    VXM_TRY(choose_image(array, tree, &image));
    const vxm_branch *data = vxm_branch_at(image, "ImageData");
    const int64_t code = vxm_count_at(data, "DataType", 0);
    const vxm_branch *values = vxm_branch_at(data, "Data");
    VXM_TRY(read_type(array, code));
    VXM_TRY(read_axes(array, image));
    if (code == RGB || code == RGBA)
        vxm_array_add_dimension(array, 'c', 4, 1);
    VXM_TRY(vxm_array_bytes(array, vxm_type_size(array->info.type), &bytes));
    if (!values || values->bytes != bytes)
        return VXM_DAMAGED(stream.file, "an image has another number of values than its size needs");
    return vxm_array_use_raw(array, stream, values->offset, big_endian);
}

const vxm_format vxm_format_gatan = {.name = "DigitalMicrograph", .recognise = recognise, .parse = read_file};
