/* Opening a DICOM series: choosing among dcm2niix's outputs, checking one, and reading it as NIfTI. */
#include "base/checksum.h"
#include "base/folder.h"
#include "base/pool.h"
#include "io/formats/dicom/checks.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Diffusion series come with a map that the scanner derived, and others with what was drawn on them. */
static bool has_only_additions(const vxm_converted *outputs)
{
    const char *first = outputs->names[0];
    bool only = true;
    for (int64_t i = 1; i < outputs->count && only; i++) {
        const char *ending = vxm_starts_with(outputs->names[i], first) ? outputs->names[i] + strlen(first) : "";
        only = strcmp(ending, "_ADC") == 0 || (vxm_starts_with(ending, "_ROI") && strchr("123456789", ending[4]));
    }
    return only;
}

static vxm_status choose_output(const vxm_array *array, const vxm_converted *outputs, int64_t part, const char **name)
{
    char list[1000] = "";
    if (part < 0 && has_only_additions(outputs))
        part = 0;
    *name = outputs->names[part >= 0 && part < outputs->count ? part : 0];
    if (part < outputs->count && (part >= 0 || outputs->count == 1))
        return VXM_OK;
    for (int64_t i = 0; i < outputs->count; i++)
        vxm_append(list, sizeof list, "%s%" PRId64 " '%s'", i ? "; " : "", i, outputs->names[i]);
    const bool several = outputs->count > 1;
    return VXM_BAD_FILE(
        array, "has a series that makes %" PRId64 " volume%s (%s)%s. Choose one, as in %s:%" PRId64 "/0",
        outputs->count, several ? "s" : "", list,
        several ? ", since it has several echoes, orientations or kinds of image, or its number is used twice" : "",
        array->path, vxm_series_named(*name).number);
}

/* Evenly spaced slices lie where they belong, even if there are fewer than the headers state. */
static vxm_status check_complete(const vxm_array *array, const vxm_converter *converter, const vxm_dicom_source *source,
                                 const vxm_dicom_slices *slices)
{
    bool has_empty = false;
    if (source->incomplete && !slices->verified)
        return VXM_BAD_FILE(array, "has another number of slices than its headers state, so some of its files may be "
                                   "missing. Copy or export it again");
    if (source->file_count > 1)
        VXM_TRY(vxm_has_empty_file_beside(converter->owner, source->first_path, &has_empty));
    if ((source->incomplete || has_empty) && !slices->interpolated)
        VXM_FILE_NOTICE(array, VXM_WARNING, "%s has %s, so this may be only a part of the scan", array->path,
                        has_empty ? "an empty file among those of the series"
                                  : "another number of slices than its headers state");
    return VXM_OK;
}

enum { PIECE_BYTES = 1 << 18, MOST_SUMMING_THREADS = 4 };

typedef struct summing {
    const vxm_file *file;
    char *pieces;   /* one for each thread */
    uint64_t *sums; /* one for each piece of the file */
} summing;

static vxm_status sum_piece(void *state, int64_t index, int lane)
{
    const summing *job = state;
    const int64_t bytes = VXM_MIN(job->file->size - index * PIECE_BYTES, PIECE_BYTES);
    char *piece = job->pieces + (int64_t)lane * PIECE_BYTES;
    VXM_TRY(vxm_file_read(job->file, index * PIECE_BYTES, bytes, piece));
    job->sums[index] = vxm_crc64(0, piece, bytes);
    return VXM_OK;
}

/* The voxels are a copy that cannot change, so they are known by their checksum and not watched. */
static vxm_status note_copy(vxm_array *array, vxm_owner *owner, const vxm_file *file)
{
    const int64_t count = vxm_divide_up(file->size, PIECE_BYTES);
    const int lanes = (int)VXM_MIN(VXM_MIN(array->runtime->threads, MOST_SUMMING_THREADS), count);
    summing job = {.file = file};
    VXM_NEW(owner, job.pieces, (int64_t)lanes * PIECE_BYTES);
    VXM_NEW(owner, job.sums, count);
    VXM_TRY(vxm_parallel_lanes(array->runtime, lanes, count, sum_piece, &job));
    const uint64_t sum = vxm_crc64(0, job.sums, count * (int64_t)sizeof *job.sums);
    VXM_TRY(vxm_copy_link(array->owner, &(vxm_file_link){{UINT64_MAX, sum}, .stamp = sum}, &array->files));
    return vxm_path_look(array->path).folder ? vxm_array_note_input(array, array->path, NULL) : VXM_OK;
}

/* All text of the header is dropped, since it holds times and comments. */
static vxm_status keep_only_geometry(vxm_array *array, const vxm_dicom_source *source, const json_t *facts, bool timed)
{
    const vxm_metadata *stated = vxm_metadata_of(&array->info);
    const json_t *list = timed ? json_object_get(facts, "SliceTiming") : NULL;
    vxm_metadata *kept;
    double *times;
    VXM_NEW(array->owner, kept, 1);
    VXM_NEW(array->owner, times, (int64_t)json_array_size(list) + 1);
    for (size_t i = 0; i < json_array_size(list); i++)
        times[i] = json_number_value(json_array_get(list, i));
    const int64_t count = (int64_t)json_array_size(list);
    const bool is_ordered = vxm_dicom_order_times(array, source, facts, times, count);
    *kept = (vxm_metadata){.frequency_axis = stated->frequency_axis,
                           .phase_axis = stated->phase_axis,
                           .slice_axis = stated->slice_axis,
                           .slice_count = is_ordered ? count : 0,
                           .slice_times = times,
                           .slice_thickness = fmax(json_number_value(json_object_get(facts, "SliceThickness")), 0)};
    array->info.metadata = kept;
    array->extras = (vxm_extras){{0}};
    return VXM_OK;
}

