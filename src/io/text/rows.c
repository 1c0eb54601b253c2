/* Cutting lines into cells, by libcsv. */
#include "io/text/rows.h"

#include <csv.h>
#include <string.h>
#include <strings.h>

#define NO_BREAK_SPACE "\xC2\xA0"
#define DIGITS "0123456789"
enum { FIRST_ROOM = 1 << 10, LONGEST_QUOTE = 1 << 17, OPTIONS = CSV_REPALL_NL | CSV_EMPTY_IS_NULL };

typedef struct vxm_tokeniser {
    vxm_owner *owner;
    struct csv_parser parser;
    int64_t room; /* of the row's text and of its starts */
    int32_t used;
    bool ended;
} tokeniser;

static void free_parser(void *parser)
{
    csv_free(parser);
}

vxm_status vxm_open_rows(vxm_owner *owner, vxm_file_source source, const vxm_text_kind *kind, vxm_rows *rows)
{
    *rows = (vxm_rows){.separator = ' ', .decimal_mark = '.'};
    VXM_TRY(vxm_open_lines(owner, source, kind, &rows->lines));
    VXM_NEW(owner, rows->tokeniser, 1);
    rows->tokeniser->owner = owner;
    csv_init(&rows->tokeniser->parser, OPTIONS);
    return vxm_defer(owner, free_parser, &rows->tokeniser->parser);
}

void vxm_rewind_rows(vxm_rows *rows)
{
    vxm_rewind_lines(&rows->lines);
    rows->count = 0;
}

/* The bytes of a blank that starts the text, or with `at_end` that ends it. Pasted text brings the invisible ones. */
static size_t blank_length(const char *text, size_t length, bool at_end)
{
    static const char *const blanks[] = {" ", "\t", NO_BREAK_SPACE, "\xE2\x80\x8B", "\xE2\x80\xAF", "\xEF\xBB\xBF"};
    for (int i = 0; i < VXM_COUNT(blanks); i++) {
        const size_t bytes = strlen(blanks[i]);
        if (bytes <= length && memcmp(at_end ? text + length - bytes : text, blanks[i], bytes) == 0)
            return bytes;
    }
    return 0;
}

static const char *trim(const char *text, size_t *length)
{
    for (size_t bytes; (bytes = blank_length(text, *length, false)); *length -= bytes)
        text += bytes;
    for (size_t bytes; (bytes = blank_length(text, *length, true));)
        *length -= bytes;
    return text;
}

/* `cell` is NULL if it is empty and has no quotes. */
static void add_cell(void *cell, size_t length, void *state)
{
    vxm_rows *rows = state;
    const char *text = cell ? cell : "";
    if (!cell && rows->separator == ' ')
        return;
    if (length && ((signed char)text[0] <= ' ' || (signed char)text[length - 1] <= ' '))
        text = trim(text, &length);
    const int32_t start = rows->tokeniser->used;
    rows->tokeniser->used += (int32_t)length + 1;
    rows->starts[rows->all_cells++] = start;
    rows->count = length ? rows->all_cells : rows->count;
    char *to = rows->text + start;
    memcpy(to, text, length);
    to[length] = '\0';
}

static void end_row(int letter, void *state)
{
    (void)letter;
    ((vxm_rows *)state)->tokeniser->ended = true;
}

/* A row of so many bytes has no more cells, and no more text, than that. */
static vxm_status make_room(vxm_rows *rows, int64_t bytes)
{
    tokeniser *t = rows->tokeniser;
    const char *text = rows->text;
    const int32_t *starts = rows->starts;
    const int64_t room = VXM_MAX(2 * bytes, FIRST_ROOM);
    VXM_NEW(t->owner, rows->text, room);
    VXM_NEW(t->owner, rows->starts, room);
    t->room = room;
    csv_set_blk_size(&t->parser, (size_t)room);
    if (text) {
        memcpy(rows->text, text, (size_t)t->used);
        memcpy(rows->starts, starts, (size_t)rows->all_cells * sizeof *starts);
    }
    return VXM_OK;
}

/* A no-break space before three digits stays, since it may separate thousands. */
static void unify_blanks(char *line)
{
    for (char *at = line; *(at += strcspn(at, "\t\xC2")); at++) {
        if (*at == '\t')
            *at = ' ';
        else if (at[1] == NO_BREAK_SPACE[1] && !(at > line && strchr(DIGITS, at[-1]) && strspn(at + 2, DIGITS) == 3))
            at[0] = at[1] = ' ';
    }
}

