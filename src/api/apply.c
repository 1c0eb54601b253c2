/* Applying an operation by name, or selecting a further output of one. */
#include "api/building.h"
#include "api/context.h"
#include "api/lineage.h"
#include "engine/graph/result_set.h"
#include "engine/graph/sample.h"
#include "io/formats/dicom/dicom.h"
#include "ops/geometry/match.h"

#include <string.h>
#include <strings.h>

/* One call of an operation. */
typedef struct application {
    vxm_graph *graph;
    const vxm_operation *operation;
    vxm_volume *const *inputs;
    int input_count;
    const char *const *given;

    vxm_args args;
    bool *used;             /* each of the caller's inputs */
    int next;               /* the first of them that has not been taken by position */
    const char **files;     /* the next free place in the graph's */
    const vxm_node *placed; /* of the volumes so far, the one that says most of its grid */
} application;

static vxm_status refuse_type(const application *call, const vxm_param *input, const vxm_node *given)
{
    const vxm_graph *maker = given->graph;
    const char *output = maker->results && maker->output_names ? *maker->output_names : NULL;
    for (const vxm_param *other = maker->output_names ? maker->descriptor->outputs + 1 : NULL; other && other->name;
         other++)
        output = !output && vxm_type_of_param(other) == vxm_type_of_param(input) ? other->name : output;
    return VXM_FAIL(call->graph->runtime, VXM_ERROR_USAGE, "%s was given %s where it needs %s%s", call->operation->name,
                    vxm_value_noun(given->type), vxm_value_noun(vxm_type_of_param(input)),
                    output ? vxm_phrase_of(". Select an output of %s, as in '| %s'", maker->operation, output).text
                           : "");
}

static vxm_status admit(application *call, const vxm_param *input, vxm_node *given, vxm_node **node)
{
    const vxm_operation *operation = call->operation;
    const bool is_field = input->role == VXM_MATRIX_OR_FIELD && given->type == VXM_IMAGE;
    if (given->type != vxm_type_of_param(input) && !is_field)
        return refuse_type(call, input, given);
    *node = given;
    VXM_TRY(vxm_graph_take(call->graph, given));
    if (given->type != VXM_IMAGE || is_field || input->role == VXM_PATTERN || input->role == VXM_GRID)
        return VXM_OK;
    VXM_TRY(vxm_check_mask_mark(given));
    if (call->placed && operation->repeats)
        VXM_TRY(vxm_orient_repeated(call->graph, call->placed, node));
    if (call->placed && operation->repeats && vxm_is_repeated(&call->placed->info, &(*node)->info)) {
        VXM_TRY(vxm_match_repeated(call->graph, call->placed, *node));
        return vxm_narrow(call->graph, *node, node);
    }
    if (call->placed && !operation->own_grids)
        VXM_TRY(vxm_match_grid(call->graph, call->placed, false, node));
    call->placed = vxm_better_placed(call->placed, *node == given ? given : NULL);
    return operation->any_type ? VXM_OK : vxm_narrow(call->graph, *node, node);
}

static bool is_reference(const char *text)
{
    return text[0] == '@' && text[1] && !text[1 + strspn(text + 1, "0123456789")];
}

static vxm_status find_reference(application *call, const char *name, const char *text, vxm_node **node)
{
    int64_t index;
    VXM_TRY(vxm_parse_integer(call->graph->runtime, vxm_phrase_of("the input that %s names", name).text, text + 1, 0,
                              call->input_count - 1, &index));
    call->used[index] = true;
    *node = call->inputs[index];
    return VXM_OK;
}

/* Beside a list, the options of files are for the first input; and those of the grid for what is paired with it. */
static vxm_option_list options_for(const application *call, const vxm_param *input)
{
    vxm_option_list options = {0};
    if (input == call->operation->inputs)
        return call->args.read_options;
    for (int i = 0; i < 2 && input->role == VXM_PAIRED; i++)
        vxm_pick_option(&options, call->args.read_options.pairs, i ? "voxel-size" : "region");
    return options;
}

static bool names_an_image(const vxm_param *input, const char *path)
{
    static const char *const of_matrices[] = {".txt", ".tfm", ".mat", ".csv", ".tsv", NULL};
    const char *ending = strrchr(path, '.');
    if (input->role != VXM_MATRIX_OR_FIELD)
        return vxm_is_image_param(input);
    return ending && vxm_find_name(ending, of_matrices) < 0;
}

/* "@N" is the caller's input N, and anything else is a file. An image is opened here, and any other by the operation.
 * So are the images of a pattern, which the rows of a table fill in. */
static vxm_status take_named(application *call, const vxm_param *input, const char *text, vxm_file_list *files,
                             vxm_node **node)
{
    vxm_node *given;
    const bool is_pattern =
        input->list && vxm_is_image_param(input) && vxm_option(call->given, "table") && strchr(text, '{');
    if (is_pattern || (!is_reference(text) && !names_an_image(input, text)))
        return vxm_own_text(&call->graph->owner, (char **)call->files++, "%s", text);
    VXM_TRY(is_reference(text) ? find_reference(call, input->name, text, &given)
                               : vxm_open_listed(files, text, &given));
    return admit(call, input, given, node);
}

