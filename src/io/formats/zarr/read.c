/* Opening a Zarr store: finding the one array that is meant, and the OME group that describes it. */
#include "io/attributes.h"
#include "io/formats/zarr/zarr.h"

#include <string.h>

/* A walk through groups that stops at arrays and at OME images. */
typedef struct search {
    vxm_array *array;
    vxm_owner *owner;
    const char *folder;
    int depth;
    int64_t count;
    char *found;
    vxm_phrase list;
} search;

enum { MOST_CANDIDATES = 1000 };

static vxm_status try_name(void *state, const char *name, bool *stop)
{
    search *job = state;
    const char *folder = job->folder;
    char *path;
    vxm_zarr_node node;
    VXM_TRY(vxm_own_text(job->owner, &path, "%s/%s", folder, name));
    VXM_TRY(vxm_zarr_load_node(job->owner, path, &node));
    if (node.is_array || vxm_ngff_image(&node)) {
        job->found = path;
        if (job->count++ < 12)
            vxm_append(job->list.text, sizeof job->list.text, "%s%s", job->count > 1 ? ", " : "",
                       path + strlen(job->array->path));
    } else if (node.version) {
        if (++job->depth > VXM_ZARR_MOST_DEPTH)
            return VXM_BAD_FILE(job->array, "has groups nested past the limit of %d", VXM_ZARR_MOST_DEPTH);
        job->folder = path;
        VXM_TRY(vxm_folder_visit(job->array->runtime, path, try_name, job));
        job->folder = folder;
        job->depth--;
    }
    *stop = job->count >= MOST_CANDIDATES;
    return VXM_OK;
}

static vxm_status find_only_image(vxm_array *array, vxm_owner *owner, vxm_zarr_node *node)
{
    search job = {.array = array, .owner = owner, .folder = node->path};
    VXM_TRY(vxm_folder_visit(array->runtime, node->path, try_name, &job));
    if (job.count == 0)
        return VXM_BAD_FILE(array, "is a Zarr group with no array in it. Copy or export it again");
    if (job.count > 1)
        return VXM_BAD_FILE(array, "holds several images: %s%s. Name one, as in %s:%s", job.list.text,
                            job.count > 12 ? " and more" : "", array->path, job.found + strlen(array->path));
    return vxm_zarr_load_node(owner, job.found, node);
}

static vxm_status enter_first_level(vxm_array *array, vxm_owner *owner, vxm_zarr_node *node)
{
    const vxm_zarr_node group = *node;
    const char *level = vxm_zarr_text(json_array_get(json_object_get(vxm_ngff_image(&group), "datasets"), 0), "path");
    char *path;
    VXM_TRY(vxm_own_text(owner, &path, "%s/%s", group.path, level));
    VXM_TRY(vxm_zarr_load_node(owner, path, node));
    if (!node->is_array)
        return VXM_BAD_FILE(array, "lacks the array '%.60s' that its OME metadata names. Copy or export it again",
                            level);
    return VXM_OK;
}

/* A level that was named directly is described by a group just above it. */
static vxm_status describe_from_above(vxm_array *array, vxm_owner *owner, const char *path, bool *found)
{
    char *whole;
    char *above;
    VXM_TRY(vxm_path_resolve(owner, path, &whole));
    VXM_TRY(vxm_own_text(owner, &above, "%s", whole));
    for (int up = 0; up < 3 && !*found && strrchr(above, '/'); up++) {
        vxm_zarr_node group;
        *strrchr(above, '/') = '\0';
        if (!vxm_is_zarr(above))
            continue;
        VXM_TRY(vxm_zarr_load_node(owner, above, &group));
        VXM_TRY(vxm_ngff_read(array, owner, &group, whole + strlen(above) + 1, found));
    }
    return VXM_OK;
}

/* `group` is the array itself, unless an OME image was named. */
static vxm_status describe(vxm_array *array, vxm_owner *owner, const vxm_zarr_node *group, const vxm_zarr_node *node)
{
    bool found = false;
    vxm_name_axes_by_list(array, json_object_get(node->attributes, "_ARRAY_DIMENSIONS"));
    vxm_name_axes_by_list(array, json_object_get(node->metadata, "dimension_names"));
    VXM_TRY(group->is_array ? describe_from_above(array, owner, node->path, &found)
                            : vxm_ngff_read(array, owner, group, node->path + strlen(group->path) + 1, &found));
    if (found)
        return VXM_OK;
    VXM_TRY(vxm_follow_conventions(array, node->attributes));
    return vxm_zarr_keep_attributes(array, owner, node, 0);
}

static vxm_status open_store(vxm_array *array, vxm_owner *owner)
{
    vxm_zarr_node node;
    char *path;
    const char *member = array->member ? array->member + strspn(array->member, "/") : "";
    VXM_TRY(vxm_own_text(owner, &path, "%s%s%s", array->path, *member ? "/" : "", member));
    VXM_TRY(vxm_zarr_load_node(owner, path, &node));
    if (!node.version)
        return VXM_BAD_FILE(array, "has no array or group named '%s'. Leave the name out for a list", member);
    array->member_found = true;
    if (!node.is_array && !vxm_ngff_image(&node))
        VXM_TRY(find_only_image(array, owner, &node));
    const vxm_zarr_node group = node;
    if (!node.is_array)
        VXM_TRY(enter_first_level(array, owner, &node));
    VXM_TRY(vxm_array_note_input(array, array->path, NULL));
    VXM_TRY(vxm_array_note_input(array, group.path, NULL));
    VXM_TRY(
        vxm_copy_link(array->owner, &(vxm_file_link){vxm_path_look(node.path).id, .chunks = node.path}, &array->files));

    vxm_zarr_layout layout = {.path = node.path};
    array->format = node.version == 2 ? "Zarr 2" : "Zarr 3";
    VXM_TRY(vxm_zarr_read_layout(array, &node, &layout));
    VXM_TRY(describe(array, owner, &group, &node));
    return vxm_zarr_serve(array, &layout);
}

vxm_status vxm_zarr_open(vxm_array *array)
{
    vxm_owner owner = {.runtime = array->runtime};
    const vxm_status status = open_store(array, &owner);
    vxm_empty(&owner);
    return status;
}

const vxm_format vxm_format_zarr = {
    .name = "Zarr", .extensions = (const char *const[]){".zarr", NULL}, .prepare = vxm_zarr_prepare};
