/* Opening an HDF5 file: finding the image in it, by its name, by a known layout, or as the only one there is. */
#include "io/formats/hdf5/hdf5.h"

#include <inttypes.h>
#include <string.h>

#define IMARIS "/DataSet/ResolutionLevel 0/TimePoint %d/Channel %d/Data"
#define BIG_DATA_VIEWER "/t%05d/s%02d/0/cells"
enum { MOST_LISTED = 24 };

static const char signature[] = {'\x89', 'H', 'D', 'F', '\r', '\n', '\x1a', '\n'};

/* The signature follows a user block, if there is one, as in MATLAB's files. Its size is 512 times a power of two. */
static bool recognise(const vxm_head *head)
{
    return memcmp(head->bytes, signature, sizeof signature) == 0 ||
           memcmp(head->bytes + 512, signature, sizeof signature) == 0;
}

vxm_status vxm_hdf5_past_head(const vxm_file *file, bool *found)
{
    *found = false;
    for (int64_t offset = 1024; !*found && offset + (int64_t)sizeof signature <= file->size; offset *= 2) {
        char bytes[sizeof signature];
        VXM_TRY(vxm_file_read(file, offset, sizeof bytes, bytes));
        *found = memcmp(bytes, signature, sizeof signature) == 0;
    }
    return VXM_OK;
}

static bool exists(hid_t file, const char *name)
{
    return vxm_h5->H5Lexists(file, name, H5P_DEFAULT) > 0;
}

static vxm_status use_layout(vxm_array *array, vxm_hdf5_image *image, const char *pattern, const char *format)
{
    image->pattern = pattern;
    array->format = format;
    while (exists(image->file, vxm_phrase_of(pattern, image->times, 0).text))
        image->times++;
    while (exists(image->file, vxm_phrase_of(pattern, 0, image->channels).text))
        image->channels++;
    if (exists(image->file, vxm_phrase_of(pattern, image->times + 1, 0).text))
        return VXM_BAD_FILE(array, "lacks time point %d. Name one dataset, as in '%s:%s'", image->times, array->path,
                            vxm_phrase_of(pattern, 0, 0).text);
    return vxm_own_text(image->owner, &image->name, pattern, 0, 0);
}

typedef struct candidates {
    int64_t count;
    char *last;
    char list[VXM_MESSAGE_SIZE / 2];
} candidates;

typedef struct search {
    vxm_array *array;
    const vxm_hdf5_image *image;
    const char *start; /* without a slash at its end */
    candidates images, signals;
} search;

static vxm_status add_candidate(const search *job, candidates *to, const char *name, const vxm_hdf5_dataset *dataset)
{
    if (to->count++ >= MOST_LISTED)
        return VXM_OK;
    VXM_TRY(vxm_own_text(job->image->owner, &to->last, "%s/%s", job->start, name));
    vxm_append(to->list, sizeof to->list, "%s%s", to->count > 1 ? ", " : "", to->last);
    for (int d = VXM_MIN(dataset->rank, VXM_MAX_RANK) - 1; d >= 0; d--)
        vxm_append(to->list, sizeof to->list, "%s%" PRId64 "%s", d == dataset->rank - 1 ? " (" : "", dataset->shape[d],
                   d ? "x" : ")");
    return VXM_OK;
}

