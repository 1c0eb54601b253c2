/* OME-TIFF: following the XML to every plane, in this file or in others beside it. */
#include "io/formats/tiff/ome.h"

#include "base/path.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct assembly {
    vxm_array *array;
    vxm_owner owner; /* of what is needed only while opening */
    char *folder;
    const char *xml_path; /* the file that holds the XML */
    vxm_ome ome;
    vxm_tiff_image *image;
    int64_t size[3]; /* of the page dimensions, fastest first */
    vxm_ome_run **runs;
    int64_t run_count;
} assembly;

static int axis_at(const assembly *job, int place)
{
    return job->ome.order[place] == 'z' ? VXM_Z : job->ome.order[place] == 'c' ? VXM_C : VXM_T;
}

static bool recognise(const vxm_head *head)
{
    char text[sizeof head->bytes + 1] = {0};
    memcpy(text, head->bytes, sizeof head->bytes);
    return vxm_is_ome(text);
}

/* Names come from other systems too, so only their last part counts. */
static vxm_status path_beside(const assembly *job, vxm_owner *owner, const char *name, char **path)
{
    return vxm_own_text(owner, path, "%s/%s", job->folder, vxm_ome_file_name(name));
}

static vxm_status refuse_missing(const assembly *job, const char *name, const char *more)
{
    return VXM_BAD_FILE(job->array, "is part of an OME-TIFF set whose file %s is missing. Put it back beside it%s",
                        vxm_ome_file_name(name), more);
}

/* From a TIFF's description, or from a companion file that is all XML. */
static vxm_status load_xml(assembly *job, const char *path, char **xml)
{
    vxm_file *file;
    vxm_head head = {0};
    if (path != job->array->path && !vxm_same_file(vxm_path_look(path).id, vxm_path_look(job->array->path).id))
        VXM_TRY(vxm_array_note_input(job->array, path, NULL));
    VXM_TRY(vxm_file_open(&job->owner, path, &file));
    VXM_TRY(vxm_file_read(file, 0, VXM_MIN(file->size, 4), head.bytes));
    job->xml_path = path;
    if (vxm_format_tiff.recognise(&head)) {
        vxm_tiff_handle *handle;
        const char *tag = "";
        VXM_TRY(vxm_tiff_open_owned(&job->owner, file, &handle));
        TIFFGetField(handle->tiff, TIFFTAG_IMAGEDESCRIPTION, &tag);
        return vxm_own_text(&job->owner, xml, "%s", tag);
    }
    if (file->size > VXM_OME_MOST_BYTES)
        return VXM_BAD_FILE(job->array, "has more than the limit of %s of XML",
                            vxm_bytes_text(VXM_OME_MOST_BYTES).text);
    VXM_NEW(&job->owner, *xml, file->size + 1);
    return vxm_file_read(file, 0, file->size, *xml);
}

static int by_file(const vxm_ome_run *a, const vxm_ome_run *b)
{
    if (a->own || b->own)
        return b->own - a->own;
    return strcmp(a->file ? a->file : "", b->file ? b->file : "");
}

static int by_place(const void *first, const void *second)
{
    const vxm_ome_run *a = *(vxm_ome_run *const *)first;
    const vxm_ome_run *b = *(vxm_ome_run *const *)second;
    return by_file(a, b) ? by_file(a, b) : (a->directory > b->directory) - (a->directory < b->directory);
}

/* Sorted, so that each file is walked once. */
static vxm_status list_runs(assembly *job)
{
    if (!job->ome.runs) {
        VXM_NEW(&job->owner, job->ome.runs, 1);
        job->ome.runs->planes = -1;
    }
    for (const vxm_ome_run *run = job->ome.runs; run; run = run->next)
        job->run_count++;
    job->runs = vxm_allocate(&job->owner, job->run_count, sizeof(vxm_ome_run *));
    if (!job->runs)
        return VXM_ERROR_SPACE;
    int64_t count = 0;
    for (vxm_ome_run *run = job->ome.runs; run; run = run->next)
        job->runs[count++] = run;
    qsort(job->runs, (size_t)count, sizeof(vxm_ome_run *), by_place);
    return VXM_OK;
}

