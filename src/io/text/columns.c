/* Finding a table's header, and holding its rows to it. */
#include "io/text/columns.h"

#include "base/text.h"
#include "io/text/dialect.h"
#include "io/text/number.h"

#include <math.h>
#include <string.h>

/* A comment is the header only if no later row is, before the numbers start. */
static vxm_status find_header(vxm_csv_reader *reader, const char *key)
{
    vxm_rows *rows = &reader->rows;
    for (int titles = 0; titles <= VXM_CSV_MOST_TITLE_ROWS; titles += !rows->comment) {
        VXM_TRY(vxm_cut_row(rows));
        if (!rows->lines.text)
            break;
        if (key ? vxm_find_in_header(rows, key) < 0 : rows->comment || !rows->count)
            continue;
        reader->header_line = rows->line;
        if (!rows->comment)
            break;
    }
    if (reader->header_line)
        return VXM_OK;
    if (!key)
        return VXM_FAIL(rows->lines.runtime, VXM_ERROR_INPUT, "%s is empty. Its first line must name the columns",
                        rows->lines.path);
    return VXM_FAIL(rows->lines.runtime, VXM_ERROR_INPUT,
                    "%s %s. Its first line must name a column '%s' and others, with commas, semicolons or tabs between",
                    rows->lines.path, rows->line ? vxm_phrase_of("has no header with '%s'", key).text : "is empty",
                    key);
}

vxm_status vxm_csv_rewind(vxm_csv_reader *reader)
{
    vxm_rows *rows = &reader->rows;
    vxm_rewind_rows(rows);
    while (rows->lines.number + 1 < reader->header_line) {
        VXM_TRY(vxm_next_line(&rows->lines));
        if (!rows->lines.text)
            break;
    }
    return vxm_next_row_or_comment(rows);
}

/* R's write.table gives the row names no cell in the header. Stops at the header. */
static vxm_status count_unnamed(vxm_csv_reader *reader, int *unnamed)
{
    vxm_rows *rows = &reader->rows;
    VXM_TRY(vxm_csv_rewind(reader));
    const int cells = rows->all_cells;
    *unnamed = 0;
    if (!vxm_starts_quoted(rows))
        return VXM_OK;
    VXM_TRY(vxm_next_row(rows));
    *unnamed = vxm_starts_quoted(rows) && rows->count == cells + 1;
    return vxm_csv_rewind(reader);
}

vxm_status vxm_csv_open(vxm_owner *owner, vxm_file_source source, const char *key, vxm_csv_reader **reader)
{
    static const vxm_text_kind kind = {"a table", INT64_MAX, VXM_ERROR_INPUT};
    vxm_csv_reader *r;
    int unnamed;
    VXM_NEW(owner, r, 1);
    *reader = r;
    VXM_TRY(vxm_open_rows(owner, source, &kind, &r->rows));
    VXM_TRY(vxm_find_dialect(&r->rows, VXM_ANY_SEPARATOR, key ? key : ""));
    VXM_TRY(find_header(r, key));
    VXM_TRY(count_unnamed(r, &unnamed));
    r->columns = unnamed + r->rows.all_cells;
    r->named = unnamed + r->rows.count;
    r->key = key ? unnamed + vxm_find_in_header(&r->rows, key) : 0;
    r->advice = "Leave out units, notes and rows of totals";
    if (r->columns > VXM_CSV_MOST_COLUMNS)
        return VXM_BAD_ROW(&r->rows, "there are more than the limit of %d columns", VXM_CSV_MOST_COLUMNS);
    VXM_NEW(owner, r->names, r->columns + 1);
    for (int i = 0; i < r->columns; i++)
        VXM_TRY(vxm_own_text(owner, (char **)&r->names[i], "%s",
                             i < unnamed ? "" : vxm_header_cell(&r->rows, i - unnamed)));
    return VXM_OK;
}

static bool read_special(const char *cell, double *value)
{
    static const char *const absent[] = {"", "NaN", "NA", "N/A", "#N/A", "<NA>", "null", "None", NULL};
    static const char *const infinite[] = {"inf", "infinity", NULL};
    const int minus = vxm_minus_length(cell);
    const char *word = cell + (*cell == '+' ? 1 : minus);
    const bool is_infinite = vxm_find_name(word, infinite) >= 0;
    *value = !is_infinite ? NAN : minus ? -INFINITY : INFINITY;
    return is_infinite || vxm_find_name(*word ? word : cell, absent) >= 0;
}

bool vxm_is_missing_text(const char *cell)
{
    static const char *const absent[] = {"", "NaN", "NA", "N/A", "#N/A", "<NA>", NULL};
    return vxm_find_name(cell, absent) >= 0;
}

/* Digits that a number would not give back: with zeros before them, or too many for a double. */
static bool is_identifier(const char *cell, double value)
{
    const size_t length = strlen(cell);
    if (length < 2 || strspn(cell, "0123456789") < length)
        return false;
    return *cell == '0' || (length > 15 && strcmp(vxm_phrase_of("%.0f", value).text, cell) != 0);
}

static vxm_status read_word(vxm_csv_reader *reader, const char *cell, double *value)
{
    *value = vxm_is_missing_text(cell) ? NAN : (double)vxm_find_word(reader->words, cell);
    return *value < 0 ? VXM_BAD_ROW(&reader->rows, "%s", "it has changed since the file was opened") : VXM_OK;
}