static bool names(const char *name, const vxm_param *input)
{
    return strcasecmp(name, input->name) == 0 || (input->alias && strcasecmp(name, input->alias) == 0);
}

/* The texts that are given for a list. A folder of DICOM stands for its stacks, if the input takes a study. */
static vxm_status list_texts(const application *call, const vxm_param *input, const char ***texts, int *count)
{
    vxm_owner *owner = &call->graph->owner;
    int room = 1;
    for (const char *const *pair = call->given; pair && *pair; pair += 2)
        room++;
    VXM_NEW(owner, *texts, room);
    *count = 0;
    for (const char *const *pair = call->given; pair && *pair; pair += 2) {
        const char **stacks, **before = *texts;
        bool is_study = false;
        int found;
        if (!names(*pair, input))
            continue;
        if (input->takes_study && vxm_path_look(pair[1]).folder)
            VXM_TRY(vxm_is_dicom_folder(owner->runtime, pair[1], &is_study));
        if (!is_study) {
            (*texts)[(*count)++] = pair[1];
            continue;
        }
        VXM_TRY(vxm_dicom_list_stacks(owner, pair[1], &stacks, &found));
        VXM_NEW(owner, *texts, room += found);
        for (int i = 0; i < *count + found; i++)
            (*texts)[i] = i < *count ? before[i] : stacks[i - *count];
        *count += found;
    }
    return VXM_OK;
}

static vxm_status take_list(application *call, const vxm_param *input, vxm_file_list *files, vxm_arg *arg)
{
    const bool is_first = input == call->operation->inputs;
    const char **texts;
    int count;
    VXM_TRY(list_texts(call, input, &texts, &count));
    for (int i = 0; i < count; i++)
        files->count += !is_reference(texts[i]);
    VXM_NEW(&call->graph->owner, arg->nodes, call->input_count + count + 1); /* NOLINT(bugprone-sizeof-expression) */
    VXM_NEW(&call->graph->owner, arg->paths, call->input_count + count);
    for (int i = 0; i < call->input_count && is_first; i++) {
        if (!call->used[i])
            VXM_TRY(admit(call, input, call->inputs[i], &arg->nodes[arg->count++]));
        call->used[i] = true;
    }
    for (int i = 0; i < count; i++) {
        VXM_TRY(take_named(call, input, texts[i], files, &arg->nodes[arg->count]));
        arg->paths[arg->count] = arg->nodes[arg->count] ? NULL : call->files[-1];
        arg->count++;
    }
    arg->node = *arg->nodes;
    if (!arg->count && input->required)
        return VXM_FAIL(call->graph->runtime, VXM_ERROR_USAGE, "%s needs --%s, as in: voxmill %s",
                        call->operation->name, input->name, call->operation->example);
    return VXM_OK;
}

static vxm_status wrong_count(const application *call)
{
    static const char *const counts[] = {"no input", "one input", "two inputs"};
    return VXM_FAIL(call->graph->runtime, VXM_ERROR_USAGE, "%s takes %s, but was given %d", call->operation->name,
                    counts[vxm_positional_count(call->operation)], call->input_count);
}

static vxm_status take_input(application *call, const vxm_param *input, vxm_arg *arg)
{
    const vxm_option_list options = options_for(call, input);
    vxm_file_list files = {&call->graph->owner, call->graph->engine, .options = options.pairs};
    if (input->list)
        return take_list(call, input, &files, arg);
    if (arg->given)
        return take_named(call, input, arg->text, &files, &arg->node);
    if (input->named)
        return VXM_OK;
    if (call->next == call->input_count)
        return wrong_count(call);
    call->used[call->next] = arg->given = true;
    return admit(call, input, call->inputs[call->next++], &arg->node);
}

static vxm_status take_inputs(application *call)
{
    vxm_graph *graph = call->graph;
    const vxm_operation *operation = call->operation;
    vxm_node *unused;
    VXM_NEW(&graph->owner, call->used, call->input_count);
    int pairs = 0;
    for (const char *const *pair = call->given; pair && *pair; pair += 2)
        pairs++;
    VXM_NEW(&graph->owner, call->files, pairs + 1);
    graph->files = call->files;
    for (const char *const *pair = call->given; pair && *pair; pair += 2) {
        if (vxm_find_param(operation->inputs, *pair) && is_reference(pair[1]))
            VXM_TRY(find_reference(call, *pair, pair[1], &unused));
    }
    for (int i = 0; operation->inputs && operation->inputs[i].name; i++)
        VXM_TRY(take_input(call, &operation->inputs[i], &call->args.inputs[i]));
    graph->files_version = vxm_version_of_files(graph->files);
    return memchr(call->used, false, (size_t)call->input_count) ? wrong_count(call) : VXM_OK;
}

