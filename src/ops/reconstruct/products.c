/* What a reconstruction writes: the volume, and on request the coverage, the poses and a picture. */
#include "ops/inspect/inspect.h"
#include "ops/reconstruct/reconstruct.h"
#include "workflow/workflow.h"

enum { FIRST_OF_MATRIX = 7 };
static const char *const columns[] = {"stack", "slice", "package", "pixels", "weight", "correlation", "gain",
                                      "m00",   "m01",   "m02",     "m03",    "m10",    "m11",         "m12",
                                      "m13",   "m20",   "m21",     "m22",    "m23",    NULL};

static const char *path_of(const vxm_reconstruction *r, const char *name)
{
    return vxm_arg_of(&r->args, name)->text;
}

static vxm_status check_places(const vxm_reconstruction *r, vxm_claims *claims)
{
    const char *const names[] = {"the volume", "the coverage", "the poses", "the picture"};
    const char *const paths[] = {r->path, path_of(r, "coverage"), path_of(r, "poses"), path_of(r, "picture")};
    for (int output = 0; output < VXM_COUNT(paths); output++) {
        char *folder;
        vxm_disk disk;
        if (!paths[output])
            continue;
        for (int i = 0; i < r->count + r->mask_count; i++)
            VXM_TRY(vxm_check_not_input(i < r->count ? r->stacks[i] : r->masks[i - r->count], paths[output]));
        VXM_TRY(r->reference ? vxm_check_not_input(r->reference, paths[output]) : VXM_OK);
        VXM_TRY(vxm_claim(claims, paths[output], names[output]));
        VXM_TRY(vxm_check_output(r->runtime, paths[output], r->force));
        if (output < 2)
            continue;
        if (!vxm_ends_with(paths[output], output == 2 ? ".csv" : ".png") || vxm_path_look(paths[output]).folder)
            return VXM_FAIL(r->runtime, VXM_ERROR_USAGE,
                            "%s cannot hold %s, which must be a file whose name ends in %s", paths[output],
                            names[output], output == 2 ? ".csv" : ".png");
        VXM_TRY(vxm_path_folder(&claims->owner, paths[output], &folder));
        VXM_TRY(vxm_disk_of(r->runtime, folder, &disk));
    }
    return vxm_check_claims(claims);
}

vxm_status vxm_check_products(vxm_reconstruction *r)
{
    vxm_claims claims = {.owner.runtime = r->runtime};
    if (path_of(r, "reference")) {
        VXM_TRY(vxm_open(r->context, path_of(r, "reference"), NULL, &r->reference));
        VXM_TRY(vxm_own_volume(&r->owner, r->reference));
        if (r->reference->info.size[VXM_Z] == 1 || vxm_info_frames(&r->reference->info) > 1)
            return VXM_FAIL(r->runtime, VXM_ERROR_INPUT, "the reference, %s, is %s, but must be one volume",
                            path_of(r, "reference"), vxm_size_text(r->reference->info.size).text);
    }
    const vxm_status status = check_places(r, &claims);
    vxm_empty(&claims.owner);
    return status;
}

static vxm_status write_volumes(const vxm_reconstruction *r, vxm_commit *commit)
{
    const bool dry_run = !commit;
    const char *options[2][VXM_COUNT(r->write_options) + 2] = {
        {"dry-run", dry_run ? "yes" : "no"}, {"force", r->force ? "yes" : "no", "dry-run", dry_run ? "yes" : "no"}};
    const char **end = options[0] + 2;
    for (const char *const *pair = r->write_options; *pair; pair += 2) {
        if (strcmp(*pair, "dry-run") != 0)
            *end++ = pair[0], *end++ = pair[1];
    }
    vxm_volume *const volumes[] = {r->volume, r->coverage};
    const char *const paths[] = {r->path, path_of(r, "coverage")}, *const *const lists[] = {options[0], options[1]};
    const int first = !r->path, count = !!paths[0] + !!paths[1];
    if (dry_run || count == 0)
        return vxm_write_all(volumes + first, paths + first, lists + first, count);
    return vxm_write_into(commit, volumes + first, paths + first, lists + first, count);
}

vxm_status vxm_plan_volumes(vxm_reconstruction *r)
{
    const vxm_lattice *grid = &r->scene.grid;
    const vxm_affine to_scene = vxm_lattice_map(grid), world = vxm_compose(&r->scene.frame, &to_scene);
    vxm_info info = {{grid->size[0], grid->size[1], grid->size[2], 1, 1},
                     VXM_FLOAT32,
                     .voxel_size = {grid->step, grid->step, grid->step},
                     VXM_MILLIMETRE};
    const vxm_box whole = vxm_box_of(info.size);
    VXM_NEW(&r->graph->owner, r->buffers, 2);
    for (int i = 0; i < 2; i++) {
        info.placement[i].space = 1;
        memcpy(info.placement[i].matrix, world.m, sizeof world.m);
    }
    for (int i = 0; i < 2; i++) {
        const vxm_store store = vxm_store_of_memory(&r->buffers[i], VXM_FLOAT32, &whole);
        VXM_TRY(vxm_add_source(r->graph, &info, &store, i ? &r->coverage : &r->volume));
        r->graph->origin = r->volume;
    }
    return write_volumes(r, NULL);
}

