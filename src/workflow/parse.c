/* The grammar of chains, which is also the right side of a script's lines:
 *
 *   steps    = (input | step) {"|" step}
 *   step     = OUTPUT | OPERATION {input | SWITCH | PARAMETER "=" (VALUE | input)}
 *   input    = NAME | FILE | "(" steps ")"
 */
#include "workflow/parse.h"

#include <string.h>

/* Brackets recurse, no deeper than VXM_DEEPEST_BRACKETS. NOLINTBEGIN(misc-no-recursion) */

enum { MOST_ARGUMENTS = 600 };

#define MISTAKE(s, ...) VXM_FAIL((s)->runtime, VXM_ERROR_USAGE, __VA_ARGS__)

static vxm_status find_input(vxm_workflow *flow, const vxm_scanner *s, const char *word, const vxm_flow_step **step)
{
    if (!*word)
        return MISTAKE(s, "an input is missing; write a name or a file there");
    if (flow->script ? vxm_is_name(word, strlen(word)) : strcmp(word, VXM_CHAIN_INPUT) == 0)
        return vxm_step_of_name(flow, word, s->word_place, step);
    if (flow->script && (!strpbrk(word, "." VXM_SEPARATORS) || !word[strspn(word, "0123456789.,")]))
        return MISTAKE(s, "'%s' is neither a name (of a-z, A-Z, digits, _ and -) nor a file (which has a . or /)",
                       word);
    return vxm_step_of_file(flow, word, s->word_place, step);
}

static vxm_status parse_input(vxm_workflow *flow, vxm_scanner *s, vxm_argument *argument)
{
    if (*s->at != '(') {
        VXM_TRY(vxm_take_word(s, true, &argument->text));
        return find_input(flow, s, argument->text, &argument->from);
    }
    const int opened = s->word_place = s->place;
    if (s->depth++ == VXM_DEEPEST_BRACKETS)
        return MISTAKE(s, "brackets are nested deeper than the limit of %d", VXM_DEEPEST_BRACKETS);
    argument->text = "(steps)";
    vxm_take_sign(s, '(');
    const vxm_status status = vxm_parse_steps(flow, s, NULL, &argument->from);
    if (status != VXM_OK && s->word_place != opened)
        return vxm_prefix_error(s->runtime, "within the bracket of line %d: ", opened);
    VXM_TRY(status);
    s->depth--;
    s->word_place = opened;
    return vxm_take_sign(s, ')') ? VXM_OK : MISTAKE(s, "a bracket is not closed");
}

static bool is_switch(const vxm_operation *operation, const char *name)
{
    const vxm_param *param = vxm_param_of(operation, name);
    return param && param->kind == VXM_SWITCH;
}

static vxm_status refuse_word(const vxm_scanner *s, const vxm_operation *operation, const char *word)
{
    const char *names[VXM_MAX_PARAMS + VXM_MAX_NAMED_INPUTS + 1] = {0};
    int count = 0;
    for (const vxm_param *input = operation->inputs; input && input->name; input++) {
        if (input->named)
            names[count++] = input->name;
    }
    for (const vxm_param *param = operation->params; param && param->name; param++) {
        if (!param->hidden)
            names[count++] = param->name;
    }
    const char *bare = word + strspn(word, "-");
    if (vxm_find_name(bare, names) >= 0)
        return MISTAKE(s, "'%s' is not name=value; write %s%s", word, bare, is_switch(operation, bare) ? "" : "=VALUE");
    if (vxm_find_operation(word))
        return MISTAKE(s, "'%s' is not name=value; if it is the next step, put | before it", word);
    return MISTAKE(
        s, "'%s' is not name=value, and %s takes no further input. It takes %s; quote a value with blanks.%s", word,
        operation->name, *names ? vxm_choices_text(names).text : "no parameters", vxm_suggestion(word, names).text);
}

/* An input that may come by position has its place kept for it. */
static vxm_status add_argument(const vxm_scanner *s, vxm_flow_step *step, const char *name, vxm_argument **argument)
{
    const vxm_param *param = vxm_param_of(step->operation, name);
    const bool by_position = param && vxm_is_value(param) && !param->named;
    if (step->count == MOST_ARGUMENTS)
        return MISTAKE(s, "it has more than %d parameters and inputs", MOST_ARGUMENTS);
    *argument = &step->arguments[by_position ? param - step->operation->inputs : step->count++];
    if ((*argument)->from)
        return MISTAKE(s, "%s is given twice; keep one", name);
    **argument = (vxm_argument){name, "yes", param, .by_position = by_position};
    return VXM_OK;
}

