/* Names for volumes and numbers, and steps and formulas of those. */
#include "workflow/clij/scope.h"

#include "ops/table/formula.h"
#include "workflow/parse.h"

#include <inttypes.h>
#include <string.h>

/* An image with more steps behind it is computed now, so that a macro's loop may go on for ever. A small one is
 * computed sooner, since that costs less than planning its steps again for each image that is made from it. */
enum { MOST_LAZY_NODES = 200, MOST_LAZY_NODES_IF_SMALL = 32, SMALL_VOXELS = 1 << 20 };

static void release_scope(void *object)
{
    const vxm_command_scope *scope = object;
    for (int i = 0; i < scope->count; i++)
        vxm_release(scope->values[i].volume);
}

vxm_status vxm_new_scope(vxm_owner *owner, vxm_context *context, vxm_command_scope **scope)
{
    VXM_NEW(owner, *scope, 1);
    (*scope)->context = context;
    return vxm_defer(owner, release_scope, *scope);
}

vxm_status vxm_value_named(vxm_command_scope *scope, const char *name, vxm_named_value **value)
{
    for (*value = scope->values; *value < scope->values + scope->count; ++*value) {
        if (strcmp((*value)->name, name) == 0)
            return VXM_OK;
    }
    if (scope->count == VXM_MOST_SCOPE_VALUES)
        return VXM_FAIL(&scope->context->engine.runtime, VXM_ERROR_USAGE, "the command has too many values");
    vxm_append(scope->values[scope->count++].name, sizeof(*value)->name, "%s", name);
    return VXM_OK;
}

vxm_status vxm_volume_named(vxm_command_scope *scope, const char *name, vxm_volume **volume)
{
    vxm_named_value *value;
    VXM_TRY(vxm_value_named(scope, name, &value));
    *volume = value->volume;
    return *volume ? VXM_OK
                   : VXM_FAIL(&scope->context->engine.runtime, VXM_ERROR_USAGE, "the image %s is missing", name);
}

vxm_status vxm_set_number(vxm_command_scope *scope, const char *name, const char *ending, double number)
{
    vxm_named_value *value;
    VXM_TRY(vxm_value_named(scope, vxm_phrase_of("%s%s", name, ending).text, &value));
    value->number = number;
    return VXM_OK;
}

vxm_status vxm_set_sizes(vxm_command_scope *scope, const char *name, const vxm_info *info)
{
    static const char *const endings[] = {"_width", "_height", "_depth"};
    for (int axis = 0; axis < 3; axis++)
        VXM_TRY(vxm_set_number(scope, name, endings[axis], (double)info->size[axis]));
    return vxm_set_number(scope, name, "_whole", !vxm_type_is_float(info->type));
}

vxm_status vxm_set_volume(vxm_command_scope *scope, const char *name, vxm_volume *volume)
{
    vxm_named_value *value;
    VXM_TRY(vxm_value_named(scope, name, &value));
    vxm_share_volume(volume);
    vxm_release(value->volume);
    value->volume = volume;
    return volume->type == VXM_IMAGE ? vxm_set_sizes(scope, name, &volume->info) : VXM_OK;
}

vxm_status vxm_evaluate_in(vxm_owner *owner, const vxm_command_scope *scope, const char *formula, double *number)
{
    const char *names[VXM_MOST_SCOPE_VALUES + 1] = {0};
    double numbers[VXM_MOST_SCOPE_VALUES], *values;
    vxm_syntax syntax;
    for (int i = 0; i < scope->count; i++) {
        names[i] = scope->values[i].name;
        numbers[i] = scope->values[i].number;
    }
    VXM_TRY(vxm_parse_expression(owner, formula, &(vxm_vocabulary){"a formula", names, .hint = ""}, &syntax));
    VXM_NEW(owner, values, syntax.count);
    *number = vxm_evaluate(&syntax, numbers, values);
    return VXM_OK;
}

