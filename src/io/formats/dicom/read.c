/* Opening a DICOM series: listing a folder's, converting the one that is meant, and reading the result as NIfTI. */
#include "base/checksum.h"
#include "base/folder.h"
#include "base/pool.h"
#include "io/blob.h"
#include "io/formats/dicom/layout.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ALIKE = 16 }; /* that dcm2niix takes at once */

/* What dcm2niix says of a series, as bits. */
enum {
    UNEVEN = 1,
    TILTED = 2,
    INCOMPLETE = 4, /* its headers state another number of slices */
    RAGGED = 8,     /* its positions repeat, but not as often as each other */
};

static unsigned oddities_in(const char *log)
{
    static const struct {
        const char *words;
        unsigned oddity;
    } messages[] = {{"Interslice distance varies", UNEVEN},
                    {"images have gantry tilt", TILTED},
                    {"images may be missing, expected", INCOMPLETE},
                    {"Missing DICOMs, number", INCOMPLETE},
                    {"but found spatial position repeats", INCOMPLETE},
                    {"not divisible by number of repeats", RAGGED}};
    unsigned oddities = 0;
    for (int i = 0; i < VXM_COUNT(messages); i++)
        oddities |= strstr(log, messages[i].words) ? messages[i].oddity : 0U;
    return oddities;
}

/* Series that share a number are listed once, and all of them are converted. */
typedef struct series {
    vxm_scene_facts scene;
    int count;
    const char *checksums[MOST_ALIKE]; /* by which dcm2niix knows them */
    unsigned oddities;
} series;

static vxm_scene_facts describe_series(const void *state, int64_t index)
{
    return ((const series *)state)[index].scene;
}

static int by_number(const void *first, const void *second)
{
    const series *a = first, *b = second;
    return (a->scene.number > b->scene.number) - (a->scene.number < b->scene.number);
}

/* Its lines are TAB CHECKSUM TAB PATH, each after any warnings about that series. */
static vxm_status list_series(vxm_converter *converter, series **list, int64_t *count)
{
    int64_t room = 1;
    VXM_TRY(vxm_converter_run(converter, (const char *const[]){"-n", "-1", NULL}));
    for (const char *at = converter->log; (at = strstr(at + (*at != '\0'), "\n\t")) != NULL;)
        room++;
    VXM_NEW(converter->owner, *list, room);
    *count = 0;
    const char *warnings = converter->log;
    for (char *line = strstr(converter->log, "\n\t"), *next; line; line = next) {
        char *checksum = line + 2, *path = checksum + strspn(checksum, "0123456789");
        next = strstr(checksum, "\n\t");
        if (*path != '\t')
            continue;
        *line = *path++ = '\0';
        for (const char *at; (at = strstr(warnings, "Unable to equalize")) != NULL;)
            warnings = at + 1; /* those were of a series that it gave up, and does not list */
        const unsigned oddities = oddities_in(warnings);
        char *end = path + strcspn(path, "\r\n");
        warnings = end + (*end != '\0');
        *end = '\0';
        const vxm_scene_facts scene = vxm_series_named(vxm_path_name(path));
        series *own = *list;
        while (own < *list + *count && own->scene.number != scene.number)
            own++;
        *count += own == *list + *count;
        own->oddities |= oddities;
        own->scene = own->count ? own->scene : scene;
        if (own->count < MOST_ALIKE && (!own->count || strcmp(own->checksums[own->count - 1], checksum) != 0))
            own->checksums[own->count++] = checksum;
    }
    qsort(*list, (size_t)*count, sizeof **list, by_number);
    return VXM_OK;
}

/* Most folders hold one series, and a listing would read all its files once more. A failure is left to that way too. */
static vxm_status try_as_one_series(vxm_array *array, vxm_converter *converter, bool *done)
{
    const vxm_converter before = *converter;
    converter->expects_one = true;
    const vxm_status status = vxm_converter_run(converter, (const char *const[]){"-v", "1", NULL});
    *done = status == VXM_OK && converter->made == 1 && !converter->passed_over && !strstr(converter->log, "Error");
    if (*done || (status != VXM_OK && status != VXM_ERROR_INPUT))
        return status;
    vxm_clear_error(array->runtime);
    vxm_remove_temporary_folder(converter->folder);
    *converter = before;
    return vxm_temporary_folder(array->owner, &converter->folder);
}