static vxm_status parse_named(vxm_workflow *flow, vxm_scanner *s, vxm_flow_step *step, const char *name)
{
    vxm_argument *argument;
    VXM_TRY(add_argument(s, step, name, &argument));
    if (!vxm_take_sign(s, '='))
        return VXM_OK;
    if (argument->param && vxm_is_value(argument->param))
        return parse_input(flow, s, argument);
    return vxm_take_word(s, true, &argument->text);
}

/* The first input that may come by position and has not; or NULL. A list takes any number. */
static const vxm_param *next_input(const vxm_flow_step *step)
{
    for (int i = 0; i < vxm_positional_count(step->operation); i++) {
        if (!step->arguments[i].from)
            return &step->operation->inputs[i];
    }
    return vxm_takes_list(step->operation) ? step->operation->inputs : NULL;
}

static vxm_status add_next_input(const vxm_scanner *s, vxm_flow_step *step, vxm_argument **argument)
{
    const vxm_param *input = next_input(step);
    if (input->list)
        return add_argument(s, step, input->name, argument);
    *argument = &step->arguments[input - step->operation->inputs];
    **argument = (vxm_argument){input->name, .param = input, .by_position = true};
    return VXM_OK;
}

static vxm_status parse_argument(vxm_workflow *flow, vxm_scanner *s, vxm_flow_step *step)
{
    vxm_argument *argument;
    const char *word;
    if (next_input(step) && *s->at == '(') {
        VXM_TRY(add_next_input(s, step, &argument));
        return parse_input(flow, s, argument);
    }
    VXM_TRY(vxm_take_word(s, false, &word));
    if (*s->at == '=' || is_switch(step->operation, word))
        return parse_named(flow, s, step, word);
    if (!next_input(step) || *word == '-')
        return refuse_word(s, step->operation, word);
    VXM_TRY(add_next_input(s, step, &argument));
    argument->text = word;
    return find_input(flow, s, word, &argument->from);
}

/* A length with a unit can be judged only beside an image, so the longest allowed stands in for it. */
static vxm_status check_parameters(vxm_owner *owner, const vxm_flow_step *step)
{
    const char *given[2 * MOST_ARGUMENTS + 1] = {0};
    const char **next = given;
    vxm_args args;
    for (int i = vxm_positional_count(step->operation); i < step->count; i++, next += 2) {
        const vxm_argument *argument = &step->arguments[i];
        const vxm_param *param = argument->param;
        vxm_numbers numbers = {0};
        next[0] = argument->name;
        next[1] = argument->text;
        if (param && (param->kind == VXM_LENGTHS || param->kind == VXM_WHOLE_LENGTHS))
            VXM_TRY(vxm_parse_triple(owner->runtime, argument->name, argument->text, &numbers));
        if (numbers.unit[0] || numbers.unit[1] || numbers.unit[2])
            VXM_TRY(vxm_own_text(owner, (char **)&next[1], "%.17g", param->most));
    }
    const vxm_status status = vxm_parse_args(owner->runtime, step->operation, given, NULL, &args);
    if (status != VXM_OK)
        vxm_respell_for_chain(owner->runtime, step->operation);
    return status;
}

static vxm_status refuse_operation(const vxm_scanner *s, const char *word, bool first)
{
    vxm_scanner ahead = *s;
    const char *next;
    if (strchr(word, '(') && vxm_find_operation(vxm_phrase_of("%.*s", (int)strcspn(word, "("), word).text))
        return MISTAKE(s, "inputs and parameters follow an operation without brackets, as in 'gaussian sigma=2'");
    if (!*word || *s->at == '=')
        return MISTAKE(s, "a step must start with an operation, as in 'gaussian sigma=2 | threshold'");
    if (vxm_find_maker(word))
        return MISTAKE(s, "%s is an output of %s. It follows that step, and takes no parameters", word,
                       vxm_find_maker(word)->name);
    VXM_TRY(vxm_take_word(&ahead, false, &next));
    if (first && *ahead.at != '=' && vxm_find_operation(next) && !*vxm_suggest_operation(word, NULL).text)
        return MISTAKE(s, "there is no operation '%s'; if it is the input, put | after it", word);
    return MISTAKE(s, "there is no operation '%s'; 'voxmill operations' lists them.%s", word,
                   vxm_suggest_operation(word, NULL).text);
}

static vxm_status refuse_inputs(const vxm_scanner *s, const vxm_operation *operation, bool piped)
{
    const char *name = operation->name;
    if (vxm_positional_count(operation) == 1)
        return MISTAKE(s, "%s needs an input; write as in 'raw | %s'", name, name);
    const char *first = operation->inputs[0].name, *second = operation->inputs[1].name;
    return MISTAKE(s, "%s needs two inputs (%s and %s); write as in '%s %s %s'", name, first, second,
                   piped ? "... |" : name, piped ? name : first, s->by_lines || !piped ? second : "FILE");
}

