/* The public calls for the commands of CLIJ2 and clEsperanto: their list, and running one with their rules for
 * destinations. */
#include "workflow/clij/statements.h"

#include <math.h>
#include <string.h>

/* An image that more commands read, as in a loop, is computed once and held. */
enum { MOST_LAZY_USES = 3 };

static const char *const public_roles[] = {
    [CLIJ_IMAGE] = "image",        [CLIJ_FITTED] = "image",      [CLIJ_CHANGED] = "changed",
    [CLIJ_OUT] = "destination",    [CLIJ_FLOAT] = "destination", [CLIJ_OWN] = "destination",
    [CLIJ_NUMBER] = "number",      [CLIJ_INTEGER] = "number",    [CLIJ_TEXT] = "text",
    [CLIJ_RETURNED] = "returned",  [CLIJ_REPORTED] = "reported", [CLIJ_TABLE] = "table",
    [CLIJ_BINARY] = "destination", [CLIJ_INDEX] = "destination", [CLIJ_TRANSFORM] = "transform"};

static vxm_status list_commands(vxm_owner *owner, json_t **list)
{
    for (vxm_command_cursor cursor = {0}; vxm_next_command(&cursor);) {
        vxm_command command;
        if (*cursor.name == '_')
            continue;
        VXM_TRY(vxm_read_command(owner, &cursor, &command));
        json_t *params = json_array();
        for (int i = 0; i < command.count; i++)
            params = vxm_json_append(params,
                                     json_pack("{s:s, s:s, s:s*, s:s*}", "name", command.params[i].name, "role",
                                               public_roles[command.params[i].role], "keyword",
                                               command.params[i].keyword, "default", command.params[i].default_value));
        *list = vxm_json_append(*list, json_pack("{s:s, s:o}", "name", command.name, "parameters", params));
    }
    return VXM_OK;
}

vxm_status vxm_clij_commands(vxm_context *context, const char **json)
{
    vxm_owner owner = {.runtime = vxm_begin_call(context)};
    json_t *list = json_array();
    const vxm_status status = list_commands(&owner, &list);
    vxm_empty(&owner);
    if (status == VXM_OK)
        return vxm_hand_out(context, list, json);
    json_decref(list);
    return status;
}

typedef struct command_call {
    vxm_owner *owner;
    vxm_command command;
    vxm_command_scope *scope;
    vxm_clij_value *values;
    const vxm_volume *first; /* image; or NULL */
} command_call;

static bool is_destination(vxm_command_role role)
{
    return role >= CLIJ_OUT && role <= CLIJ_OWN;
}

static vxm_status check_image(const command_call *call, const char *name, const vxm_volume *image)
{
    VXM_TRY(vxm_check_type(image, VXM_IMAGE));
    const vxm_type type = image->info.type;
    if (vxm_context_of(image) == call->scope->context && vxm_info_frames(&image->info) == 1 &&
        type == vxm_kernel_type(type))
        return VXM_OK;
    return VXM_FAIL(
        call->owner->runtime, VXM_ERROR_USAGE,
        "%s must be of this context, of float32 or integers of up to 32 bits, and of one channel and time point", name);
}

static vxm_status take_value(command_call *call, int index)
{
    const vxm_command_role role = call->command.params[index].role;
    const char *name = call->command.params[index].name;
    const vxm_clij_value *given = &call->values[index];
    vxm_named_value *value;
    VXM_TRY(vxm_value_named(call->scope, name, &value));
    value->number =
        role == CLIJ_INTEGER || given->number == trunc(given->number) ? trunc(given->number) : (float)given->number;
    value->text = given->text ? given->text : "";
    if (role == CLIJ_TRANSFORM && given->image)
        return vxm_set_volume(call->scope, name, given->image);
    if (role > CLIJ_OWN)
        return VXM_OK;
    VXM_TRY(is_destination(role) ? vxm_set_number(call->scope, name, "_exists", given->image != NULL) : VXM_OK);
    if (!given->image && is_destination(role))
        return call->first ? vxm_set_sizes(call->scope, name, &call->first->info) : VXM_OK;
    if (!given->image)
        return VXM_FAIL(call->owner->runtime, VXM_ERROR_USAGE, "the image %s is missing", name);
    VXM_TRY(check_image(call, name, given->image));
    if (role < CLIJ_CHANGED && !vxm_is_source(given->image) && ++given->image->graph->command_uses > MOST_LAZY_USES)
        VXM_TRY(vxm_keep(given->image));
    vxm_await_volume(given->image);
    call->first = call->first ? call->first : given->image;
    return vxm_set_volume(call->scope, name, given->image);
}

