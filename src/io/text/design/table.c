/* A design as a table: perhaps titles and a header, and then a row of numbers for each subject or test. */
#include "io/text/design/layouts.h"
#include "io/text/number.h"

#include <math.h>
#include <string.h>
#include <strings.h>

typedef enum role { NUMBERS, TEXT, NOTHING, ROW_NAMES } role;

/* A row above the numbers. */
typedef struct heading {
    int64_t line; /* 0 if there is none */
    int count;
    bool full;     /* no cell is empty */
    bool quoted;   /* its first cell is */
    bool numbered; /* it is pandas' ,0,1,2 */
} heading;

typedef struct table {
    vxm_rows *rows;
    heading header, title;
    int64_t first_line; /* of the numbers */
    int width;
    bool numbered; /* the first column holds rising whole numbers */
    bool quoted;   /* its first cell is */
    int unnamed;   /* 1 if the header starts at the second column, as R's does */
    role *roles;
    vxm_phrase advice;
} table;

/* Letters of any script, but for an exponent's; 0xE2 and 0xEF start signs and full-width digits. */
static bool has_letter(const char *text)
{
    for (size_t i = 0; text[i]; i++) {
        const int byte = (unsigned char)text[i], lower = byte | 0x20;
        const bool exponent = lower == 'e' && i > 0 && strchr("0123456789.", text[i - 1]);
        if ((lower >= 'a' && lower <= 'z' && !exponent) || (byte >= 0xC3 && byte != 0xE2 && byte != 0xEF))
            return true;
    }
    return false;
}

/* A row of damaged numbers must not pass for a header, or it would be lost unseen. */
static bool starts_numbers(const vxm_rows *rows)
{
    static const char *const absent[] = {"NaN", "NA", "N/A", NULL};
    bool named = false;
    for (int i = 0; i < rows->count; i++) {
        const char *cell = vxm_cell(rows, i);
        vxm_number number;
        if (vxm_scan_cell(cell, &number))
            return true;
        named |= has_letter(cell) && *cell != '#' && vxm_find_name(cell, absent) < 0;
    }
    return !named;
}

/* Whether the cells from `first` on are 0, 1, 2 and so on. */
static bool counts_from(const vxm_rows *rows, int first)
{
    bool counts = rows->count > first;
    for (int i = first; i < rows->count && counts; i++)
        counts = strcmp(vxm_cell(rows, i), vxm_phrase_of("%d", i - first).text) == 0;
    return counts;
}

/* Stops at the first row of numbers. */
static vxm_status pass_headings(table *t)
{
    vxm_rows *rows = t->rows;
    for (;;) {
        VXM_TRY(vxm_next_row(rows));
        if (!rows->count && !t->header.line)
            return VXM_FAIL(rows->lines.runtime, VXM_ERROR_INPUT, "%s is empty. Save the table again",
                            rows->lines.path);
        if (!rows->count)
            return VXM_BAD_LINE(rows, t->header.line, "%s",
                                "this row holds no plain number, nor does any before it. Save a table of numbers");
        const bool numbered = !t->header.line && !*vxm_cell(rows, 0) && counts_from(rows, 1);
        if (!numbered && starts_numbers(rows))
            return VXM_OK;
        t->title = t->header;
        t->header = (heading){rows->line, rows->count, true, vxm_starts_quoted(rows), numbered};
        for (int i = 0; i < rows->count; i++)
            t->header.full &= *vxm_cell(rows, i) != '\0';
    }
}

static vxm_status count_rows(table *t, vxm_design *design)
{
    vxm_rows *rows = t->rows;
    vxm_number number = {.value = -1};
    t->first_line = rows->line;
    t->width = rows->count;
    t->quoted = vxm_starts_quoted(rows);
    design->counts_columns = !t->header.line && counts_from(rows, 0);
    for (t->numbered = true; rows->count; design->rows++) {
        const double before = number.value;
        t->numbered =
            t->numbered && vxm_scan_number(vxm_cell(rows, 0), &number) && !number.mark && number.value > before;
        for (int i = 0; i < rows->count && design->counts_columns; i++)
            design->writes_point_zero |= vxm_ends_with(vxm_cell(rows, i), ".0");
        VXM_TRY(vxm_next_row(rows));
    }
    design->counts_columns &= design->rows > 1;
    return VXM_OK;
}

