/* From a bound workflow to the volumes of its outputs. Nothing is computed here. */
#include "api/context.h"
#include "base/grids.h"
#include "workflow/workflow.h"

#include <string.h>

static const char *const layout_options[] = {"raw", "stored-type", "axes", "kind", NULL};
static const char *const grid_options[] = {"voxel-size", "region", NULL};
static const char *const frame_options[][2] = {[VXM_C] = {"channel"}, [VXM_T] = {"time"}};

static void add_options(vxm_option_list *list, const char *const *options, const char *const *names)
{
    for (; *names; names++)
        vxm_pick_option(list, options, *names);
}

static bool is_image_file(const vxm_binding *b, const vxm_flow_step *step)
{
    const vxm_use *use = &b->uses[step->index];
    return (use->as_image || use->as_pattern) && use->path;
}

/* What describes this file alone. */
static vxm_option_list own_options(const vxm_binding *b, const vxm_flow_step *step)
{
    vxm_option_list list = {0};
    vxm_pick_options(&list, step->name ? step->name->options : NULL, vxm_input_options);
    if (step == b->lead)
        add_options(&list, b->request.options, layout_options);
    else if (b->uses[step->index].shares_axes)
        add_options(&list, b->request.options, (const char *const[]){"axes", NULL});
    return list;
}

static vxm_status open_file(vxm_binding *b, const vxm_flow_step *step, const vxm_info *like,
                            const vxm_option_list *options, vxm_volume **volume)
{
    if (vxm_open_file(&b->request.context->engine, vxm_reader_open, b->uses[step->index].path, like, options->pairs,
                      volume) == VXM_OK)
        return VXM_OK;
    b->unreadable = b->uses[step->index].path;
    return vxm_blame(b->flow, step->name ? step->name->options_place : step->place);
}

/* What a file holds. Its warnings come when it is opened for good. */
static vxm_status look_at(vxm_binding *b, const vxm_flow_step *step, const vxm_option_list *options, vxm_info *info,
                          bool *axes_guessed)
{
    vxm_runtime *runtime = b->owner->runtime;
    vxm_volume *volume;
    runtime->quiet++;
    const vxm_status status = open_file(b, step, NULL, options, &volume);
    runtime->quiet--;
    VXM_TRY(status);
    *info = volume->info;
    info->metadata = NULL;
    *axes_guessed = volume->graph->origin->source.reader->axes_guessed;
    vxm_release(volume);
    return VXM_OK;
}

/* --axes is for the first input, and for others that name no axes and are stored in its shape. */
static vxm_status share_axes(vxm_binding *b)
{
    for (const vxm_flow_step *step = b->flow->first; step; step = step->next) {
        vxm_option_list options = own_options(b, step);
        vxm_info guess, lead, stated;
        bool guessed;
        if (step == b->lead || !b->uses[step->index].as_image || !is_image_file(b, step))
            continue;
        VXM_TRY(look_at(b, step, &options, &guess, &guessed));
        if (!guessed || vxm_option(options.pairs, "axes"))
            continue;
        const vxm_option_list lead_options = own_options(b, b->lead);
        VXM_TRY(look_at(b, b->lead, &lead_options, &lead, &guessed));
        add_options(&options, b->request.options, (const char *const[]){"axes", NULL});
        b->uses[step->index].shares_axes = look_at(b, step, &options, &stated, &guessed) == VXM_OK &&
                                           memcmp(stated.size, lead.size, sizeof lead.size) == 0;
        vxm_clear_error(b->owner->runtime);
        b->unreadable = NULL;
    }
    return VXM_OK;
}

/* Which common options suit a file depends on the others' sizes. */
static vxm_status planning_pass(vxm_binding *b)
{
    for (const vxm_flow_step *step = b->flow->first; step; step = step->next) {
        const vxm_option_list options = own_options(b, step);
        bool guessed;
        if (is_image_file(b, step))
            VXM_TRY(look_at(b, step, &options, &b->uses[step->index].whole, &guessed));
    }
    return VXM_OK;
}