/* Images that go voxel by voxel take the size of the destination, or else of the first. */
static vxm_status fit_inputs(const command_call *call)
{
    const vxm_volume *like = call->first;
    for (int i = call->command.count - 1; i >= 0; i--)
        like = is_destination(call->command.params[i].role) && call->values[i].image ? call->values[i].image : like;
    for (int i = 0; like && i < call->command.count; i++) {
        if (call->command.params[i].role == CLIJ_FITTED)
            VXM_TRY(vxm_fit_image(call->owner, call->scope, call->command.params[i].name, like->info.size));
    }
    return VXM_OK;
}

/* A destination that exists keeps its size and type. */
static vxm_status store_result(const command_call *call, int index)
{
    const vxm_command_role role = call->command.params[index].role;
    const char *name = call->command.params[index].name;
    const vxm_volume *before = call->values[index].image;
    vxm_volume *made;
    vxm_type type = VXM_FLOAT32;
    VXM_TRY(vxm_volume_named(call->scope, name, &made));
    if (before)
        type = before->info.type;
    else if (role == CLIJ_OUT && call->first)
        type = call->first->info.type;
    else if (role == CLIJ_BINARY || role == CLIJ_INDEX)
        type = role == CLIJ_BINARY ? VXM_UINT8 : VXM_UINT32;
    else if (role == CLIJ_OWN)
        type = made->info.type;
    VXM_TRY(before ? vxm_fit_image(call->owner, call->scope, name, before->info.size) : VXM_OK);
    return vxm_store_as(call->owner, call->scope, name, type);
}

static vxm_status hand_back(const command_call *call)
{
    vxm_named_value *made[VXM_MOST_COMMAND_PARAMS];
    for (int i = 0; i < call->command.count; i++) {
        const vxm_command_role role = call->command.params[i].role;
        VXM_TRY(role == CLIJ_CHANGED || is_destination(role) ? store_result(call, i) : VXM_OK);
        VXM_TRY(vxm_value_named(call->scope, call->command.params[i].name, &made[i]));
    }
    for (int i = 0; i < call->command.count; i++) {
        const vxm_command_role role = call->command.params[i].role;
        if (role == CLIJ_RETURNED || role == CLIJ_REPORTED)
            call->values[i].number = made[i]->number;
        if (role == CLIJ_CHANGED || role == CLIJ_TABLE || is_destination(role)) {
            call->values[i].image = made[i]->volume;
            made[i]->volume = NULL;
        }
    }
    return VXM_OK;
}

static vxm_status run_command(command_call *call, vxm_context *context, const char *name, int count)
{
    static const uint8_t zero = 0;
    vxm_command_cursor cursor;
    vxm_volume *nothing;
    if (*name == '_' || !vxm_find_command(name, &cursor))
        return VXM_FAIL(call->owner->runtime, VXM_ERROR_USAGE, "voxmill does not have the command '%s'", name);
    VXM_TRY(vxm_read_command(call->owner, &cursor, &call->command));
    if (count != call->command.count)
        return VXM_FAIL(call->owner->runtime, VXM_ERROR_USAGE, "%s takes %d values, but was given %d", name,
                        call->command.count, count);
    VXM_TRY(vxm_new_scope(call->owner, context, &call->scope));
    VXM_TRY(vxm_wrap(context, &zero, VXM_UINT8, (const int64_t[]){1, 1, 1, 1, 1}, NULL, &nothing));
    VXM_TRY(vxm_own_volume(call->owner, nothing));
    VXM_TRY(vxm_set_volume(call->scope, "nothing", nothing));
    for (int i = 0; i < count; i++)
        VXM_TRY(take_value(call, i));
    VXM_TRY(fit_inputs(call));
    VXM_TRY(vxm_run_statements(call->scope, &call->command));
    return hand_back(call);
}

vxm_status vxm_clij_run(vxm_context *context, const char *name, vxm_clij_value *values, int count)
{
    vxm_owner owner = {.runtime = vxm_begin_call(context)};
    const bool by_index = context->engine.settings.pair_by_index;
    context->engine.settings.pair_by_index = context->engine.in_command = true;
    const vxm_status status = run_command(&(command_call){&owner, .values = values}, context, name, count);
    context->engine.settings.pair_by_index = by_index;
    context->engine.in_command = false;
    vxm_empty(&owner);
    return status;
}