static vxm_status read_cell(vxm_csv_reader *reader, int column, double *value)
{
    const char *cell = vxm_cell(&reader->rows, column);
    bool found;
    if (reader->text_lines && reader->text_lines[column])
        return read_word(reader, cell, value);
    VXM_TRY(vxm_cell_number(&reader->rows, column, value, &found));
    if (found || read_special(cell, value))
        return VXM_OK;
    return VXM_BAD_ROW(&reader->rows, "%s %s", reader->names[column], vxm_why_no_number(cell, reader->advice).text);
}

static bool fits_header(const vxm_csv_reader *reader)
{
    const vxm_rows *rows = &reader->rows;
    return rows->all_cells == reader->columns || (rows->all_cells >= reader->named && rows->count <= reader->named);
}

vxm_status vxm_csv_next(vxm_csv_reader *reader, const int *columns, int count, double *values, bool *found)
{
    vxm_rows *rows = &reader->rows;
    do /* a row that fits may start with text such as #ff0000 */
        VXM_TRY(vxm_next_row_or_comment(rows));
    while (rows->comment &&
           (reader->key == 0 || !fits_header(reader) || (reader->key < 0 && vxm_starts_with(vxm_cell(rows, 0), "# "))));
    *found = rows->count;
    if (*found && !fits_header(reader))
        return VXM_BAD_ROW(
            rows, "this row has %d cell%s, but the header has %d. %s", rows->all_cells, rows->all_cells == 1 ? "" : "s",
            reader->columns,
            rows->all_cells < reader->columns
                ? "The file may be cut short; or if this is a note, start it with #"
                : "Name every column, even one of row names; text or decimals that hold the separator need quotes");
    for (int i = 0; i < count && *found; i++) {
        if (columns[i] >= 0)
            VXM_TRY(read_cell(reader, columns[i], &values[i]));
    }
    return VXM_OK;
}

/* A column without a name numbers the rows, unless it names them. */
static void classify(vxm_csv_reader *reader, int column, const char *cell)
{
    const char *name = reader->names[column];
    vxm_number number;
    if (reader->text_lines[column] || (!*name && (column > 0 || vxm_find_name("index", reader->names) >= 0)))
        return;
    if (vxm_scan_cell(cell, &number) ? is_identifier(cell, number.value) : !read_special(cell, &number.value)) {
        reader->text_lines[column] = reader->rows.line;
        reader->names[column] = *name ? name : "index";
    }
    reader->has_values[column] |= *cell && !isnan(number.value);
    if (*name && !name[1] && strchr("tc", *name))
        reader->not_frames[*name == 'c'] |= number.value < 0 || number.value > floor(number.value);
}

/* One pass marks the columns, and if there are any a second takes their words. */
static vxm_status scan_for_text(vxm_csv_reader *reader, vxm_dictionary *words)
{
    const vxm_rows *rows = &reader->rows;
    VXM_TRY(vxm_csv_rewind(reader));
    for (bool found = true; found;) {
        VXM_TRY(vxm_csv_next(reader, NULL, 0, NULL, &found));
        VXM_TRY(vxm_check_cancelled(rows->lines.runtime));
        for (int column = 0; column < reader->columns && found; column++) {
            const char *cell = vxm_cell(rows, column);
            if (!words)
                classify(reader, column, cell);
            else if (reader->text_lines[column] && !vxm_is_missing_text(cell))
                VXM_TRY(vxm_add_word(words, rows->lines.path, cell));
        }
    }
    return vxm_csv_rewind(reader);
}

vxm_status vxm_csv_find_text(vxm_csv_reader *reader, vxm_dictionary *words)
{
    bool any = false;
    reader->words = words;
    VXM_NEW(words->owner, reader->text_lines, reader->columns);
    VXM_NEW(words->owner, reader->has_values, reader->columns);
    VXM_TRY(scan_for_text(reader, NULL));
    if (reader->columns > 1 && (reader->text_lines[0] || !reader->has_values[0])) { /* then #1 may be a name */
        reader->key = -1;
        VXM_TRY(scan_for_text(reader, NULL));
    }
    for (int column = 0; column < reader->columns; column++)
        any |= reader->text_lines[column] != 0;
    return any ? scan_for_text(reader, words) : VXM_OK;
}

/* Digits after a point are decimals. An exponent may make anything large, unless it is negative. */
static bool has_large_number(const char *line, int64_t limit)
{
    for (const char *at = line; *at;) {
        const char *const first = at;
        int64_t value = 0;
        for (; *at >= '0' && *at <= '9'; at++)
            value = VXM_MIN(10 * value + (*at - '0'), limit + 1);
        if (*at == '.') {
            do
                at++;
            while (*at >= '0' && *at <= '9');
        }
        if (value > limit || (at > first && (*at == 'e' || *at == 'E') && at[1] != '-'))
            return true;
        at += *at != '\0';
    }
    return false;
}

vxm_status vxm_csv_may_exceed(vxm_csv_reader *reader, int32_t limit, bool *possible)
{
    vxm_lines *lines = &reader->rows.lines;
    VXM_TRY(vxm_csv_rewind(reader));
    do {
        VXM_TRY(vxm_next_line(lines));
        VXM_TRY(vxm_check_cancelled(lines->runtime));
        *possible = lines->text && has_large_number(lines->text, limit);
    } while (lines->text && !*possible);
    return vxm_csv_rewind(reader);
}
