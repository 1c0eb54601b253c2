/* The grammar of chains, which is also the right side of a script's lines:
 *
 *   steps    = (input | step) {"|" step}
 *   step     = OPERATION {input | SWITCH | PARAMETER "=" (VALUE | input)}
 *   input    = NAME | FILE | "(" steps ")"
 */
#include "workflow/parse.h"

#include <string.h>

/* Brackets recurse, no deeper than VXM_DEEPEST_BRACKETS. NOLINTBEGIN(misc-no-recursion) */

#define MISTAKE(s, ...) VXM_FAIL((s)->runtime, VXM_ERROR_USAGE, __VA_ARGS__)

static vxm_status find_input(vxm_workflow *flow, const vxm_scanner *s, const char *word, const vxm_flow_step **step)
{
    if (!*word)
        return MISTAKE(s, "an input is missing; write a name or a file there");
    if (flow->script ? vxm_is_name(word, strlen(word)) : strcmp(word, VXM_CHAIN_INPUT) == 0)
        return vxm_step_of_name(flow, word, s->word_place, step);
    if (flow->script && (!strpbrk(word, "./") || !word[strspn(word, "0123456789.,")]))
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

static vxm_status refuse_word(const vxm_scanner *s, const vxm_operation *operation, const char *word)
{
    const char *names[VXM_MAX_PARAMS + 1] = {0};
    for (int i = 0; operation->params[i].name; i++)
        names[i] = operation->params[i].name;
    const char *bare = word + strspn(word, "-");
    if (vxm_find_name(bare, names) >= 0)
        return MISTAKE(s, "'%s' is not name=value; write %s%s", word, bare,
                       vxm_kind_of(operation, bare) == VXM_SWITCH ? "" : "=VALUE");
    if (vxm_find_operation(word))
        return MISTAKE(s, "'%s' is not name=value; if it is the next step, put | before it", word);
    return MISTAKE(
        s, "'%s' is not name=value, and %s takes no further input. It takes %s; quote a value with blanks.%s", word,
        operation->name, *names ? vxm_choices_text(names).text : "no parameters", vxm_suggestion(word, names).text);
}

static vxm_status parse_named(vxm_workflow *flow, vxm_scanner *s, vxm_flow_step *step, const char *name)
{
    if (step->count == vxm_input_count(step->operation) + VXM_MAX_PARAMS)
        return MISTAKE(s, "it has more than %d parameters", VXM_MAX_PARAMS);
    vxm_argument *argument = &step->arguments[step->count++];
    *argument = (vxm_argument){name, "yes", .kind = vxm_kind_of(step->operation, name)};
    if (!vxm_take_sign(s, '='))
        return VXM_OK;
    return argument->kind >= VXM_VOLUME ? parse_input(flow, s, argument) : vxm_take_word(s, true, &argument->text);
}

/* `inputs` counts the positional ones. */
static vxm_status parse_argument(vxm_workflow *flow, vxm_scanner *s, vxm_flow_step *step, int *inputs)
{
    const bool wants_input = *inputs < vxm_input_count(step->operation);
    const char *word;
    if (wants_input && *s->at == '(')
        return parse_input(flow, s, &step->arguments[(*inputs)++]);
    VXM_TRY(vxm_take_word(s, false, &word));
    if (*s->at == '=' || vxm_kind_of(step->operation, word) == VXM_SWITCH)
        return parse_named(flow, s, step, word);
    if (!wants_input || *word == '-')
        return refuse_word(s, step->operation, word);
    return find_input(flow, s, word, &step->arguments[(*inputs)++].from);
}

/* A length with a unit can be judged only beside an image, so the longest allowed stands in for it. */
static vxm_status check_parameters(vxm_runtime *runtime, const vxm_flow_step *step)
{
    const char *given[2 * VXM_MAX_PARAMS + 1] = {0};
    const char **next = given;
    vxm_phrase longest[VXM_MAX_PARAMS];
    vxm_args args;
    for (int i = vxm_input_count(step->operation); i < step->count; i++, next += 2) {
        const vxm_argument *argument = &step->arguments[i];
        vxm_numbers numbers = {0};
        next[0] = argument->name;
        next[1] = argument->text;
        if (argument->kind == VXM_LENGTHS || argument->kind == VXM_WHOLE_LENGTHS)
            VXM_TRY(vxm_parse_triple(runtime, argument->name, argument->text, &numbers));
        if (!numbers.unit[0] && !numbers.unit[1] && !numbers.unit[2])
            continue;
        vxm_phrase *stand_in = &longest[(next - given) / 2];
        *stand_in = vxm_phrase_of("%.17g", vxm_param_of(step->operation, argument->name)->most);
        next[1] = stand_in->text;
    }
    return vxm_parse_args(runtime, step->operation, given, NULL, &args);
}

static vxm_status refuse_operation(const vxm_scanner *s, const char *word, bool first)
{
    vxm_scanner ahead = *s;
    const char *next;
    if (strchr(word, '(') && vxm_find_operation(vxm_phrase_of("%.*s", (int)strcspn(word, "("), word).text))
        return MISTAKE(s, "inputs and parameters follow an operation without brackets, as in 'gaussian sigma=2'");
    if (!*word || *s->at == '=')
        return MISTAKE(s, "a step must start with an operation, as in 'gaussian sigma=2 | threshold'");
    VXM_TRY(vxm_take_word(&ahead, false, &next));
    if (first && *ahead.at != '=' && vxm_find_operation(next) && !*vxm_suggest_operation(word, NULL).text)
        return MISTAKE(s, "there is no operation '%s'; if it is the input, put | after it", word);
    return MISTAKE(s, "there is no operation '%s'; 'voxmill operations' lists them.%s", word,
                   vxm_suggest_operation(word, NULL).text);
}

static vxm_status refuse_inputs(const vxm_scanner *s, const vxm_operation *operation, bool piped)
{
    const char *name = operation->name;
    if (!operation->two_inputs)
        return MISTAKE(s, "%s needs an input; write as in 'raw | %s'", name, name);
    return MISTAKE(s, "%s needs two inputs (%s); write as in '%s%s %s'", name,
                   operation->usage ? operation->usage : "A B OUT", piped ? "... | " : "", name,
                   !piped        ? "first second"
                   : s->by_lines ? "second"
                                 : "second.tif");
}

static vxm_status parse_step(vxm_workflow *flow, vxm_scanner *s, const vxm_flow_step *input,
                             const vxm_flow_step **result)
{
    vxm_argument arguments[2 + VXM_MAX_PARAMS] = {{.kind = VXM_VOLUME, .from = input}};
    const char *word;
    VXM_TRY(vxm_take_word(s, false, &word));
    vxm_flow_step step = {vxm_find_operation(word), .place = s->word_place, .arguments = arguments};
    arguments[1].kind = vxm_second_kind(step.operation);
    if (!step.operation || *s->at == '=')
        return refuse_operation(s, word, !input);
    int inputs = input != NULL;
    step.count = vxm_input_count(step.operation);
    if (inputs > step.count)
        return MISTAKE(s, "%s takes no input, but was given 1", word);
    while (!vxm_step_is_over(s))
        VXM_TRY(parse_argument(flow, s, &step, &inputs));
    s->word_place = step.place;
    if (inputs < vxm_input_count(step.operation))
        return refuse_inputs(s, step.operation, input);
    VXM_TRY(check_parameters(s->runtime, &step));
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
    const bool generates = operation && operation->generates && !vxm_name_in(flow, word);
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