/* The members of a set of results are known only when its step is applied. */
static bool selects_output(const vxm_flow_step *before, const char *word)
{
    if (!before || vxm_find_operation(word))
        return false;
    const bool from_set = before->operation && before->operation->outputs->list;
    return from_set || vxm_find_maker(word);
}

static vxm_status parse_step(vxm_workflow *flow, vxm_scanner *s, const vxm_flow_step *input,
                             const vxm_flow_step **result)
{
    vxm_argument arguments[MOST_ARGUMENTS] = {{0}}, *first;
    const char *word;
    VXM_TRY(vxm_take_word(s, false, &word));
    vxm_flow_step step = {vxm_find_operation(word), .place = s->word_place, .arguments = arguments};
    if (*word && selects_output(input, word) && vxm_step_is_over(s))
        return vxm_add_selection(flow, input, word, step.place, result);
    if (!step.operation || *s->at == '=')
        return refuse_operation(s, word, !input);
    step.count = vxm_positional_count(step.operation);
    if (input && !next_input(&step))
        return MISTAKE(s, "%s takes no input, but was given 1", word);
    if (input) {
        VXM_TRY(add_next_input(s, &step, &first));
        first->from = input;
        first->text = "(steps)";
    }
    while (!vxm_step_is_over(s))
        VXM_TRY(parse_argument(flow, s, &step));
    s->word_place = step.place;
    if (next_input(&step) && !next_input(&step)->list)
        return refuse_inputs(s, step.operation, input);
    VXM_TRY(check_parameters(flow->owner, &step));
    return vxm_add_step(flow, &step, result);
}

/* A word alone is a name or a file, so that a result may be called "stack" or "distance". */
static vxm_status parse_start(vxm_workflow *flow, vxm_scanner *s, const vxm_flow_step *input,
                              const vxm_flow_step **result)
{
    vxm_scanner ahead = *s;
    vxm_argument start = {0};
    const char *word;
    s->word_place = s->place;
    VXM_TRY(vxm_take_word(&ahead, false, &word));
    const vxm_operation *operation = vxm_find_operation(word);
    const bool generates = operation && !operation->inputs && !vxm_name_in(flow, word);
    const bool alone = vxm_step_is_over(&ahead) && !generates;
    const bool opens_chain = !flow->script && !s->depth;
    if (opens_chain ? strcmp(word, VXM_CHAIN_INPUT) != 0 || *ahead.at != '|' : !alone && *s->at != '(')
        return parse_step(flow, s, input, result);
    VXM_TRY(parse_input(flow, s, &start));
    *result = start.from;
    return vxm_step_is_over(s) ? VXM_OK : MISTAKE(s, "a | is missing after the bracket");
}

vxm_status vxm_parse_steps(vxm_workflow *flow, vxm_scanner *s, const vxm_flow_step *input, const vxm_flow_step **result)
{
    *result = NULL;
    VXM_TRY(parse_start(flow, s, input, result));
    while (*s->at == '|') {
        s->word_place = s->place += !s->by_lines && !s->depth;
        s->at++;
        vxm_skip_lines(s);
        if (!*s->at)
            return MISTAKE(s, "an operation is missing after the last |");
        VXM_TRY(parse_step(flow, s, *result, result));
    }
    return VXM_OK;
}

/* NOLINTEND(misc-no-recursion) */

vxm_status vxm_parse_chain(vxm_owner *owner, const char *text, bool has_input, vxm_workflow **flow)
{
    vxm_scanner s;
    const vxm_flow_step *input = NULL, *result;
    if (strlen(text) > VXM_LONGEST_WORKFLOW)
        return VXM_FAIL(owner->runtime, VXM_ERROR_USAGE, "the chain is longer than the limit of %d bytes",
                        VXM_LONGEST_WORKFLOW);
    VXM_TRY(vxm_new_workflow(owner, NULL, flow));
    VXM_TRY(vxm_start_scanner(owner, text, strlen(text), false, &s));
    if (has_input)
        VXM_TRY(vxm_step_of_name(*flow, VXM_CHAIN_INPUT, 0, &input));
    if (vxm_parse_steps(*flow, &s, input, &result) != VXM_OK)
        return vxm_blame(*flow, s.word_place);
    return vxm_assign(*flow, VXM_CHAIN_OUTPUT, result, 0);
}