/* The samples of an RGB page count as channels, so the number of pages is known only once one has been seen. */
static vxm_status make_pages(assembly *job)
{
    const int64_t *size = job->ome.info.size;
    const vxm_tiff_layout *layout = &job->image->layout;
    if (layout->width != size[VXM_X] || layout->height != size[VXM_Y])
        return VXM_BAD_FILE(job->array,
                            "has pages of %" PRIu32 "x%" PRIu32 ", but its OME-XML states %s. Export it again",
                            layout->width, layout->height, vxm_size_text(size).text);
    double pages = 1;
    for (int place = 0; place < 3; place++) {
        const int axis = axis_at(job, place);
        job->size[place] = axis == VXM_C ? vxm_divide_up(size[axis], layout->samples) : size[axis];
        pages *= (double)job->size[place];
    }
    if (pages > VXM_TIFF_MOST_DIRECTORIES)
        return VXM_BAD_FILE(job->array, "states %.0f planes, past the limit of %d", pages, VXM_TIFF_MOST_DIRECTORIES);
    job->image->page_count = (int64_t)pages;
    VXM_NEW(job->array->owner, job->image->pages, job->image->page_count);
    return VXM_OK;
}

/* Returns -1 for a run that starts outside the image. */
static int64_t first_plane(const assembly *job, const vxm_ome_run *run)
{
    int64_t plane = 0;
    for (int place = 2; place >= 0; place--) {
        const int64_t first = run->first[axis_at(job, place)];
        if (first >= job->size[place])
            return -1;
        plane = plane * job->size[place] + first;
    }
    return plane;
}

/* A run that goes past the file's last page leaves planes missing, which is noticed at the end. */
static vxm_status read_run(assembly *job, vxm_tiff_handle *handle, const char *path, const vxm_ome_run *run)
{
    for (int64_t i = 0; run->planes < 0 || i < run->planes; i++) {
        bool found;
        vxm_tiff_page page;
        if (job->image->pages && (first_plane(job, run) < 0 || first_plane(job, run) + i >= job->image->page_count))
            break;
        VXM_TRY(vxm_tiff_go_to(handle, run->directory + i, &found));
        if (!found)
            break;
        VXM_TRY(vxm_tiff_read_page(job->array, handle, job->image, &page));
        if (!job->image->pages)
            VXM_TRY(make_pages(job));
        page.path = path;
        if (first_plane(job, run) >= 0)
            job->image->pages[first_plane(job, run) + i] = page;
    }
    return VXM_OK;
}

/* Reads the runs from `*next` on that lie in one file. */
static vxm_status read_file(assembly *job, vxm_owner *owner, int64_t *next)
{
    vxm_array *array = job->array;
    const vxm_ome_run *first = job->runs[*next];
    /* An image in one file stays readable under another name. */
    const bool own = !first->file || (job->xml_path == array->path && job->image->file && job->ome.image_count == 1 &&
                                      !by_file(job->runs[0], job->runs[job->run_count - 1]));
    char *path;
    vxm_file *file;
    vxm_tiff_handle *handle;
    VXM_TRY(own || first->own ? vxm_own_text(array->owner, &path, "%s", first->own ? array->path : job->xml_path)
                              : path_beside(job, array->owner, first->file, &path));
    if (vxm_path_is_absent(path)) {
        while (*next < job->run_count && !by_file(first, job->runs[*next]))
            ++*next;
        return array->options->picks_time ? VXM_OK
                                          : refuse_missing(job, path,
                                                           "; or, if the acquisition was stopped early, "
                                                           "read the time points that exist with --time");
    }
    const bool is_open = job->image->file && vxm_same_file(vxm_path_look(path).id, vxm_path_look(array->path).id);
    if (!is_open && strcmp(path, job->xml_path) != 0)
        VXM_TRY(vxm_array_note_input(array, path, NULL));
    VXM_TRY(vxm_file_open(owner, path, &file));
    VXM_TRY(vxm_tiff_open_owned(owner, file, &handle));
    for (; *next < job->run_count && !by_file(first, job->runs[*next]); ++*next)
        VXM_TRY(read_run(job, handle, is_open ? NULL : path, job->runs[*next]));
    return VXM_OK;
}