/* NeXus marks the data of a group as its signal, on the group or, in older files, on the dataset. */
static vxm_status try_link(search *job, vxm_owner *owner, hid_t start, const char *name, bool soft)
{
    vxm_hdf5_dataset dataset;
    char *parent;
    int depth = 0;
    for (const char *at = name; *at; at++)
        depth += *at == '/';
    if (depth >= VXM_HDF5_MOST_DEPTH)
        return VXM_BAD_FILE(job->array, "has groups nested past the limit of %d", VXM_HDF5_MOST_DEPTH);
    const hid_t object = vxm_hdf5_own(owner, vxm_h5->H5Oopen(start, name, H5P_DEFAULT));
    if (object < 0 && !soft)
        return VXM_BAD_FILE(
            job->array,
            "has a link, %s/%s, that cannot be followed: %s. Restore what is missing, or name a dataset as in %s:/path",
            job->start, name, vxm_hdf5_complaint().text, job->array->path);
    if (!vxm_hdf5_look(owner, object, &dataset) || dataset.rank < 2)
        return vxm_check_cancelled(owner->runtime);
    VXM_TRY(vxm_path_folder(owner, name, &parent));
    const hid_t group = vxm_hdf5_own(owner, vxm_h5->H5Oopen(start, parent, H5P_DEFAULT));
    const char *own = strrchr(name, '/') ? strrchr(name, '/') + 1 : name;
    if (strcmp(vxm_hdf5_text(owner, group, "NX_class"), "NXdata") == 0 &&
        (strcmp(vxm_hdf5_text(owner, group, "signal"), own) == 0 ||
         vxm_hdf5_own(owner, vxm_h5->H5Aopen(object, "signal", H5P_DEFAULT)) >= 0))
        VXM_TRY(add_candidate(job, &job->signals, name, &dataset));
    return soft ? VXM_OK : add_candidate(job, &job->images, name, &dataset);
}

static herr_t visit_link(hid_t start, const char *name, const H5L_info_t *link, void *state)
{
    search *job = state;
    vxm_owner owner = {.runtime = job->array->runtime};
    const vxm_status status = try_link(job, &owner, start, name, link->type == H5L_TYPE_SOFT);
    vxm_empty(&owner);
    return status == VXM_OK ? 0 : -1;
}

static vxm_status search_group(vxm_array *array, vxm_hdf5_image *image, hid_t group)
{
    search job = {.array = array, .image = image, .start = strcmp(image->name, "/") == 0 ? "" : image->name};
    if (vxm_h5->H5Lvisit(group, H5_INDEX_NAME, H5_ITER_INC, visit_link, &job) < 0)
        return VXM_HDF5_FAILURE(array);
    const candidates *found = job.signals.count == 1 ? &job.signals : &job.images;
    if (found->count == 0)
        return VXM_BAD_FILE(array, "holds no dataset of real numbers with two or more dimensions in %s", image->name);
    if (found->count > 1)
        return VXM_BAD_FILE(array, "holds %" PRId64 " images: %s%s. Name one, as in %s:%s", found->count, found->list,
                            found->count > MOST_LISTED ? " and more" : "", array->path, found->last);
    image->name = found->last;
    return VXM_OK;
}

/* Follows NeXus's chain of defaults from the named place, and searches the group where that ends. */
static vxm_status find_from_name(vxm_array *array, vxm_hdf5_image *image)
{
    vxm_owner *owner = image->owner;
    for (int depth = 0;; depth++) {
        const hid_t object = vxm_hdf5_own(owner, vxm_h5->H5Oopen(image->file, image->name, H5P_DEFAULT));
        if (object < 0)
            return VXM_BAD_FILE(array, "has nothing at %s: %s. Leave the name out for a list", image->name,
                                vxm_hdf5_complaint().text);
        if (vxm_h5->H5Iget_type(object) != H5I_GROUP)
            return VXM_OK;
        const char *next = vxm_hdf5_text(owner, object, "default");
        if (!*next || !exists(object, next) || depth == VXM_HDF5_MOST_DEPTH)
            return search_group(array, image, object);
        VXM_TRY(vxm_own_text(owner, &image->name, "%s/%s", image->name[1] ? image->name : "", next));
    }
}