/* The last row above the numbers is a title, unless it fits as a header. */
static vxm_status settle_header(table *t, const vxm_design *design)
{
    const heading *header = &t->header, *title = &t->title;
    const bool blanks = t->rows->separator == ' ';
    const bool row_names = (t->numbered && design->rows >= 3) || (header->quoted && t->quoted);
    t->unnamed = header->line && header->count == t->width - 1 && row_names;
    if (!t->unnamed && header->count != t->width && (blanks || header->count < 2)) {
        t->header.line = 0;
        return VXM_OK;
    }
    t->width = header->count + t->unnamed;
    if (!blanks && title->full && title->count == header->count && title->line + 1 == header->line)
        return VXM_BAD_LINE(t->rows, header->line, "%s",
                            "this row and the one above both name the columns. Leave out units and second headers");
    return VXM_OK;
}

static vxm_status seek_row(vxm_rows *rows, int64_t line)
{
    vxm_rewind_rows(rows);
    do
        VXM_TRY(vxm_next_row(rows));
    while (rows->count && rows->line < line);
    return VXM_OK;
}

/* `names` has a place for each column. */
static vxm_status read_names(vxm_owner *owner, const table *t, char **names)
{
    VXM_TRY(seek_row(t->rows, t->header.line));
    for (int i = 0; i < t->width; i++)
        VXM_TRY(vxm_own_text(owner, &names[i], "%s",
                             i < t->unnamed || t->header.numbered ? "" : vxm_cell(t->rows, i - t->unnamed)));
    return VXM_OK;
}

/* What pandas and readr call row names that they have read back. */
static bool is_placeholder(const char *name)
{
    return strcmp(name, "Unnamed: 0") == 0 || strncmp(name, "Unnamed: 0.", 11) == 0 || strcmp(name, "...1") == 0;
}

/* A header may also name nothing but the titles that follow the weights. */
static bool starts_with_row_names(const table *t, char *const *names)
{
    bool others_named = t->header.numbered || t->unnamed;
    for (int i = 1; i < t->width; i++)
        others_named |= *names[i] && strcasecmp(names[i], "name") != 0;
    return !*names[0] && others_named;
}

/* Row names are the titles of tests that have no others, unless they only count the rows. */
static vxm_status use_row_names(vxm_owner *owner, table *t, const char *text_column, vxm_design *design)
{
    vxm_number number;
    const char *first = vxm_cell(t->rows, 0);
    if (t->roles[0] != ROW_NAMES)
        return VXM_OK;
    if (text_column && strcmp(text_column, "name") == 0 && !design->row_names && !vxm_scan_number(first, &number)) {
        t->roles[0] = TEXT;
        VXM_NEW(owner, design->row_names, design->rows);
    } else {
        vxm_notify(owner->runtime, VXM_NOTE,
                   "the first column of %s only names the rows, so it is left out and does not sort them",
                   design->path);
    }
    return VXM_OK;
}

/* Stops at the first row of numbers. */
static vxm_status assign_roles(vxm_owner *owner, table *t, const char *text_column, vxm_design *design)
{
    char **names = NULL;
    if (t->header.line) {
        VXM_NEW(owner, names, t->width);
        VXM_TRY(read_names(owner, t, names));
    }
    VXM_TRY(seek_row(t->rows, t->first_line));
    for (int i = 0; i < t->width; i++) {
        const bool named = names && *names[i];
        if (named && text_column && strcasecmp(names[i], text_column) == 0 && !design->row_names) {
            t->roles[i] = TEXT;
            VXM_NEW(owner, design->row_names, design->rows);
        } else if (!named && !*vxm_cell(t->rows, i)) {
            t->roles[i] = NOTHING;
        } else if (names && (is_placeholder(names[i]) || (i == 0 && starts_with_row_names(t, names)))) {
            t->roles[i] = ROW_NAMES;
        } else if (names) {
            names[design->columns] = names[i];
        }
        design->columns += t->roles[i] == NUMBERS;
    }
    design->column_names = names;
    if (!design->columns)
        return VXM_BAD_ROW(t->rows, "%s", "there is no column of numbers. Add one");
    return use_row_names(owner, t, text_column, design);
}