static vxm_status describe_slice(void *state, int64_t row, double *values)
{
    const vxm_reconstruction *r = state;
    const vxm_slice *slice = &r->scene.slices[row];
    const vxm_scan *scan = &r->scene.scans[slice->scan];
    vxm_affine map;
    vxm_invert(&r->scene.frame, &map);
    map = vxm_compose(&slice->pose, &map);
    map = vxm_compose(&r->scene.frame, &map);
    map = vxm_compose(&r->to_output, &map);
    const double facts[FIRST_OF_MATRIX] = {slice->scan + 1,
                                           slice->index,
                                           slice->index % VXM_MAX(scan->interleave, 1),
                                           rint(slice->pixels),
                                           slice->weight,
                                           slice->pixels > 0 ? slice->correlation : NAN,
                                           scan->scale * exp(scan->log_gain + slice->log_gain) / r->scene.unit};
    memcpy(values, facts, sizeof facts);
    memcpy(values + FIRST_OF_MATRIX, map.m, sizeof map.m);
    return VXM_OK;
}

vxm_status vxm_write_reconstruction(vxm_reconstruction *r)
{
    vxm_commit commit = {.owner = &r->owner};
    vxm_csv_writer *poses;
    r->buffers[0].data = r->scene.volume;
    r->buffers[1].data = r->scene.coverage;
    r->to_output = VXM_IDENTITY;
    VXM_TRY(r->reference ? vxm_move_to_reference(r) : VXM_OK);
    if (path_of(r, "poses")) {
        VXM_TRY(vxm_csv_prepare(&r->owner, path_of(r, "poses"), r->force, columns, &poses));
        VXM_TRY(vxm_csv_start(poses));
        VXM_TRY(vxm_csv_append(poses, r->scene.slice_count, VXM_MIB, 0, describe_slice, r));
        VXM_TRY(vxm_csv_finish(poses, &commit));
    }
    VXM_TRY(write_volumes(r, &commit));
    if (path_of(r, "picture"))
        VXM_TRY(vxm_write_preview(&commit, r->volume, NULL, path_of(r, "picture"), r->force));
    return vxm_commit_run(&commit);
}

static json_t *describe_scan(const vxm_scene *scene, int index, bool ran)
{
    const vxm_scan *scan = &scene->scans[index];
    const vxm_standing standing = vxm_standing_of(scene, index, index + 1);
    json_t *facts =
        json_pack("{so sI sf sf sf}", "file", vxm_json_text(scan->name), "slices", (json_int_t)scan->size[2], "spacing",
                  scan->spacing[2], "thickness", scan->thickness, "noise", scan->noise * scan->scale);
    if (!ran)
        return facts;
    facts = vxm_json_with(facts, "packages", scan->interleave ? json_integer(scan->interleave) : json_null());
    facts = vxm_json_with(facts, "used_slices", json_integer(standing.used));
    facts = vxm_json_with(facts, "rejected_slices", json_integer(standing.rejected));
    facts = vxm_json_with(facts, "weight", vxm_json_number(standing.weight));
    facts = vxm_json_with(facts, "correlation", vxm_json_number(standing.correlation));
    return vxm_json_with(facts, "correlation_with_others", vxm_json_number(scene->checked ? standing.check : NAN));
}

vxm_status vxm_remember_reconstruction(const vxm_reconstruction *r)
{
    const vxm_scene *scene = &r->scene;
    const int64_t *size = scene->grid.size;
    json_t *given = json_object(), *stacks = json_array();
    for (const char *const *pair = r->options; pair && *pair; pair += 2)
        given = vxm_json_with(given, pair[0], vxm_json_text(pair[1]));
    for (int i = 0; i < scene->scan_count; i++)
        stacks = vxm_json_append(stacks, describe_scan(scene, i, !r->dry_run));
    json_decref(r->context->steps);
    r->context->steps = json_pack(
        "[{ss so so si sf s[III] so sI sI}]", "operation", "reconstruct", "options", given, "stacks", stacks,
        "template", scene->template_scan + 1, "resolution", scene->grid.step, "size", (json_int_t)size[0],
        (json_int_t)size[1], (json_int_t)size[2], "residual", vxm_json_number(r->dry_run ? NAN : scene->residual),
        "region_voxels", (json_int_t)scene->wanted, "uncovered_voxels", (json_int_t)scene->gaps);
    return r->context->steps ? VXM_OK : VXM_FAIL(r->runtime, VXM_ERROR_SPACE, "out of memory while writing a report");
}
