/* Serving a series as one array: the dimensions that count its files, and then those that all its files share. Each
 * lane holds one file open and takes every n-th, so a series may have more files than a process may open. */
#include "base/pool.h"
#include "io/formats/series/series.h"

#include <inttypes.h>
#include <string.h>

enum { FILE_OVERHEAD = 300 << 10 };
enum { T, C, Z };

typedef struct lane {
    vxm_owner owner;
    vxm_array part;
    vxm_info grid; /* the part's, with its size and extras */
    vxm_series_orientation orientation;
    int64_t file; /* the one that is open, or -1 */
} lane;

typedef struct stack {
    vxm_array *array;
    vxm_series series;
    vxm_read_options options;
    int outer;          /* dimensions that count the files */
    vxm_array first;    /* closed: only its description is of use */
    vxm_info grid;      /* the first's */
    int64_t reoriented; /* files */
    vxm_series_track track;
    vxm_channel *channels; /* of all files; or NULL */
    int lane_count;
    lane *lanes;
    const vxm_slab *slab; /* these two: of the current read */
    char *to;
} stack;

static void close_lane(lane *own)
{
    vxm_empty(&own->owner);
    own->file = -1;
}

static void close_lanes(void *object)
{
    const stack *all = object;
    for (int i = 0; i < all->lane_count; i++)
        close_lane(&all->lanes[i]);
}

static vxm_phrase shape_text(const vxm_array *part)
{
    vxm_phrase text = {{0}};
    for (int d = part->rank - 1; d >= 0; d--)
        vxm_append(text.text, sizeof text.text, "%" PRId64 "%s", part->shape[d], d ? "x" : " ");
    vxm_append(text.text, sizeof text.text, "%s", vxm_type_names[part->info.type]);
    return text;
}

static bool has_axis(const vxm_array *part, char axis)
{
    const char *found = strchr(part->axes, axis);
    return found && part->shape[found - part->axes] > 1;
}

static vxm_status read_grid(lane *own)
{
    own->grid = own->part.info;
    for (int axis = 0; axis < VXM_AXES; axis++) {
        own->grid.size[axis] = 1;
        for (int d = 0; d < own->part.rank; d++)
            own->grid.size[axis] *= own->part.axes[d] == "xyzct"[axis] ? own->part.shape[d] : 1;
    }
    return vxm_apply_extras(&own->owner, &own->part.extras, &own->grid);
}

static bool runs_along_z(const stack *all)
{
    const bool *named = all->series.named;
    return named[Z] || (!named[T] && !named[C] && !has_axis(&all->first, 'z'));
}

static vxm_status compare_with_first(const stack *all, lane *own)
{
    const vxm_array *first = &all->first;
    const vxm_array *part = &own->part;
    const bool matched = vxm_series_match(&all->grid, &own->grid, runs_along_z(all), &own->orientation);
    bool alike = part->info.type == first->info.type && part->rank == first->rank;
    for (int d = 0; alike && d < first->rank; d++) {
        const int dimension = vxm_series_dimension(first, d, part, &own->orientation);
        alike = dimension >= 0 && part->shape[dimension] == first->shape[d];
    }
    if (!alike)
        return VXM_BAD_FILE(all->array, "is not one stack: %s is %s, but %s is %s. Move the files that do not belong",
                            first->path, shape_text(first).text, part->path, shape_text(part).text);
    const bool oriented = vxm_info_placement(&all->grid) && !all->grid.origin_only;
    if (matched || all->options.pairs_by_index || (all->options.states_voxel_size && !oriented))
        return VXM_OK;
    return VXM_BAD_FILE(all->array,
                        "is not on one grid: %s is %s, but %s is %s. Resample it: voxmill resample %s NEW --like %s. "
                        "Or, if they do match voxel for voxel, %s",
                        part->path, vxm_grid_text(&own->grid).text, first->path, vxm_grid_text(&all->grid).text,
                        part->path, first->path, oriented ? "add --pair-by index" : "state their --voxel-size");
}

static vxm_status open_part(const stack *all, lane *own, int64_t file)
{
    const vxm_array *first = &all->first;
    close_lane(own);
    own->part = (vxm_array){.owner = &own->owner,
                            .runtime = own->owner.runtime,
                            .path = all->series.files[file].path,
                            .member = all->array->member,
                            .options = &all->options,
                            .in_series = true,
                            .quiet = first->rank > 0};
    VXM_TRY(vxm_array_open(&own->part));
    VXM_TRY(read_grid(own));
    if (first->rank)
        VXM_TRY(compare_with_first(all, own));
    own->file = file;
    return VXM_OK;
}

static vxm_status verify_lane(lane *own)
{
    return own->file >= 0 && own->part.verify ? own->part.verify(&own->part) : VXM_OK;
}

