/* Opening a store of Zarr or N5: finding the one array that is meant, and the group that describes it. */
#include "base/checksum.h"
#include "base/os.h"
#include "io/attributes.h"
#include "io/formats/zarr/zarr.h"

#include <string.h>

typedef struct opening {
    vxm_array *array;
    vxm_owner *owner; /* of what is needed only meanwhile */
    vxm_site *site;   /* or NULL */
    bool is_n5;       /* where any folder is a group */
} opening;

/* A walk through groups that stops at arrays and at images of several levels. */
typedef struct search {
    const opening *store;
    const char *folder;
    int depth;
    int64_t count;
    char *found;
    vxm_phrase list;
} search;

enum { MOST_CANDIDATES = 1000 };

static vxm_status load_child(const opening *store, const char *folder, const char *name, vxm_zarr_node *node)
{
    char *path;
    VXM_TRY(vxm_own_text(store->owner, &path, "%s%s%s", folder, *name ? "/" : "", name));
    VXM_TRY(vxm_zarr_load_node(store->owner, store->site, path, node));
    if (!node->version && store->is_n5 && (store->site || vxm_path_look(path).folder))
        node->version = VXM_N5;
    return VXM_OK;
}

/* The levels of an N5 pyramid are s0, s1 and so on. */
static vxm_status enter_n5_pyramid(const opening *store, vxm_zarr_node *node)
{
    vxm_zarr_node level;
    if (node->version != VXM_N5 || node->is_array)
        return VXM_OK;
    VXM_TRY(load_child(store, node->path, "s0", &level));
    *node = level.is_array ? level : *node;
    return VXM_OK;
}

static vxm_status try_name(void *state, const char *name, bool *stop)
{
    search *job = state;
    const vxm_array *array = job->store->array;
    const char *folder = job->folder;
    vxm_zarr_node node;
    VXM_TRY(load_child(job->store, folder, name, &node));
    VXM_TRY(enter_n5_pyramid(job->store, &node));
    if (node.is_array || vxm_ngff_image(&node)) {
        job->found = (char *)node.path;
        if (job->count++ < 12)
            vxm_append(job->list.text, sizeof job->list.text, "%s%s", job->count > 1 ? ", " : "",
                       node.path + strlen(array->path));
    } else if (node.version) {
        if (++job->depth > VXM_ZARR_MOST_DEPTH)
            return VXM_BAD_FILE(array, "has groups nested past the limit of %d", VXM_ZARR_MOST_DEPTH);
        job->folder = node.path;
        VXM_TRY(vxm_folder_visit(array->runtime, node.path, try_name, job));
        job->folder = folder;
        job->depth--;
    }
    *stop = job->count >= MOST_CANDIDATES;
    return VXM_OK;
}

/* A site cannot be listed, but bioformats2raw numbers its images. */
static vxm_status find_remote_image(const opening *store, vxm_zarr_node *node)
{
    vxm_zarr_node first, second;
    VXM_TRY(load_child(store, node->path, "0", &first));
    VXM_TRY(load_child(store, node->path, "1", &second));
    if (!vxm_ngff_image(&first) || vxm_ngff_image(&second))
        return VXM_BAD_FILE(
            store->array,
            "is a group, whose contents a server does not list. Name an array or an image within it, as in %s/%s",
            node->path, vxm_ngff_image(&first) ? "0" : "NAME");
    *node = first;
    return VXM_OK;
}

static vxm_status find_only_image(const opening *store, vxm_zarr_node *node)
{
    const vxm_array *array = store->array;
    search job = {store, .folder = node->path};
    VXM_TRY(vxm_folder_visit(array->runtime, node->path, try_name, &job));
    if (job.count == 0)
        return VXM_BAD_FILE(array, "is %s group with no array in it. Copy or export it again",
                            store->is_n5 ? "an N5" : "a Zarr");
    if (job.count > 1)
        return VXM_BAD_FILE(array, "holds several images: %s%s. Name one, as in %s:%s", job.list.text,
                            job.count > 12 ? " and more" : "", array->path, job.found + strlen(array->path));
    return load_child(store, job.found, "", node);
}

static vxm_status enter_first_level(const opening *store, vxm_zarr_node *node)
{
    const char *level = vxm_zarr_text(json_array_get(json_object_get(vxm_ngff_image(node), "datasets"), 0), "path");
    VXM_TRY(load_child(store, node->path, level, node));
    if (!node->is_array)
        return VXM_BAD_FILE(store->array,
                            "lacks the array '%.60s' that its OME metadata names. Copy or export it again", level);
    return VXM_OK;
}

/* Cuts the last name off a path. False at the root of a disk, and on a site at that of the store. */
static bool go_up(const opening *store, char *path)
{
    char *slash = strrchr(path, '/');
    if (!slash || (store->site && (slash[-1] == '/' || vxm_ends_with(path, ".zarr") || vxm_ends_with(path, ".n5"))))
        return false;
    *slash = '\0';
    return true;
}

/* A level that was named directly is described by a group just above it. */
static vxm_status describe_from_above(const opening *store, const vxm_zarr_node *node, bool *found)
{
    char *whole = (char *)node->path, *above;
    vxm_zarr_node group = {0};
    if (!store->site)
        VXM_TRY(vxm_path_resolve(store->owner, node->path, &whole));
    VXM_TRY(vxm_own_text(store->owner, &above, "%s", whole));
    if (node->version == VXM_N5) {
        if (go_up(store, above))
            VXM_TRY(load_child(store, above, "", &group));
        *found = true;
        return vxm_n5_describe(store->array, node, &group);
    }
    for (int up = 0; up < 3 && !*found && go_up(store, above); up++) {
        if (!store->site && !vxm_is_zarr(above))
            continue;
        VXM_TRY(load_child(store, above, "", &group));
        VXM_TRY(vxm_ngff_read(store->array, store->owner, &group, whole + strlen(above) + 1, found));
    }
    return VXM_OK;
}