/* Names are compared as dcm2niix writes them. */
static vxm_status convert_series(vxm_array *array, vxm_converter *converter, int64_t *part, unsigned *oddities)
{
    const char *options[2 * MOST_ALIKE + 3] = {"-v", "1"};
    series *list;
    int64_t count, index;
    bool done = false;
    if (!array->member)
        VXM_TRY(try_as_one_series(array, converter, &done));
    if (done) {
        *oddities = oddities_in(converter->log);
        return VXM_OK;
    }
    if (array->member) {
        char *member;
        VXM_TRY(vxm_own_text(array->owner, &member, "%s", array->member));
        for (char *at = strpbrk(member, " <>:;\"|?*^$"); at; at = strpbrk(at, " <>:;\"|?*^$"))
            *at = '_';
        array->member = member;
    }
    VXM_TRY(list_series(converter, &list, &count));
    if (converter->passed_over && (!array->member || count == 0))
        return VXM_BAD_FILE(
            array,
            "has a series in a compression that this dcm2niix does not read. Install a later one, as of pip or "
            "conda-forge%s",
            count ? vxm_phrase_of("; or choose another series, as in %.200s:%" PRId64, array->path, list->scene.number)
                        .text
                  : "");
    VXM_TRY(vxm_choose_scene(array, &(vxm_scenes){"series", "series", count, describe_series, list}, &index, part));
    *oddities = list[index].oddities;
    for (int64_t i = 0; i < list[index].count; i++) {
        options[2 * i + 2] = "-n";
        options[2 * i + 3] = list[index].checksums[i];
    }
    return vxm_converter_run(converter, options);
}

static const char *cause_of_several(unsigned oddities)
{
    if (oddities & UNEVEN)
        return "its slices are unevenly spaced or some are missing; the volume that ends in Eq is resampled evenly";
    if (oddities & TILTED)
        return "its gantry was tilted; the volume that ends in Tilt is resampled upright";
    return "it has several echoes, orientations or kinds of image, or its number is used twice";
}

static bool is_resampled(const char *name)
{
    return vxm_ends_with(name, "_Eq_1");
}

static vxm_status choose_output(const vxm_array *array, const vxm_converter *converter, int64_t part, unsigned oddities,
                                const char **name, bool *several)
{
    vxm_converted outputs;
    char list[1000] = "";
    if (oddities & RAGGED)
        return VXM_BAD_FILE(array, VXM_DICOM_LACKS_SLICES);
    VXM_TRY(vxm_converter_outputs(converter, &outputs));
    *several = outputs.count > 1;
    /* Diffusion series come with a map that the scanner derived. */
    if (outputs.count == 2 && part < 0 && vxm_ends_with(outputs.names[1], "_ADC"))
        part = 0;
    *name = outputs.names[part >= 0 && part < outputs.count ? part : 0];
    if (part < outputs.count && (part >= 0 || outputs.count == 1))
        return VXM_OK;
    int64_t example = 0;
    for (int64_t i = 0; i < outputs.count; i++) {
        vxm_append(list, sizeof list, "%s%" PRId64 " '%s'", i ? "; " : "", i, outputs.names[i]);
        example = is_resampled(outputs.names[i]) ? i : example;
    }
    return VXM_BAD_FILE(
        array, "has a series that makes %" PRId64 " volumes (%s)%s%s. Choose one, as in %s:%" PRId64 "/%" PRId64,
        outputs.count, list, outputs.count > 1 ? ", since " : "", outputs.count > 1 ? cause_of_several(oddities) : "",
        array->path, vxm_series_named(*name).number, example);
}