/* Without a number, a file gives the image whose planes it holds. */
static vxm_status choose_image(const assembly *job, int64_t *wanted)
{
    vxm_array *array = job->array;
    const vxm_ome *ome = &job->ome;
    const vxm_ome_share own =
        ome->by_id.count > ome->by_name.count || ome->by_id.count == 1 ? ome->by_id : ome->by_name;
    VXM_TRY(vxm_tiff_named_image(array, ome->image_count, wanted));
    if (*wanted >= 0)
        return VXM_OK;
    *wanted = own.first;
    if (ome->image_count > 1 && own.count == 1)
        VXM_FILE_NOTICE(array, VXM_NOTE, "%s holds image %" PRId64 " of the %" PRId64 " that its OME-XML describes",
                        array->path, own.first, ome->image_count);
    else if (ome->image_count > 1 && own.count == 0 && job->image->file && ome->runs)
        return vxm_tiff_refuse_images(array, ome->image_count, ome->list.text);
    else if (ome->image_count > 1)
        VXM_FILE_NOTICE(array, VXM_WARNING,
                        "%s holds %" PRId64 " images: %s%s. Taking image %" PRId64
                        "; choose by number, as in %s:%" PRId64,
                        array->path, ome->image_count, ome->list.text,
                        ome->image_count > VXM_TIFF_LISTED ? "; ..." : "", own.first, array->path, own.first);
    return VXM_OK;
}

static vxm_status parse(assembly *job, const char *xml)
{
    vxm_array *array = job->array;
    int64_t wanted;
    if (!xml)
        VXM_TRY(load_xml(job, array->path, (char **)&xml));
    VXM_TRY(vxm_ome_parse(array, &job->owner, xml, NULL, 0, &job->ome));
    const vxm_phrase id = job->ome.id;
    const bool elsewhere = job->ome.metadata_file && !job->ome.image_count && !array->in_series;
    if (elsewhere) {
        char *path;
        VXM_TRY(path_beside(job, &job->owner, job->ome.metadata_file, &path));
        if (vxm_path_is_absent(path))
            return refuse_missing(job, path, "");
        VXM_TRY(load_xml(job, path, (char **)&xml));
        VXM_TRY(vxm_ome_parse(array, &job->owner, xml, id.text, 0, &job->ome));
    }
    VXM_TRY(choose_image(job, &wanted));
    return wanted ? vxm_ome_parse(array, &job->owner, xml, elsewhere ? id.text : NULL, wanted, &job->ome) : VXM_OK;
}

/* Angles, phases, tiles or lifetimes that are folded into z or t are neither, so the user must say what to do. */
static vxm_status add_dimensions(const assembly *job)
{
    vxm_array *array = job->array;
    for (int place = 2; place >= 0; place--) {
        const vxm_ome_modulo *modulo = &job->ome.modulo[axis_at(job, place)];
        const char axis = job->ome.order[place];
        if (modulo->size > 1 && job->size[place] > 1 && !array->options->axes)
            return VXM_BAD_FILE(
                array,
                "(OME-TIFF) folds %" PRId64 " steps of '%s' into each of its %" PRId64 " along %c. Say "
                "what its %" PRId64 " pages are with --axes, in the order %c, %c, %c, as in %c,c=%" PRId64 ",y,x",
                modulo->size, modulo->type.text, job->size[place] / modulo->size, axis, job->image->page_count,
                job->ome.order[2], job->ome.order[1], job->ome.order[0], axis, modulo->size);
        if (job->size[place] > 1)
            vxm_array_add_dimension(array, axis, job->size[place], 1);
    }
    return VXM_OK;
}