/* `group` is the array itself, unless an OME image was named. */
static vxm_status describe(const opening *store, const vxm_zarr_node *group, const vxm_zarr_node *node)
{
    vxm_array *array = store->array;
    bool found = false;
    vxm_name_axes_by_list(array, json_object_get(node->attributes, "_ARRAY_DIMENSIONS"));
    vxm_name_axes_by_list(array, json_object_get(node->metadata, "dimension_names"));
    VXM_TRY(group->is_array || node->version == VXM_N5
                ? describe_from_above(store, node, &found)
                : vxm_ngff_read(array, store->owner, group, node->path + strlen(group->path) + 1, &found));
    if (found)
        return VXM_OK;
    if (node->forbidden)
        VXM_WARN(array->runtime, "the server refuses %s/.zattrs, so any voxel size in it is lost", node->path);
    VXM_TRY(vxm_follow_conventions(array, node->attributes));
    return vxm_zarr_keep_attributes(array, store->owner, node, 0);
}

/* A site's chunks cannot be watched. Its metadata is its version, and no two openings share cached results. */
static vxm_status note_inputs(const opening *store, const vxm_zarr_node *group, const vxm_zarr_node *node)
{
    vxm_array *array = store->array;
    const char *text;
    if (store->site) {
        VXM_TRY(vxm_json_line(store->owner, node->metadata, &text));
        return vxm_copy_link(array->owner,
                             &(vxm_file_link){{UINT64_MAX, (uint64_t)(1e9 * vxm_os_seconds())},
                                              .stamp = vxm_crc64(0, text, (int64_t)strlen(text))},
                             &array->files);
    }
    VXM_TRY(vxm_array_note_input(array, array->path, NULL));
    VXM_TRY(vxm_array_note_input(array, group->path, NULL));
    return vxm_copy_link(array->owner, &(vxm_file_link){vxm_path_look(node->path).id, .chunks = node->path},
                         &array->files);
}

/* Asking again, and not as a probe, gives the cause of a refusal. */
static vxm_status refuse_address(const opening *store, const vxm_zarr_node *node)
{
    char *address, first;
    VXM_TRY(vxm_own_text(store->owner, &address, "%s/.zattrs", node->path));
    if (node->forbidden)
        VXM_TRY(vxm_site_fetch(store->site, &(vxm_site_request){address, VXM_WHOLE, 1, .to = &first}));
    return VXM_BAD_FILE(store->array,
                        "is no Zarr or N5 store: the server has no zarr.json, .zarray, .zgroup or "
                        "attributes.json there (HTTP status 404). Other formats must be downloaded first");
}

/* On a site, STORE:/NAME is only another spelling of STORE/NAME. */
static vxm_status open_site(opening *store, const char **path)
{
    char *address;
    VXM_TRY(vxm_site_open(store->array->owner, *path, &store->site));
    VXM_TRY(vxm_own_text(store->owner, &address, "%s", *path));
    for (char *end = address + strlen(address); end[-1] == '/';)
        *--end = '\0';
    char *colon = strstr(strstr(address, "://") + 3, ":/");
    if (colon)
        memmove(colon, colon + 1, strlen(colon));
    *path = address;
    return VXM_OK;
}

static vxm_status open_store(opening *store)
{
    vxm_array *array = store->array;
    const char *path = array->path, *member = array->member ? array->member + strspn(array->member, "/") : "";
    vxm_zarr_node node;
    if (vxm_is_address(path))
        VXM_TRY(open_site(store, &path));
    store->is_n5 = store->site ? strstr(path, ".n5/") != NULL : !vxm_is_zarr(path);
    VXM_TRY(load_child(store, path, member, &node));
    if (!node.version && store->site)
        return refuse_address(store, &node);
    if (!node.version)
        return VXM_BAD_FILE(array, "has no array or group named '%s'. Leave the name out for a list", member);
    array->member_found = true;
    VXM_TRY(enter_n5_pyramid(store, &node));
    if (!node.is_array && !vxm_ngff_image(&node))
        VXM_TRY((store->site ? find_remote_image : find_only_image)(store, &node));
    const vxm_zarr_node group = node;
    if (!node.is_array)
        VXM_TRY(enter_first_level(store, &node));
    VXM_TRY(note_inputs(store, &group, &node));

    vxm_zarr_layout layout = {node.path, .site = store->site};
    array->format = node.version == VXM_N5 ? "N5" : node.version == 2 ? "Zarr 2" : "Zarr 3";
    VXM_TRY((node.version == VXM_N5 ? vxm_n5_read_layout : vxm_zarr_read_layout)(array, &node, &layout));
    VXM_TRY(describe(store, &group, &node));
    return vxm_zarr_serve(array, &layout);
}

vxm_status vxm_zarr_open(vxm_array *array)
{
    vxm_owner owner = {.runtime = array->runtime};
    const vxm_status status = open_store(&(opening){array, .owner = &owner});
    vxm_empty(&owner);
    return status;
}

const vxm_format vxm_format_zarr = {
    .name = "Zarr", .extensions = (const char *const[]){".zarr", NULL}, .prepare = vxm_zarr_prepare};