static vxm_status build_steps(vxm_owner *owner, vxm_command_scope *scope, const char *steps, vxm_volume **result)
{
    vxm_workflow *flow;
    vxm_scanner scanner;
    const vxm_flow_step *last;
    vxm_binding *binding;
    vxm_invocation request = {scope->context, .files = (const char *const[]){VXM_CHAIN_OUTPUT, "the result", NULL}};
    VXM_TRY(vxm_volume_named(scope, "nothing", &request.input));
    VXM_TRY(vxm_new_workflow(owner, "the command", &flow));
    VXM_TRY(vxm_start_scanner(owner, steps, strlen(steps), false, &scanner));
    scanner.place = scanner.word_place = 0;
    scanner.by_lines = true;
    VXM_TRY(vxm_parse_steps(flow, &scanner, NULL, &last));
    VXM_TRY(vxm_assign(flow, VXM_CHAIN_OUTPUT, last, 0));
    VXM_TRY(vxm_bind(owner, flow, &request, &binding));
    for (const vxm_name *name = flow->names; name; name = name->next) {
        if (!name->assigned)
            VXM_TRY(vxm_volume_named(scope, name->text, &binding->uses[name->step->index].volume));
    }
    VXM_TRY(vxm_build(binding));
    *result = binding->volumes[0];
    return VXM_OK;
}

/* What the steps would say is about voxmill's operations, which the macro's author did not name. */
vxm_status vxm_assign_steps(vxm_owner *owner, vxm_command_scope *scope, const char *name, const char *steps)
{
    vxm_volume *made;
    vxm_node_list *behind;
    owner->runtime->quiet++;
    const vxm_status status = build_steps(owner, scope, steps, &made);
    owner->runtime->quiet--;
    VXM_TRY(status);
    VXM_NEW(owner, behind, 1);
    VXM_TRY(vxm_list_nodes(&made, 1, true, behind));
    const bool is_small = vxm_info_voxels(&made->info) <= SMALL_VOXELS;
    if (made->type == VXM_IMAGE && behind->count > (is_small ? MOST_LAZY_NODES_IF_SMALL : MOST_LAZY_NODES))
        VXM_TRY(vxm_keep(made));
    return vxm_set_volume(scope, name, made);
}

vxm_status vxm_fit_image(vxm_owner *owner, vxm_command_scope *scope, const char *name, const int64_t size[3])
{
    vxm_volume *image;
    int64_t kept[3];
    VXM_TRY(vxm_volume_named(scope, name, &image));
    for (int axis = 0; axis < 3; axis++)
        kept[axis] = VXM_MIN(size[axis], image->info.size[axis]);
    vxm_phrase steps = vxm_phrase_of("%s", name);
    if (memcmp(kept, image->info.size, sizeof kept) != 0)
        vxm_append(steps.text, sizeof steps.text, " | crop region=:%" PRId64 ",:%" PRId64 ",:%" PRId64, kept[0],
                   kept[1], kept[2]);
    if (memcmp(kept, size, sizeof kept) != 0)
        vxm_append(steps.text, sizeof steps.text, " | pad border=nearest after=%" PRId64 ",%" PRId64 ",%" PRId64,
                   size[0] - kept[0], size[1] - kept[1], size[2] - kept[2]);
    return strcmp(steps.text, name) == 0 ? VXM_OK : vxm_assign_steps(owner, scope, name, steps.text);
}

/* A stored image has no calibration and no mark, so that no later step depends on how it was made. */
vxm_status vxm_store_as(vxm_owner *owner, vxm_command_scope *scope, const char *name, vxm_type type)
{
    vxm_volume *image;
    VXM_TRY(vxm_volume_named(scope, name, &image));
    const char *value = type != VXM_FLOAT32 && vxm_type_is_float(image->info.type) ? "trunc(float32(a))" : "a";
    vxm_info plain = {.type = type};
    memcpy(plain.size, image->info.size, sizeof plain.size);
    if (image->info.type == type && (image->info.kind == VXM_INTENSITIES || image->graph->unnamed) &&
        !vxm_info_placement(&image->info) && image->info.voxel_size[VXM_X] == 0) {
        image->info.kind = VXM_INTENSITIES; /* no caller has yet seen the mark of a command's own step */
        return VXM_OK;
    }
    VXM_TRY(vxm_assign_steps(owner, scope, name,
                             vxm_phrase_of("%s | calc expr='%s(%s)'", name, vxm_type_names[type], value).text));
    VXM_TRY(vxm_volume_named(scope, name, &image));
    image->info = plain;
    return VXM_OK;
}