static vxm_status run_lane(void *state, int64_t index, int worker)
{
    (void)worker;
    const stack *all = state;
    lane *own = &all->lanes[index];
    vxm_slab within = {0};
    memcpy(within.first, all->slab->first + all->outer, (size_t)all->first.rank * sizeof(int64_t));
    memcpy(within.count, all->slab->count + all->outer, (size_t)all->first.rank * sizeof(int64_t));
    const int64_t bytes = vxm_slab_values(&within, all->first.rank) * vxm_type_size(all->first.info.type);
    for (int64_t i = 0; i < vxm_slab_values(all->slab, all->outer); i++) {
        const int64_t file = vxm_slab_position(all->slab, all->array->shape, all->outer, i);
        if (file % all->lane_count != index)
            continue;
        VXM_TRY(vxm_check_cancelled(all->array->runtime));
        if (own->file != file) {
            VXM_TRY(verify_lane(own));
            VXM_TRY(open_part(all, own, file));
        }
        vxm_owner owner = {.runtime = all->array->runtime};
        char *to = all->to + i * bytes;
        const vxm_status status =
            own->orientation.moved
                ? vxm_series_read_reoriented(&all->first, &own->part, &own->orientation, &within, &owner, to)
                : own->part.read(&own->part, &within, to);
        vxm_empty(&owner);
        VXM_TRY(status);
    }
    return VXM_OK;
}

static vxm_status read_slab(vxm_array *array, const vxm_slab *slab, void *to)
{
    stack *all = array->state;
    all->slab = slab;
    all->to = to;
    return vxm_parallel(array->runtime, all->lane_count, run_lane, all);
}

static vxm_status verify(vxm_array *array)
{
    const stack *all = array->state;
    for (int i = 0; i < all->lane_count; i++)
        VXM_TRY(verify_lane(&all->lanes[i]));
    return VXM_OK;
}

/* The first file of each channel says what that is. */
static vxm_status keep_channels(stack *all, int64_t file, const vxm_info *part)
{
    const int64_t *size = all->series.size;
    const vxm_metadata *own = vxm_metadata_of(part);
    const int64_t count = part->size[VXM_C];
    if (size[C] == 1 || file % size[Z] || file >= size[C] * size[Z] || own->channel_count != count)
        return VXM_OK;
    if (!all->channels)
        VXM_NEW(all->array->owner, all->channels, size[C] * count);
    for (int64_t c = 0; c < count; c++) {
        vxm_channel *channel = &all->channels[file / size[Z] * count + c];
        *channel = own->channels[c];
        if (channel->name)
            VXM_TRY(vxm_own_text(all->array->owner, (char **)&channel->name, "%s", channel->name));
    }
    return VXM_OK;
}

static vxm_status refuse_places(const stack *all, const char *path)
{
    return VXM_BAD_FILE(all->array,
                        "is not one stack: by their headers, its files do not follow each other evenly along z, up to "
                        "%s. Check for a missing or misnumbered one; or, to join them as numbered, add --pair-by index",
                        path);
}

/* The first file's metadata, as far as it is true of them all. */
static vxm_status keep_metadata(stack *all)
{
    vxm_array *array = all->array;
    vxm_metadata *metadata;
    unsigned changes = 0;
    array->info = all->grid;
    if (!vxm_series_place(&all->track, &array->info))
        return refuse_places(all, all->series.files[all->series.size[Z] - 1].path);
    for (int d = 0; d < all->outer; d++) {
        if (array->shape[d] > 1 && array->axes[d] == 'z')
            changes |= VXM_NEW_GRID | VXM_NEW_PLANES;
        else if (array->shape[d] > 1)
            changes |= array->axes[d] == 'c' ? VXM_NEW_CHANNELS : VXM_NEW_TIMES;
    }
    VXM_TRY(vxm_void_metadata(array->owner, &array->info, changes));
    if (!all->channels)
        return VXM_OK;
    VXM_TRY(vxm_edit_metadata(array->owner, &array->info, &metadata));
    metadata->channels = all->channels;
    metadata->channel_count = all->series.size[C] * all->grid.size[VXM_C];
    return VXM_OK;
}