static bool needs_planning_pass(const vxm_binding *b)
{
    vxm_option_list common = {0};
    int files = 0;
    add_options(&common, b->request.options, grid_options);
    add_options(&common, b->request.options, frame_options[VXM_C]);
    add_options(&common, b->request.options, frame_options[VXM_T]);
    for (const vxm_flow_step *step = b->flow->first; step; step = step->next)
        files += is_image_file(b, step);
    return files > 1 && common.count;
}

/* One channel or time point serves all those of another file. If no file has several, the lead takes the option, and
 * refuses any index but 0. */
static bool takes_frames(const vxm_binding *b, const vxm_flow_step *step, int axis)
{
    bool several = false;
    for (int i = 0; i < b->flow->step_count; i++)
        several |= b->uses[i].whole.size[axis] > 1;
    return several ? b->uses[step->index].whole.size[axis] > 1 : step == b->lead;
}

/* Gives the grid that the file must take before they apply, or NULL. */
static const vxm_info *add_common_options(const vxm_binding *b, const vxm_flow_step *step, vxm_option_list *list)
{
    const vxm_use *use = &b->uses[step->index], *lead = &b->uses[b->lead->index];
    const bool any = vxm_option(b->request.options, "region") || vxm_option(b->request.options, "voxel-size");
    const bool own = vxm_option(list->pairs, "region") || vxm_option(list->pairs, "voxel-size");
    vxm_index_map moves;
    const bool reoriented = any && !own && vxm_is_reoriented(&lead->whole, &use->whole, false, &moves);
    if (reoriented || memcmp(use->whole.size, lead->whole.size, 3 * sizeof *use->whole.size) == 0)
        add_options(list, b->request.options, grid_options);
    else if (any)
        VXM_WARN(b->owner->runtime, "%s is not of the size of %s, so --region and --voxel-size leave it as it is",
                 use->path, lead->path);
    for (int axis = VXM_C; axis <= VXM_T; axis++) {
        if (takes_frames(b, step, axis))
            add_options(list, b->request.options, frame_options[axis]);
    }
    return reoriented ? &lead->whole : NULL;
}

static vxm_status open_input(vxm_binding *b, const vxm_flow_step *step)
{
    vxm_use *use = &b->uses[step->index];
    vxm_option_list options = own_options(b, step);
    const vxm_info *like = NULL;
    if (use->as_image)
        like = add_common_options(b, step, &options);
    else if (use->as_pattern && use->whole.size[VXM_C] > 1)
        add_options(&options, b->request.options, frame_options[VXM_C]);
    VXM_TRY(open_file(b, step, like, &options, &use->volume));
    return vxm_own_volume(b->owner, use->volume);
}

/* The arguments of vxm_apply for one step. */
typedef struct application {
    int input_count, word_count;
    vxm_volume **inputs;
    const char **names; /* of each input, as the user wrote it */
    const char **words;
} application;

static vxm_status add_argument(const vxm_binding *b, const vxm_argument *argument, application *call)
{
    const vxm_use *from = argument->from ? &b->uses[argument->from->index] : NULL;
    const char *text = from ? from->path : NULL;
    if (!from)
        VXM_TRY(vxm_fill_in(b, argument->text, &text));
    if (from && from->volume) {
        call->names[call->input_count] = text ? text : argument->text;
        VXM_TRY(vxm_own_text(b->owner, (char **)&text, "@%d", call->input_count));
        call->inputs[call->input_count++] = from->volume;
        if (argument->by_position)
            return VXM_OK;
    } else if (from && *text == '@') { /* a file, and no reference */
        VXM_TRY(vxm_own_text(b->owner, (char **)&text, "./%s", from->path));
    }
    call->words[call->word_count++] = argument->name ? argument->name : argument->param->name;
    call->words[call->word_count++] = text;
    return VXM_OK;
}

/* The report shows inputs as the user wrote them, and not as "@N". */
static vxm_status name_inputs(const application *call, vxm_graph *graph)
{
    for (int i = 0; i < graph->given_words; i += 2) {
        char **pair = (char **)graph->arguments + i;
        for (int input = 0; input < call->input_count && vxm_find_param(graph->descriptor->inputs, *pair); input++) {
            if (strcmp(pair[1], vxm_phrase_of("@%d", input).text) == 0)
                VXM_TRY(vxm_own_text(&graph->owner, &pair[1], "%s", call->names[input]));
        }
    }
    return VXM_OK;
}