/* Notices about the NIfTI would mean nothing to one who has DICOM. */
static vxm_status open_nifti(vxm_array *array, const char *path, vxm_file **file)
{
    const bool quiet = array->quiet;
    vxm_head head = {0};
    VXM_TRY(vxm_file_open(array->owner, path, file));
    (*file)->path = array->path;
    const vxm_stream stream = {*file, NULL};
    VXM_TRY(vxm_stream_peek(stream, sizeof head.bytes, head.bytes, &head.count));
    if (!vxm_format_nifti.recognise(&head))
        return VXM_DAMAGED(*file, "dcm2niix makes no image of it");
    array->quiet = true;
    VXM_TRY(vxm_format_nifti.open(array, stream, &head));
    array->quiet = quiet;
    array->format = vxm_format_dicom.name;
    return VXM_OK;
}

static vxm_status open_output(vxm_array *array, const vxm_converter *converter, const char *name,
                              vxm_dicom_slices *slices)
{
    bool changed = false;
    vxm_dicom_source source;
    vxm_file *file;
    const json_t *facts;
    char *path;
    int64_t voxels;
    VXM_TRY(vxm_find_dicom_source(converter, name, &source));
    if (source.ragged)
        return VXM_BAD_FILE(array, VXM_DICOM_LACKS_SLICES);
    VXM_TRY(vxm_own_text(array->owner, &path, "%s/%s.nii", converter->folder, name));
    VXM_TRY(vxm_dicom_extend_signs(converter->owner, &source, path));
    VXM_TRY(open_nifti(array, path, &file));
    VXM_TRY(vxm_array_bytes(array, 1, &voxels));
    if (voxels == 1) /* which dcm2niix makes of a file with no pixels */
        return VXM_BAD_FILE(array, "%s",
                            converter->passed_over ? VXM_DICOM_UNKNOWN_COMPRESSION
                                                   : "is DICOM that holds no image. It may be damaged, or be a report");
    VXM_TRY(vxm_dicom_check_pixels(array, &source));
    VXM_TRY(vxm_converter_facts(converter, name, &facts));
    if (vxm_has_image_type(facts, "MOSAIC"))
        VXM_TRY(vxm_dicom_settle_mosaic(array, converter, &source, facts, &changed));
    VXM_TRY(vxm_dicom_settle_slices(array, converter, &source, facts, slices));
    VXM_TRY(check_complete(array, converter, &source, slices));
    vxm_dicom_settle_time_step(array, &source, facts);
    if (vxm_dicom_lacks_pixel_size(&source)) {
        array->info.voxel_size[VXM_X] = array->info.voxel_size[VXM_Y] = 0;
        memset(array->info.placement, 0, sizeof array->info.placement);
    }
    /* dcm2niix may compute the slices' times from their number. */
    VXM_TRY(keep_only_geometry(array, &source, facts, !changed && !slices->interpolated && !source.incomplete));
    return note_copy(array, converter->owner, file);
}

static vxm_status convert_and_open(vxm_array *array, vxm_converter *converter)
{
    vxm_converted outputs;
    const char *name;
    int64_t part = -1;
    const char *member = array->member;
    vxm_dicom_slices slices = {.may_interpolate = member && vxm_ends_with(member, VXM_DICOM_EVEN)};
    if (slices.may_interpolate)
        VXM_TRY(vxm_own_text(array->owner, (char **)&array->member, "%.*s",
                             (int)(strlen(member) - strlen(VXM_DICOM_EVEN)), member));
    if (vxm_ends_with(array->path, "DICOMDIR") && !vxm_path_look(array->path).folder)
        VXM_TRY(vxm_path_folder(converter->owner, converter->input, &converter->input));
    if (vxm_path_look(converter->input).folder) {
        VXM_TRY(vxm_convert_series(array, converter, &outputs, &part));
    } else {
        VXM_TRY(vxm_converter_run(converter, (const char *const[]){"-s", "y", "-v", "1", NULL}));
        VXM_TRY(vxm_converter_outputs(converter, NULL, &outputs));
        array->member_found = array->member && strchr(array->member, '/');
        part = array->member_found ? strtoll(strrchr(array->member, '/') + 1, NULL, 10) : -1;
    }
    VXM_TRY(choose_output(array, &outputs, part, &name));
    VXM_TRY(
        vxm_own_text(converter->owner, (char **)&slices.name, "%s:%s", array->path,
                     array->member ? array->member : vxm_phrase_of("%" PRId64, vxm_series_named(name).number).text));
    slices.shares_number = outputs.count > 1;
    VXM_TRY(open_output(array, converter, name, &slices));
    /* Later messages must tell a study's series apart. */
    return member ? vxm_own_text(array->owner, (char **)&array->path, "%s:%s", array->path, member) : VXM_OK;
}

/* The folder goes at once, so that a kill leaves nothing; the open file lasts without its name. */
vxm_status vxm_dicom_open(vxm_array *array)
{
    vxm_owner owner = {.runtime = array->runtime};
    vxm_converter converter;
    VXM_TRY(vxm_converter_start(array->owner, array->path, &converter));
    converter.owner = &owner;
    const vxm_status status = convert_and_open(array, &converter);
    vxm_empty(&owner);
    vxm_remove_temporary_folder(converter.folder);
    return status;
}

static vxm_status open_file(vxm_array *array, vxm_stream stream, const vxm_head *head)
{
    (void)stream, (void)head;
    return vxm_dicom_open(array);
}

const vxm_format vxm_format_dicom = {.name = "DICOM", .recognise = vxm_looks_like_dicom, .open = open_file};