/* Opens every file once, so that a bad one is found before any work. */
static vxm_status check_files(stack *all, int64_t *workspace)
{
    lane *own = &all->lanes[0];
    for (int64_t file = 0; file < all->series.count; file++) {
        VXM_TRY(open_part(all, own, file));
        if (file == 0) {
            all->first = own->part;
            all->grid = own->grid;
            VXM_TRY(vxm_own_text(all->array->owner, (char **)&all->first.format, "%s", own->part.format));
            VXM_TRY(vxm_own_metadata(all->array->owner, &all->grid));
        }
        VXM_TRY(keep_channels(all, file, &own->grid));
        if (file > 0 && file < all->series.size[Z] && runs_along_z(all) && !all->options.pairs_by_index &&
            !vxm_series_follow(&all->track, &all->grid, &own->grid))
            return refuse_places(all, all->series.files[file].path);
        all->reoriented += own->orientation.moved;
        *workspace = VXM_MAX(*workspace, own->part.access.workspace_bytes + FILE_OVERHEAD);
        for (const vxm_file_link *link = own->part.files; link; link = link->next)
            VXM_TRY(vxm_copy_link(all->array->owner, link, &all->array->files));
    }
    close_lane(own);
    if (all->reoriented)
        vxm_notify(all->array->runtime, VXM_NOTE,
                   "%" PRId64 " files of %s are stored otherwise than the first; taking them as %s too",
                   all->reoriented, all->array->path, vxm_orientation_text(vxm_info_placement(&all->grid)).text);
    return VXM_OK;
}

static vxm_status add_dimensions(stack *all)
{
    vxm_array *array = all->array;
    const vxm_array *first = &all->first;
    for (int axis = 0; axis < VXM_SERIES_AXES; axis++) {
        if (all->series.named[axis])
            vxm_array_add_dimension(array, VXM_SERIES_LETTERS[axis], all->series.size[axis], 1);
    }
    if (array->rank == 0 && all->series.count > 1) {
        array->axes_guessed = has_axis(first, 'z');
        vxm_array_add_dimension(array, array->axes_guessed ? 't' : 'z', all->series.count, 1);
    }
    all->outer = array->rank;
    if (all->outer + first->rank > VXM_MAX_RANK)
        return VXM_BAD_FILE(array, "has more than the limit of %d dimensions", VXM_MAX_RANK);
    for (int d = 0; d < first->rank; d++)
        vxm_array_add_dimension(array, first->axes[d], first->shape[d], first->chunk[d]);
    array->axes_guessed |= first->axes_guessed;
    return VXM_OK;
}

/* The files of one OME-TIFF name each other, and the first then stands for the whole folder. */
static vxm_status try_as_one_image(stack *all, bool *whole)
{
    lane *own = &all->lanes[0];
    vxm_array *array = all->array;
    own->part = *array;
    own->part.owner = &own->owner;
    own->part.path = all->series.files[0].path;
    own->part.options = &all->options;
    own->part.quiet = true;
    VXM_TRY(vxm_array_open(&own->part));
    int64_t used = 0;
    for (const vxm_file_link *link = own->part.files; link; link = link->next)
        used++;
    close_lane(own);
    *whole = used >= all->series.count && (!own->part.one_of_several || array->member || all->series.count == 1);
    if (!*whole)
        return VXM_OK;
    array->path = all->series.files[0].path;
    return vxm_array_open(array);
}

static vxm_status keep_options(stack *all)
{
    const char **texts[] = {&all->options.axes, &all->options.raw, &all->options.stored_type};
    all->options = *all->array->options;
    all->options.workspace_limit /= all->array->runtime->threads;
    for (int i = 0; i < VXM_COUNT(texts); i++) {
        if (*texts[i])
            VXM_TRY(vxm_own_text(all->array->owner, (char **)texts[i], "%s", *texts[i]));
    }
    return VXM_OK;
}

vxm_status vxm_series_open(vxm_array *array)
{
    stack *all;
    char *text;
    const int threads = array->runtime->threads;
    VXM_NEW(array->owner, all, 1);
    VXM_NEW(array->owner, all->lanes, threads);
    all->array = array;
    VXM_TRY(keep_options(all));
    for (; all->lane_count < threads; all->lane_count++)
        all->lanes[all->lane_count] = (lane){.owner.runtime = array->runtime, .file = -1};
    VXM_TRY(vxm_defer(array->owner, close_lanes, all));
    VXM_TRY(vxm_series_list(array, &all->series));
    bool whole = false;
    if (vxm_path_look(array->path).folder)
        VXM_TRY(try_as_one_image(all, &whole));
    if (whole)
        return VXM_OK;

    int64_t each = FILE_OVERHEAD;
    VXM_TRY(vxm_series_arrange(array, &all->series));
    VXM_TRY(check_files(all, &each));
    VXM_TRY(add_dimensions(all));
    VXM_TRY(vxm_own_text(array->owner, &text, "%" PRId64 " files of %s", all->series.count, all->first.format));
    all->lane_count = vxm_lane_count(array->runtime, array->options->workspace_limit, each);
    array->format = text;
    VXM_TRY(keep_metadata(all));
    array->access = all->first.access;
    array->access.box_copies += all->reoriented > 0;
    array->access.concurrent = false;
    array->access.workspace_bytes = all->lane_count * each;
    array->read = read_slab;
    array->verify = verify;
    array->state = all;
    return VXM_OK;
}
