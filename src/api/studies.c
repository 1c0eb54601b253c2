/* The public calls that apply permute or reconstruct and run it at once. */
#include "api/context.h"

/* The arguments of one such call, sorted into those of vxm_apply and those of vxm_write. */
typedef struct call {
    vxm_owner owner;
    vxm_context *context;
    const vxm_operation *operation;
    int input_count, word_count;
    vxm_volume **inputs;
    const char **parameters;
    vxm_option_list for_result, for_all;
} call;

static vxm_status begin(call *c, const char *name, int volumes, const char *const *options)
{
    int words = 0;
    c->operation = vxm_find_operation(name);
    while (options && options[words] && options[words + 1])
        words += 2;
    if (volumes < 0 || (options && options[words]))
        return VXM_FAIL(c->owner.runtime, VXM_ERROR_USAGE,
                        "%s was given fewer inputs than none, or an option without a value", name);
    VXM_NEW(&c->owner, c->inputs, volumes); /* NOLINT(bugprone-sizeof-expression) */
    VXM_NEW(&c->owner, c->parameters, words + 2 * (int64_t)volumes + 1);
    vxm_pick_options(&c->for_all, options, vxm_job_options);
    c->for_result = c->for_all;
    vxm_pick_options(&c->for_result, options, vxm_packing_options);
    for (int i = 0; i < words; i += 2) {
        if (vxm_option(c->for_result.pairs, options[i]) || vxm_output_of(c->operation, options[i]))
            continue;
        c->parameters[c->word_count++] = options[i];
        c->parameters[c->word_count++] = options[i + 1];
    }
    return VXM_OK;
}

static vxm_status add_volumes(call *c, const char *name, vxm_volume *const *volumes, int count)
{
    for (int i = 0; i < count; i++) {
        c->parameters[c->word_count++] = name;
        VXM_TRY(vxm_own_text(&c->owner, (char **)&c->parameters[c->word_count++], "@%d", c->input_count));
        c->inputs[c->input_count++] = volumes ? volumes[i] : NULL;
    }
    return VXM_OK;
}

static vxm_status apply(call *c, const char *name, vxm_volume *const *inputs, int count, const char *const *parameters,
                        vxm_volume **result)
{
    VXM_TRY(vxm_apply(c->context, name, inputs, count, parameters, result));
    return vxm_own_volume(&c->owner, *result);
}

static vxm_status permute(call *c, vxm_volume *const *subjects, const char *const *paths, int count, vxm_volume *mask,
                          const char *root, const char *const *options)
{
    vxm_volume *study;
    VXM_TRY(begin(c, "permute", count < 0 ? count : count + 1, options));
    VXM_TRY(add_volumes(c, "subjects", subjects, paths ? 0 : count));
    for (int i = 0; i < count && paths; i++) {
        c->parameters[c->word_count++] = "subjects";
        c->parameters[c->word_count++] = paths[i];
    }
    VXM_TRY(add_volumes(c, "mask", &mask, mask != NULL));
    VXM_TRY(apply(c, "permute", c->inputs, c->input_count, c->parameters, &study));
    return vxm_write(study, root ? root : "", c->for_result.pairs);
}

vxm_status vxm_permute(vxm_context *context, vxm_volume *const *subjects, int count, vxm_volume *mask, const char *root,
                       const char *const *options)
{
    call c = {{.runtime = vxm_begin_call(context)}, .context = context};
    const vxm_status status = permute(&c, subjects, NULL, count, mask, root, options);
    vxm_empty(&c.owner);
    return status;
}

vxm_status vxm_permute_files(vxm_context *context, const char *const *paths, int count, vxm_volume *mask,
                             const char *root, const char *const *options)
{
    call c = {{.runtime = vxm_begin_call(context)}, .context = context};
    const vxm_status status = permute(&c, NULL, paths, count, mask, root, options);
    vxm_empty(&c.owner);
    return status;
}

/* Writes the result and the further outputs that have a path. With none, it only runs. */
static vxm_status write_outputs(call *c, vxm_volume *result, const char *path, const char *const *options, bool dry_run)
{
    vxm_volume *volumes[VXM_MAX_TARGETS] = {result};
    const char *paths[VXM_MAX_TARGETS] = {path};
    const char *const *lists[VXM_MAX_TARGETS] = {c->for_result.pairs};
    int count = path != NULL;
    for (const char *const *name = vxm_output_names(result); *name; name++) {
        paths[count] = vxm_option(options, *name);
        lists[count] = c->for_all.pairs;
        if (paths[count])
            VXM_TRY(apply(c, *name, &result, 1, NULL, &volumes[count++]));
    }
    if (count)
        return vxm_write_all(volumes, paths, lists, count);
    VXM_TRY(vxm_job_prepare(result, dry_run));
    return vxm_remember_steps(&result, 1);
}

static vxm_status reconstruct(call *c, const char *path, const char *const *options, vxm_volume **result)
{
    vxm_engine *engine = &c->context->engine;
    vxm_volume *volume;
    bool dry_run = false;
    VXM_TRY(vxm_parse_switch(c->owner.runtime, options, "dry-run", &dry_run));
    engine->job_follows = !dry_run;
    const vxm_status status = apply(c, "reconstruct", c->inputs, c->input_count, c->parameters, &volume);
    engine->job_follows = false;
    VXM_TRY(status);
    VXM_TRY(write_outputs(c, volume, path, options, dry_run));
    if (result && !dry_run) {
        vxm_share_volume(volume); /* the caller's, beside the owner's */
        *result = volume;
    }
    return VXM_OK;
}

vxm_status vxm_reconstruct(vxm_context *context, vxm_volume *const *stacks, int count, vxm_volume *const *masks,
                           int mask_count, const char *path, const char *const *options, vxm_volume **result)
{
    call c = {{.runtime = vxm_begin_call(context)}, .context = context};
    if (result)
        *result = NULL;
    vxm_status status = begin(&c, "reconstruct", count < 0 || mask_count < 0 ? -1 : count + mask_count, options);
    if (status == VXM_OK)
        status = add_volumes(&c, "stacks", stacks, count);
    if (status == VXM_OK)
        status = add_volumes(&c, "masks", masks, mask_count);
    if (status == VXM_OK)
        status = reconstruct(&c, path, options, result);
    vxm_empty(&c.owner);
    return status;
}