static vxm_status find_image(vxm_array *array, vxm_hdf5_image *image)
{
    const char *member = array->member ? array->member + strspn(array->member, "/") : "";
    array->member_found = true;
    if (!*member && exists(image->file, vxm_phrase_of(IMARIS, 0, 0).text)) {
        VXM_TRY(use_layout(array, image, IMARIS, "Imaris"));
        return vxm_hdf5_read_imaris(array, image);
    }
    if (!*member && exists(image->file, "/minc-2.0"))
        return VXM_BAD_FILE(array,
                            "is in the MINC format, whose scaling and placement voxmill does not read. Convert it "
                            "with mnc2nii, or name /minc-2.0/image/0/image for the stored values");
    const bool viewer = exists(image->file, "/s00/resolutions");
    if (viewer && !*member && exists(image->file, vxm_phrase_of(BIG_DATA_VIEWER, 0, 0).text)) {
        VXM_TRY(use_layout(array, image, BIG_DATA_VIEWER, "BigDataViewer"));
        VXM_TRY(vxm_hdf5_read_viewer(array, image->owner));
    } else {
        VXM_TRY(vxm_own_text(image->owner, &image->name, "/%s", member));
        VXM_TRY(find_from_name(array, image));
    }
    image->is_unsigned = viewer && vxm_ends_with(image->name, "/cells");
    return VXM_OK;
}

static vxm_status check_frame(vxm_array *array, const vxm_hdf5_image *image, const vxm_hdf5_dataset *first,
                              const char *name, vxm_owner *owner)
{
    vxm_hdf5_dataset other;
    VXM_TRY(vxm_hdf5_open_dataset(array, owner, image->file, name, 0, &other));
    if (other.rank != 3 || other.type != first->type || memcmp(other.shape, first->shape, sizeof other.shape) != 0)
        return VXM_BAD_FILE(array, "holds datasets of different sizes or types. Name one, as in '%s:%s'", array->path,
                            name);
    return VXM_OK;
}

static vxm_status add_dimensions(vxm_array *array, const vxm_hdf5_image *image, const vxm_hdf5_dataset *first)
{
    for (int frame = 0; frame < image->times * image->channels; frame++) {
        vxm_owner owner = {.runtime = array->runtime};
        const vxm_phrase name = vxm_phrase_of(image->pattern, frame / image->channels, frame % image->channels);
        const vxm_status status = check_frame(array, image, first, name.text, &owner);
        vxm_empty(&owner);
        VXM_TRY(status);
    }
    if (image->pattern) {
        vxm_array_add_dimension(array, 't', image->times, 1);
        vxm_array_add_dimension(array, 'c', image->channels, 1);
    }
    for (int d = 0; d < first->rank; d++) {
        const int64_t true_size = image->pattern ? image->true_size[2 - d] : 0;
        vxm_array_add_dimension(array, '?', true_size ? VXM_MIN(true_size, first->shape[d]) : first->shape[d],
                                first->chunk[d]);
    }
    return vxm_array_guess_axes(array);
}

static vxm_status open_image(vxm_array *array, vxm_stream stream, vxm_owner *owner)
{
    vxm_hdf5_image image = {.owner = owner};
    vxm_hdf5_dataset first;
    VXM_TRY(vxm_hdf5_open_file(array, array->owner, array->path, &image.file));
    VXM_TRY(find_image(array, &image));
    VXM_TRY(vxm_hdf5_open_dataset(array, array->owner, image.file, image.name, 0, &first));
    VXM_TRY(add_dimensions(array, &image, &first));
    array->info.type = image.is_unsigned && first.type == VXM_INT16 ? VXM_UINT16 : first.type;
    array->info.kind = first.kind;
    VXM_TRY(vxm_hdf5_describe(array, &image, first.id));
    VXM_TRY(vxm_check_cancelled(array->runtime));
    return vxm_hdf5_serve(array, &image, &first, stream);
}

static vxm_status open_hdf5(vxm_array *array, vxm_stream stream, const vxm_head *head)
{
    (void)head;
    vxm_owner owner = {.runtime = array->runtime};
    VXM_TRY(vxm_hdf5_load(array->runtime, array->path));
    vxm_hdf5_enter();
    const vxm_status status = open_image(array, stream, &owner);
    vxm_empty(&owner);
    vxm_hdf5_leave();
    return status;
}

const vxm_format vxm_format_hdf5 = {.name = "HDF5",
                                    .recognise = recognise,
                                    .open = open_hdf5,
                                    .extensions = (const char *const[]){".h5", ".hdf5", ".hdf", ".nxs", NULL},
                                    .prepare = vxm_hdf5_prepare};