/* Each channel of the XML may stand for several samples. */
static vxm_status keep_metadata(vxm_array *array, const vxm_ome *ome, int samples)
{
    vxm_metadata *metadata;
    vxm_channel *channels;
    int64_t count = 0;
    bool described = false;
    array->info = ome->info;
    for (int extra = 0; extra < VXM_EXTRAS; extra++)
        VXM_TRY(vxm_array_note_extra(array, (vxm_extra)extra, ome->extras.text[extra] ? ome->extras.text[extra] : ""));
    VXM_TRY(vxm_set_description(array, ome->description ? ome->description : ""));
    VXM_TRY(vxm_set_stage_position(array, ome->stage_position));
    if (ome->time_offset != 0) {
        VXM_TRY(vxm_edit_metadata(array->owner, &array->info, &metadata));
        metadata->time_offset = ome->time_offset;
    }
    for (const vxm_ome_channel *at = ome->channels; at; at = at->next, count++)
        described |= at->channel.name || at->channel.excitation > 0 || at->channel.emission > 0 || at->channel.colour;
    const int repeats = count == ome->info.size[VXM_C] ? 1 : samples;
    if (!described || count * repeats != ome->info.size[VXM_C])
        return VXM_OK;
    VXM_TRY(vxm_new_channels(array, count * repeats, &channels));
    for (const vxm_ome_channel *at = ome->channels; at; at = at->next) {
        for (int sample = 0; sample < repeats; sample++)
            *channels++ = at->channel;
    }
    return vxm_own_metadata(array->owner, &array->info);
}

static vxm_status assemble(assembly *job, const char *xml)
{
    vxm_array *array = job->array;
    VXM_TRY(vxm_path_folder(&job->owner, array->path, &job->folder));
    VXM_TRY(parse(job, xml));
    VXM_TRY(list_runs(job));
    if (!job->ome.order[0])
        return VXM_OK;
    /* Where the user's pattern arranges the files, each stands for its own pages only. */
    if (array->in_series && by_file(job->runs[0], job->runs[job->run_count - 1]))
        return keep_metadata(array, &job->ome, 1);
    for (int64_t next = 0; next < job->run_count;) {
        vxm_owner owner = {.runtime = array->runtime};
        const vxm_status status = read_file(job, &owner, &next);
        vxm_empty(&owner);
        VXM_TRY(status);
    }
    if (!job->image->pages)
        return VXM_BAD_FILE(array, "lacks all the planes that its OME-XML states. Copy or export it again");
    array->format = "OME-TIFF";
    VXM_TRY(keep_metadata(array, &job->ome, job->image->layout.samples));
    return add_dimensions(job);
}

vxm_status vxm_ome_read(vxm_array *array, const char *xml, vxm_tiff_image *image)
{
    assembly job = {.array = array, .owner.runtime = array->runtime, .xml_path = array->path, .image = image};
    const vxm_status status = assemble(&job, xml);
    vxm_empty(&job.owner);
    return status;
}

static vxm_status open_companion(vxm_array *array, vxm_stream stream, const vxm_head *head)
{
    (void)stream, (void)head;
    vxm_tiff_image *image;
    VXM_NEW(array->owner, image, 1);
    VXM_TRY(vxm_ome_read(array, NULL, image));
    if (!image->pages)
        return VXM_BAD_FILE(array, "is OME-XML that describes no image in TIFF files. Open one of those instead");
    return vxm_tiff_serve(array, image);
}

const vxm_format vxm_format_ome = {.name = "OME-XML", .recognise = recognise, .open = open_companion};