/* Evenly spaced slices lie where they belong, even if there are fewer than the headers state. */
static vxm_status check_complete(const vxm_array *array, const vxm_converter *converter, const char *name,
                                 unsigned oddities, bool several)
{
    bool verified;
    if (oddities & UNEVEN && !is_resampled(name))
        return VXM_BAD_FILE(array, "has slices that are unevenly spaced, or lacks some. Copy or export it again%s",
                            several ? ", or choose the volume that ends in Eq, which is resampled evenly" : "");
    VXM_TRY(vxm_dicom_check_positions(array, converter, vxm_series_named(name).number, several, &verified));
    if (oddities & INCOMPLETE && !verified)
        return VXM_BAD_FILE(array, "has another number of slices than its headers state, so some of its files may be "
                                   "missing. Copy or export it again");
    if (oddities & UNEVEN)
        VXM_FILE_NOTICE(array, VXM_WARNING,
                        "%s has slices that are unevenly spaced or missing; this volume is interpolated between them",
                        array->path);
    else if (oddities & INCOMPLETE)
        VXM_FILE_NOTICE(array, VXM_WARNING,
                        "%s has another number of slices than its headers state. They are evenly spaced and in their "
                        "places, but may be only a part of the scan",
                        array->path);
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
static vxm_status keep_only_geometry(vxm_array *array, const json_t *facts, bool timed)
{
    const vxm_metadata *stated = vxm_metadata_of(&array->info);
    const json_t *list = timed ? json_object_get(facts, "SliceTiming") : NULL;
    vxm_metadata *kept;
    double *times;
    VXM_NEW(array->owner, kept, 1);
    VXM_NEW(array->owner, times, (int64_t)json_array_size(list) + 1);
    for (size_t i = 0; i < json_array_size(list); i++)
        times[i] = json_number_value(json_array_get(list, i));
    *kept = (vxm_metadata){.frequency_axis = stated->frequency_axis,
                           .phase_axis = stated->phase_axis,
                           .slice_axis = stated->slice_axis,
                           .slice_count = (int64_t)json_array_size(list),
                           .slice_times = times,
                           .slice_thickness = fmax(json_number_value(json_object_get(facts, "SliceThickness")), 0)};
    array->info.metadata = kept;
    array->extras = (vxm_extras){{0}};
    return VXM_OK;
}

static vxm_status open_output(vxm_array *array, const vxm_converter *converter, const char *name, unsigned oddities)
{
    bool changed = false;
    vxm_head head = {0};
    vxm_file *file;
    const json_t *facts;
    char *path;
    int64_t voxels;
    VXM_TRY(vxm_own_text(array->owner, &path, "%s/%s.nii", converter->folder, name));
    VXM_TRY(vxm_file_open(array->owner, path, &file));
    file->path = array->path;
    const vxm_stream stream = {file, NULL};
    VXM_TRY(vxm_stream_peek(stream, sizeof head.bytes, head.bytes, &head.count));
    if (!vxm_format_nifti.recognise(&head))
        return VXM_DAMAGED(file, "dcm2niix makes no image of it");
    VXM_TRY(vxm_format_nifti.open(array, stream, &head));
    array->format = vxm_format_dicom.name;
    VXM_TRY(vxm_array_bytes(array, 1, &voxels));
    if (voxels == 1) /* which dcm2niix makes of a file with no pixels */
        return VXM_BAD_FILE(array, "is DICOM that holds no image. It may be damaged, or be a report");
    VXM_TRY(vxm_converter_facts(converter, name, &facts));
    if (vxm_has_image_type(facts, "MOSAIC"))
        VXM_TRY(vxm_dicom_settle_mosaic(array, converter, vxm_series_named(name).number, facts, &changed));
    /* dcm2niix may compute the slices' times from their number. */
    VXM_TRY(keep_only_geometry(array, facts, !changed && !(oddities & (UNEVEN | INCOMPLETE))));
    return note_copy(array, converter->owner, file);
}

static vxm_status convert_and_open(vxm_array *array, vxm_converter *converter)
{
    const char *name;
    int64_t part = -1;
    unsigned oddities;
    bool several;
    if (vxm_ends_with(array->path, "DICOMDIR") && !vxm_path_look(array->path).folder)
        VXM_TRY(vxm_path_folder(converter->owner, converter->input, &converter->input));
    if (vxm_path_look(converter->input).folder) {
        VXM_TRY(convert_series(array, converter, &part, &oddities));
    } else {
        VXM_TRY(vxm_converter_run(converter, (const char *const[]){"-s", "y", "-v", "1", NULL}));
        oddities = oddities_in(converter->log);
        array->member_found = array->member && strchr(array->member, '/');
        part = array->member_found ? strtoll(strrchr(array->member, '/') + 1, NULL, 10) : -1;
    }
    VXM_TRY(choose_output(array, converter, part, oddities, &name, &several));
    VXM_TRY(open_output(array, converter, name, oddities));
    VXM_TRY(check_complete(array, converter, name, oddities, several));
    /* Later messages must tell a study's series apart. */
    return array->member ? vxm_own_text(array->owner, (char **)&array->path, "%s:%s", array->path, array->member)
                         : VXM_OK;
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