static vxm_status read_row(vxm_owner *owner, const table *t, int row, vxm_design *design)
{
    vxm_rows *rows = t->rows;
    double *next = vxm_design_row(design, row);
    const int count = VXM_MAX(rows->count, VXM_MIN(rows->all_cells, t->width));
    design->lines[row] = (int)rows->line;
    for (int i = 0; i < VXM_MIN(count, t->width); i++) {
        const char *cell = vxm_cell(rows, i);
        if (t->roles[i] == NUMBERS)
            VXM_TRY(vxm_design_number(rows, i, t->advice.text, next++));
        else if (t->roles[i] == TEXT && *cell)
            VXM_TRY(vxm_own_text(owner, &design->row_names[row], "%s", cell));
        else if (t->roles[i] == NOTHING && *cell)
            return VXM_BAD_LINE(rows, t->first_line, "column %d is empty. Fill it in, or leave the row out", i + 1);
    }
    if (count != t->width)
        return VXM_BAD_ROW(rows, "this row has %d cell%s, but line %" PRId64 " has %d. Give every row the same columns",
                           count, count == 1 ? "" : "s", t->header.line ? t->header.line : t->first_line, t->width);
    return VXM_OK;
}

/* To the two decimals that a spreadsheet may have saved. */
static bool sums_rows_above(const vxm_design *design, int row)
{
    for (int column = 0; column < design->columns; column++) {
        double sum = 0;
        for (int above = 0; above < row; above++)
            sum += vxm_design_row(design, above)[column];
        if (fabs(sum - vxm_design_row(design, row)[column]) > 0.005 * (row + 1))
            return false;
    }
    return true;
}

static bool is_called_total(const char *name)
{
    static const char *const words[] = {"total",  "sum",      "grandtotal", "subtotal", "totals", "summe",
                                        "gesamt", "ergebnis", "somme",      "totale",   "totaal", NULL};
    char letters[16] = "";
    for (size_t length = 0; *name && length < sizeof letters - 1; name++) {
        if (!strchr(" :", *name))
            letters[length++] = *name;
    }
    return vxm_find_name(letters, words) >= 0;
}

/* A spreadsheet's totals would be one more contrast. A sum of contrasts can be meant, so only its name tells. */
static vxm_status refuse_totals(const table *t, const vxm_design *design)
{
    bool all_named = true;
    for (int row = 0; row < design->rows && design->row_names; row++) {
        const char *name = design->row_names[row];
        const bool suspect = name ? is_called_total(name) : all_named && row == design->rows - 1;
        if (row > 0 && suspect && sums_rows_above(design, row))
            return VXM_BAD_LINE(t->rows, design->lines[row],
                                "the row %s holds the totals of the rows above it. Delete it; or if it is meant, give "
                                "it a name of its own",
                                name ? vxm_phrase_of("'%s'", name).text : "without a name");
        all_named = all_named && name;
    }
    return VXM_OK;
}

vxm_status vxm_read_design_table(vxm_owner *owner, vxm_owner *passing, vxm_rows *rows, const char *text_column,
                                 vxm_design *design)
{
    table t = {rows, .advice = {"Code groups as columns of 0 and 1, and leave out units, totals and missing values"}};
    if (text_column)
        vxm_append(t.advice.text, sizeof t.advice.text, "; only a column headed '%s' may hold text", text_column);
    VXM_TRY(vxm_find_dialect(rows, VXM_ANY_SEPARATOR, text_column));
    VXM_TRY(pass_headings(&t));
    VXM_TRY(count_rows(&t, design));
    VXM_TRY(settle_header(&t, design));
    VXM_NEW(passing, t.roles, t.width);
    VXM_TRY(assign_roles(owner, &t, text_column, design));
    if ((int64_t)design->rows * design->columns > 2 * VXM_LARGEST_DESIGN_SIZE) /* more than the file can hold */
        return VXM_BAD_ROW(rows, "this row has %d cells, but others have fewer", t.width);
    VXM_TRY(vxm_allocate_design(owner, design));
    for (int row = 0; row < design->rows; row++) {
        VXM_TRY(read_row(owner, &t, row, design));
        VXM_TRY(vxm_next_row(rows));
    }
    return refuse_totals(&t, design);
}