static vxm_status list_outputs(vxm_graph *graph)
{
    const vxm_param *declared = graph->descriptor->outputs + 1;
    const char **list;
    int count = graph->results ? graph->results->count : 0;
    while (!graph->results && declared[count].name)
        count++;
    if (!count)
        return VXM_OK;
    VXM_NEW(&graph->owner, list, count + 1);
    for (int i = 0; i < count; i++)
        list[i] = graph->results ? graph->results->members[i].name : declared[i].name;
    graph->output_names = list;
    return VXM_OK;
}

static vxm_status apply(application *call)
{
    vxm_graph *graph = call->graph;
    const vxm_operation *operation = call->operation;
    const bool has_first = vxm_positional_count(operation) > 0 && vxm_is_image_param(operation->inputs);
    if (has_first && !call->input_count)
        return wrong_count(call);
    VXM_TRY(
        vxm_parse_args(graph->runtime, operation, call->given, has_first ? &call->inputs[0]->info : NULL, &call->args));
    graph->operation = operation->name;
    graph->descriptor = operation;
    graph->revised = operation->revised;
    VXM_TRY(take_inputs(call));
    VXM_TRY(vxm_keep_arguments(graph, call->given, operation));
    VXM_TRY(vxm_build_step(graph, &call->args));
    VXM_TRY(list_outputs(graph));
    return vxm_inherit(graph, operation->effect);
}

/* The name of an output of the step that made the first input, as that step has it; or NULL. */
static const char *find_output(const application *call, const char *name)
{
    const vxm_graph *maker = call->input_count ? call->inputs[0]->graph : NULL;
    if (!maker || !maker->output_names)
        return NULL;
    const vxm_param *declared = vxm_output_of(maker->descriptor, name);
    const int index = vxm_find_name(declared ? declared->name : name, maker->output_names);
    return index < 0 ? NULL : maker->output_names[index];
}

static vxm_status select_output(const application *call, const char *name)
{
    vxm_graph *graph = call->graph;
    vxm_node *volume = call->inputs[0];
    const vxm_operation *maker = volume->graph->descriptor;
    const vxm_param *declared = vxm_output_of(maker, name);
    if (call->input_count > 1 || (call->given && *call->given))
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE, "%s is an output of %s, and takes no parameters or inputs",
                        name, maker->name);
    graph->operation = declared && declared->alias ? declared->alias : name; /* as resume journals have it */
    graph->revised = maker->revised;
    VXM_TRY(vxm_keep_arguments(graph, NULL, NULL));
    VXM_TRY(vxm_graph_take(graph, volume));
    VXM_TRY(vxm_build_output(graph, volume, name));
    return vxm_inherit(graph, maker->effect == VXM_CREATES ? VXM_CREATES : VXM_DERIVES);
}

static vxm_status refuse_name(const application *call, const char *name)
{
    vxm_runtime *runtime = call->graph->runtime;
    const vxm_graph *before = call->input_count ? call->inputs[0]->graph : NULL;
    const vxm_operation *maker = vxm_find_maker(name);
    if (before && before->results && before->output_names)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "%s has no output '%s' here.%s Its outputs are %s", before->operation,
                        name, vxm_suggestion(name, before->output_names).text,
                        vxm_choices_text(before->output_names).text);
    if (maker)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "%s must follow %s in one run, as in '%s ... | %s'", name,
                        maker->name, maker->name, name);
    return VXM_FAIL(runtime, VXM_ERROR_USAGE, "there is no operation '%s'; 'voxmill operations' lists them.%s", name,
                    vxm_suggest_operation(name, NULL).text);
}

static vxm_status make_step(application *call, const char *name)
{
    vxm_graph *graph = call->graph;
    if (call->input_count < 0 || (call->input_count && !call->inputs))
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE, "the inputs of %s are NULL, or fewer than none", name);
    for (int i = 0; i < call->input_count; i++) {
        if (!call->inputs[i] || call->inputs[i]->graph->engine != graph->engine)
            return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE, "an input of %s is NULL, or belongs to another context",
                            name);
    }
    graph->from_files = true;
    graph->paired_by_index = vxm_pairs_by_index(graph);
    if (find_output(call, name))
        return select_output(call, find_output(call, name));
    call->operation = vxm_find_operation(name);
    return call->operation ? apply(call) : refuse_name(call, name);
}

vxm_status vxm_apply(vxm_context *context, const char *operation, vxm_volume *const *inputs, int input_count,
                     const char *const *parameters, vxm_volume **result)
{
    application call = {.inputs = inputs, input_count, parameters};
    vxm_volume *made; /* `result` may be one of the inputs */
    VXM_TRY(vxm_begin_graph(context, &call.graph, &made));
    return vxm_end_graph(call.graph, make_step(&call, operation), result);
}

const char *const *vxm_output_names(const vxm_volume *volume)
{
    static const char *const none[] = {NULL};
    return volume->graph->output_names ? volume->graph->output_names : none;
}