/* Errors are named in the spreadsheet's language: #N/A, #NV, #DIV/0!, #NAME?, #WERT! */
bool vxm_starts_comment(const char *text)
{
    if (*text != '#')
        return false;
    const size_t length = strspn(text + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ/0");
    const bool absent = strncmp(text, "#N/", 3) == 0 || (length == 2 && strncmp(text, "#NV", 3) == 0);
    return !absent && !(length >= 3 && (text[1 + length] == '!' || text[1 + length] == '?'));
}

/* Also Excel's hint of the separator, and Markdown's fence around pasted text. */
static bool is_comment(const char *line)
{
    while (*line == ' ')
        line++;
    return vxm_starts_comment(line) || (*line == 's' && strncmp(line, "sep=", 4) == 0) ||
           (*line == '`' && strncmp(line, "```", 3) == 0);
}

/* Parses the current line. `bytes` counts those of the row. */
static vxm_status parse_line(vxm_rows *rows, int64_t *bytes)
{
    tokeniser *t = rows->tokeniser;
    char *line = rows->lines.text;
    if (rows->tidy)
        rows->tidy(line);
    if (rows->separator == ' ')
        unify_blanks(line);
    const size_t length = rows->tidy ? strlen(line) : (size_t)rows->lines.length;
    *bytes += (int64_t)length + 1;
    if (*bytes > t->room)
        VXM_TRY(make_room(rows, *bytes));
    line[length] = '\n';
    const bool whole = csv_parse(&t->parser, line, length + 1, add_cell, end_row, rows) == length + 1;
    line[length] = '\0';
    rows->unclosed = !whole;
    if (whole || csv_error(&t->parser) == CSV_EPARSE)
        return VXM_OK;
    return VXM_FAIL(rows->lines.runtime, VXM_ERROR_SPACE, "there is no memory for a row of %s. Free some",
                    rows->lines.path);
}

/* A quote may span lines, but then by the strict rules, so that a stray one cannot swallow the rows after it. */
static vxm_status finish_quote(vxm_rows *rows, int64_t bytes)
{
    tokeniser *t = rows->tokeniser;
    const int64_t most = bytes + LONGEST_QUOTE;
    csv_set_opts(&t->parser, OPTIONS | CSV_STRICT);
    while (!t->ended && !rows->unclosed && !rows->comment) {
        VXM_TRY(vxm_next_line(&rows->lines));
        rows->unclosed = !rows->lines.text || bytes > most;
        if (!rows->unclosed)
            VXM_TRY(parse_line(rows, &bytes));
    }
    csv_set_opts(&t->parser, OPTIONS);
    return VXM_OK;
}

vxm_status vxm_cut_row(vxm_rows *rows)
{
    tokeniser *t = rows->tokeniser;
    do {
        int64_t bytes = 0;
        if (!t->ended)
            csv_fini(&t->parser, NULL, NULL, NULL);
        csv_set_delim(&t->parser, (unsigned char)rows->separator);
        rows->count = rows->all_cells = t->used = 0;
        rows->unclosed = rows->comment = t->ended = false;
        VXM_TRY(vxm_next_line(&rows->lines));
        if (!rows->lines.text)
            return VXM_OK;
        rows->line = rows->lines.number;
        rows->comment = is_comment(rows->lines.text);
        VXM_TRY(parse_line(rows, &bytes));
        if (!t->ended)
            VXM_TRY(finish_quote(rows, bytes));
    } while (!rows->count && !rows->unclosed);
    return VXM_OK;
}

vxm_status vxm_next_row_or_comment(vxm_rows *rows)
{
    VXM_TRY(vxm_cut_row(rows));
    if (rows->unclosed)
        return VXM_BAD_ROW(rows, "a quote (%c) is not closed at the end of its cell. Close it, or remove it", '"');
    return VXM_OK;
}

vxm_status vxm_next_row(vxm_rows *rows)
{
    do
        VXM_TRY(vxm_next_row_or_comment(rows));
    while (rows->comment);
    return VXM_OK;
}

const char *vxm_header_cell(const vxm_rows *rows, int column)
{
    const char *cell = vxm_cell(rows, column);
    return column == 0 && strncmp(cell, "# ", 2) == 0 ? cell + 2 : cell;
}

int vxm_find_in_header(const vxm_rows *rows, const char *name)
{
    /* Between blanks, a comment's words would pass for names. */
    if (rows->all_cells < 2 || (rows->comment && rows->separator == ' '))
        return -1;
    for (int column = 0; column < rows->count; column++) {
        if (strcasecmp(vxm_header_cell(rows, column), name) == 0)
            return column;
    }
    return -1;
}