static vxm_status apply_step(const vxm_binding *b, const vxm_flow_step *step)
{
    const vxm_operation *operation = step->operation;
    const char *voxel_size = vxm_option(b->request.options, "voxel-size");
    vxm_volume **made = &b->uses[step->index].volume;
    application call = {0};
    vxm_option_list for_list = {0};
    VXM_NEW(b->owner, call.inputs, step->count); /* NOLINT(bugprone-sizeof-expression) */
    VXM_NEW(b->owner, call.names, step->count);
    VXM_NEW(b->owner, call.words, 2 * (step->count + VXM_MAX_OPTIONS) + 1);
    for (int i = 0; i < step->count; i++)
        VXM_TRY(add_argument(b, &step->arguments[i], &call));
    if (operation && vxm_takes_list(operation))
        vxm_pick_options(&for_list, b->request.options, vxm_input_options);
    for (int i = 0; i < for_list.count; i += 2) {
        if (vxm_option(call.words, for_list.pairs[i]))
            continue;
        call.words[call.word_count++] = for_list.pairs[i];
        call.words[call.word_count++] = for_list.pairs[i + 1];
    }
    if (vxm_apply(b->request.context, operation ? operation->name : step->output, call.inputs, call.input_count,
                  call.words, made) != VXM_OK)
        return vxm_blame_step(b->flow, step);
    VXM_TRY(vxm_own_volume(b->owner, *made));
    if (operation && !operation->inputs && voxel_size)
        VXM_TRY(vxm_set_voxel_size(b->owner->runtime, voxel_size, &(*made)->info));
    return name_inputs(&call, (*made)->graph);
}

/* Common options are for the images. If there are none they go to the other outputs, which refuse them. A further
 * output of a single operation keeps its type, and is packed as the result is if it has the same format. */
static vxm_status choose_options(vxm_binding *b, int output, bool any_image)
{
    static const char *const packing[] = {"compression", "chunk", "pyramid", "shard", NULL};
    const vxm_name *name = b->names[output];
    const bool is_image = b->volumes[output]->type == VXM_IMAGE;
    vxm_option_list *list;
    vxm_output_file file;
    bool dry_run;
    VXM_NEW(b->owner, list, 1);
    vxm_pick_options(list, name->options, vxm_packing_options);
    if (vxm_describe_output(b->volumes[output], b->paths[output], list->pairs, &file, &dry_run) != VXM_OK)
        return vxm_blame(b->flow, name->options_place);
    if (!name->further && (is_image || !any_image))
        vxm_pick_options(list, b->request.options, vxm_packing_options);
    else if (is_image && strcmp(vxm_first_dot(b->paths[0]), vxm_first_dot(b->paths[output])) == 0)
        add_options(list, b->request.options, packing);
    vxm_pick_options(list, b->request.options, vxm_job_options);
    b->options[output] = list->pairs;
    return VXM_OK;
}

vxm_status vxm_build(vxm_binding *b)
{
    bool any_image = false;
    if (vxm_option(b->request.options, "axes"))
        VXM_TRY(share_axes(b));
    if (needs_planning_pass(b))
        VXM_TRY(planning_pass(b));
    for (const vxm_flow_step *step = b->flow->first; step; step = step->next) {
        const vxm_use *use = &b->uses[step->index];
        if ((step->operation || step->output) && use->needed)
            VXM_TRY(apply_step(b, step));
        else if (use->path && (use->as_image || use->as_pattern || use->as_grid))
            VXM_TRY(open_input(b, step));
    }
    for (int i = 0; i < b->count; i++) {
        b->volumes[i] = b->uses[b->names[i]->step->index].volume;
        any_image |= b->volumes[i]->type == VXM_IMAGE;
    }
    for (int i = 0; i < b->count; i++)
        VXM_TRY(choose_options(b, i, any_image));
    return VXM_OK;
}
