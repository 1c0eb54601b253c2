/* Script files. Each statement is one of these:
 *
 *   "version" NUMBER
 *   NAME "=" steps
 *   ("read" | "write") NAME {OPTION "=" VALUE}
 */
#include "io/text/decode.h"
#include "workflow/parse.h"

#include <inttypes.h>
#include <string.h>

/* A read or write line, which may come before its name does. */
typedef struct file_line {
    const char *name;
    bool writes;
    int place;
    const char *options[2 * VXM_MAX_OPTIONS + 1];
    struct file_line *next;
} file_line;

static vxm_status parse_version(vxm_scanner *s, bool first)
{
    const char *word;
    int64_t version;
    vxm_take_sign(s, '=');
    VXM_TRY(vxm_take_word(s, true, &word));
    VXM_TRY(vxm_parse_integer(s->runtime, "the version", word, 1, 9999, &version));
    if (version > VXM_SCRIPT_VERSION)
        return VXM_FAIL(s->runtime, VXM_ERROR_USAGE,
                        "this script is of version %" PRId64 ", but voxmill " VXM_VERSION
                        " reads scripts up to version %d. Install a newer voxmill",
                        version, VXM_SCRIPT_VERSION);
    if (!first || !strchr("\n", *s->at))
        return VXM_FAIL(s->runtime, VXM_ERROR_USAGE, "the version must come first, on a line of its own");
    return VXM_OK;
}

static vxm_status check_file_options(vxm_runtime *runtime, const file_line *line)
{
    const char *type = vxm_option(line->options, "type");
    int index;
    VXM_TRY(vxm_check_given(runtime, line->writes ? "write" : "read", line->options,
                            (const vxm_param *const[]){line->writes ? vxm_packing_options : vxm_input_options, NULL}));
    return type ? vxm_parse_choice(runtime, "type", type, vxm_type_names, &index) : VXM_OK;
}

static vxm_status parse_file_line(vxm_scanner *s, file_line *line)
{
    VXM_TRY(vxm_take_word(s, false, &line->name));
    for (const char **next = line->options; !strchr("\n", *s->at); next += 2) {
        VXM_TRY(vxm_take_word(s, false, &next[0]));
        if (!*next[0] || !vxm_take_sign(s, '='))
            return VXM_FAIL(s->runtime, VXM_ERROR_USAGE,
                            "this line takes a name and options, as in '%s'. Files are given on the command line",
                            line->writes ? "write smooth type=uint16" : "read raw channel=0");
        VXM_TRY(vxm_take_word(s, true, &next[1]));
        VXM_TRY(check_file_options(s->runtime, line));
    }
    return VXM_OK;
}

static vxm_status attach_file_line(const vxm_workflow *flow, const file_line *line)
{
    vxm_runtime *runtime = flow->owner->runtime;
    vxm_name *name = vxm_name_in(flow, line->name);
    if (!name)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "no step %s '%s'.%s", line->writes ? "makes" : "uses", line->name,
                        vxm_suggest_name(flow, line->name).text);
    if (name->assigned != line->writes)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "%s is %s, so its options go on a %s line", name->text,
                        name->assigned ? "a result" : "an input", name->assigned ? "write" : "read");
    if (name->options)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "line %d has options for %s too; join the two", name->options_place,
                        name->text);
    name->options = line->options;
    name->options_place = line->place;
    return VXM_OK;
}

static vxm_status parse_assignment(vxm_workflow *flow, vxm_scanner *s, const char *name)
{
    const int place = s->word_place;
    const vxm_flow_step *result;
    if (!vxm_take_sign(s, '='))
        return VXM_FAIL(s->runtime, VXM_ERROR_USAGE,
                        "a line must name a result, as in 'mask = raw | threshold', or start with read, write or #. To "
                        "continue the line above, end that with \\ or |");
    if (!vxm_is_name(name, strlen(name)))
        return VXM_FAIL(s->runtime, VXM_ERROR_USAGE,
                        "'%s' cannot be a name. Use a-z, A-Z, digits, _ and -, and start with a letter", name);
    if (*s->at >= '0' && *s->at <= '9' && flow->last && flow->last->operation &&
        vxm_param_of(flow->last->operation, name))
        return VXM_FAIL(s->runtime, VXM_ERROR_USAGE, "if %s belongs to the line above, end that with \\", name);
    VXM_TRY(vxm_parse_steps(flow, s, NULL, &result));
    s->word_place = place;
    return vxm_assign(flow, name, result, place);
}

static vxm_status parse_statement(vxm_workflow *flow, vxm_scanner *s, bool first, file_line **lines)
{
    const char *word;
    VXM_TRY(vxm_take_word(s, false, &word));
    if (strcmp(word, "version") == 0)
        return parse_version(s, first);
    const bool writes = strcmp(word, "write") == 0;
    if (*s->at == '=' || (!writes && strcmp(word, "read") != 0))
        return parse_assignment(flow, s, word);
    file_line *line;
    VXM_NEW(flow->owner, line, 1);
    *line = (file_line){.writes = writes, .place = s->word_place, .next = *lines};
    *lines = line;
    return parse_file_line(s, line);
}

static vxm_status read_text(vxm_owner *owner, const char *path, vxm_scanner *scanner)
{
    static const vxm_text_kind kind = {"a script", VXM_LONGEST_WORKFLOW, VXM_ERROR_USAGE};
    char *text;
    VXM_TRY(vxm_load_text(owner, path, &kind, &text));
    if (strncmp(text, "{\\rtf", 5) == 0)
        return VXM_FAIL(owner->runtime, VXM_ERROR_USAGE, "%s is a word processor's file (RTF). Save it as plain text",
                        path);
    return vxm_start_scanner(owner, text, strlen(text), true, scanner);
}

vxm_status vxm_load_script(vxm_owner *owner, const char *path, vxm_workflow **flow)
{
    vxm_scanner s;
    file_line *lines = NULL;
    VXM_TRY(read_text(owner, path, &s));
    VXM_TRY(vxm_new_workflow(owner, path, flow));
    for (bool first = true; *s.at; first = false, vxm_skip_lines(&s)) {
        if (parse_statement(*flow, &s, first, &lines) != VXM_OK)
            return vxm_blame(*flow, s.word_place);
    }
    for (const file_line *line = lines; line; line = line->next) {
        if (attach_file_line(*flow, line) != VXM_OK)
            return vxm_blame(*flow, line->place);
    }
    if (!(*flow)->result)
        return VXM_FAIL(owner->runtime, VXM_ERROR_USAGE, "%s has no steps. Write lines such as: mask = raw | threshold",
                        path);
    return VXM_OK;
}
