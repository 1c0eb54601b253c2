/* Reading a table of participants: its cells, its complete rows, and the levels of its factors. */
#include "ops/stats/glm/participants.h"

#include "base/text.h"
#include "io/text/columns.h"
#include "io/text/dialect.h"
#include "io/text/number.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static vxm_status read_cell(vxm_owner *owner, vxm_csv_reader *file, int column, vxm_table_cell *cell)
{
    const char *text = vxm_cell(&file->rows, column);
    vxm_number number;
    bool found = false;
    *cell = (vxm_table_cell){NULL, NAN};
    if (vxm_is_missing_text(text))
        return VXM_OK;
    if (vxm_scan_number(text, &number) && !(text[0] == '0' && isdigit((unsigned char)text[1])) &&
        strspn(text, "0123456789") <= DBL_DIG)
        VXM_TRY(vxm_cell_number(&file->rows, column, &number.value, &found));
    cell->number = found ? number.value : NAN;
    return vxm_own_text(owner, &cell->text, "%s", text);
}

vxm_status vxm_read_participants(vxm_owner *owner, vxm_file_source source, int most_rows, vxm_participants *table)
{
    vxm_csv_reader *file;
    bool found = true;
    int rows = 0;
    VXM_TRY(vxm_csv_open(owner, source, NULL, &file));
    for (; found && rows <= most_rows; rows += found)
        VXM_TRY(vxm_csv_next(file, NULL, 0, NULL, &found));
    if (!rows || rows > most_rows)
        return VXM_FAIL(owner->runtime, VXM_ERROR_INPUT, "%s must have a header, and from 1 to %d rows below it",
                        source.path, most_rows);
    *table = (vxm_participants){owner, source.path, file->names, file->columns, .all_rows = rows};
    VXM_NEW(owner, table->cells, rows); /* NOLINT(bugprone-sizeof-expression) */
    VXM_NEW(owner, table->lines, rows);
    VXM_NEW(owner, table->kept, rows);
    VXM_NEW(owner, table->used, table->columns);
    VXM_TRY(vxm_csv_rewind(file));
    for (int row = 0; row < rows; row++) {
        VXM_TRY(vxm_csv_next(file, NULL, 0, NULL, &found));
        VXM_NEW(owner, table->cells[row], table->columns);
        table->lines[row] = (int)file->rows.line;
        for (int column = 0; column < table->columns; column++)
            VXM_TRY(read_cell(owner, file, column, &table->cells[row][column]));
    }
    return VXM_OK;
}

vxm_status vxm_add_image_column(vxm_participants *table, const char *name)
{
    const char **names = table->names;
    const size_t count = (size_t)table->columns++;
    table->image_columns++;
    VXM_NEW(table->owner, table->used, table->columns);
    VXM_NEW(table->owner, table->names, table->columns + 1);
    memcpy((void *)table->names, (const void *)names, count * sizeof *names);
    table->names[count] = name;
    for (int row = 0; row < table->all_rows; row++) {
        const vxm_table_cell *cells = table->cells[row];
        VXM_NEW(table->owner, table->cells[row], table->columns);
        memcpy(table->cells[row], cells, count * sizeof *cells);
        table->cells[row][count].text = (char *)name;
    }
    return VXM_OK;
}

vxm_status vxm_use_column(vxm_participants *table, const char *option, const char *name, int *column)
{
    *column = *name ? vxm_find_name(name, table->names) : -1;
    if (*column < 0)
        return VXM_FAIL(table->owner->runtime, VXM_ERROR_USAGE, "%s has '%s' where a column of %s must be: %s.%s",
                        option, name, table->path, vxm_choices_text(table->names).text,
                        vxm_suggestion(name, table->names).text);
    if (vxm_find_name(name, table->names + *column + 1) >= 0)
        return VXM_FAIL(table->owner->runtime, VXM_ERROR_INPUT, "%s has two columns called '%s'. Rename one",
                        table->path, name);
    table->used[*column] = true;
    return VXM_OK;
}

vxm_status vxm_keep_complete_rows(vxm_participants *table)
{
    const int identifier = VXM_MAX(vxm_find_name("participant_id", table->names), 0);
    vxm_runtime *runtime = table->owner->runtime;
    for (int row = 0; row < table->all_rows; row++) {
        const vxm_table_cell *cells = table->cells[row];
        int column = 0;
        while (column < table->columns && (!table->used[column] || cells[column].text))
            column++;
        if (column == table->columns)
            table->kept[table->rows++] = row;
        else
            VXM_WARN(runtime, "%s, line %d: %s has no %s, and is left out", table->path, table->lines[row],
                     cells[identifier].text ? cells[identifier].text : "this row", table->names[column]);
    }
    return table->rows ? VXM_OK
                       : VXM_FAIL(runtime, VXM_ERROR_INPUT, "no row of %s has a value in every column that is used",
                                  table->path);
}

typedef struct spelling {
    const vxm_table_cell *cell;
    int row;
} spelling;

/* Past blanks, which may be Unicode's that do not break. */
static const unsigned char *skip_blanks(const unsigned char *text)
{
    while (isspace(*text) || (text[0] == 0xC2 && text[1] == 0xA0))
        text += *text == 0xC2 ? 2 : 1;
    return text;
}

/* The capitals of Latin-1 are two bytes, of which the first is 0xC3. */
static int folded(const unsigned char *text, const char *start)
{
    const bool capital = text > (const unsigned char *)start && text[-1] == 0xC3 && *text >= 0x80 && *text <= 0x9E;
    return capital || (*text >= 'A' && *text <= 'Z') ? *text + 0x20 : *text;
}

/* Numbers come first, in their own order. */
static int compare_loosely(const vxm_table_cell *one, const vxm_table_cell *other)
{
    if (!isnan(one->number) || !isnan(other->number))
        return isnan(one->number)     ? 1
               : isnan(other->number) ? -1
                                      : (one->number > other->number) - (one->number < other->number);
    const unsigned char *a = skip_blanks((const unsigned char *)one->text),
                        *b = skip_blanks((const unsigned char *)other->text);
    while (*a && folded(a, one->text) == folded(b, other->text)) {
        a = skip_blanks(a + 1);
        b = skip_blanks(b + 1);
    }
    return folded(a, one->text) - folded(b, other->text);
}

static int compare_spellings(const void *first, const void *second)
{
    const spelling *a = first, *b = second;
    const int order = compare_loosely(a->cell, b->cell);
    return order ? order : a->row - b->row;
}

vxm_status vxm_find_levels(const vxm_participants *table, int column, bool numbers, vxm_factor *factor)
{
    spelling *all;
    *factor = (vxm_factor){0};
    VXM_NEW(table->owner, all, table->rows);
    VXM_NEW(table->owner, factor->levels, table->rows + 1);
    VXM_NEW(table->owner, factor->of_row, table->rows);
    for (int row = 0; row < table->rows; row++)
        all[row] = (spelling){vxm_kept_cell(table, row, column), row};
    qsort(all, (size_t)table->rows, sizeof *all, compare_spellings);
    for (const spelling *own = all; own < all + table->rows; own++) {
        if (own == all || compare_loosely(own[-1].cell, own->cell))
            factor->levels[factor->count++] = own->cell->text;
        else if (!numbers && strcmp(own[-1].cell->text, own->cell->text) != 0)
            return VXM_FAIL(table->owner->runtime, VXM_ERROR_INPUT,
                            "%s has the %s '%s' in line %d and '%s' in line %d, which differ only by case or blanks, "
                            "or are one number. "
                            "Spell them alike",
                            table->path, table->names[column], own[-1].cell->text,
                            table->lines[table->kept[own[-1].row]], own->cell->text,
                            table->lines[table->kept[own->row]]);
        factor->of_row[own->row] = factor->count - 1;
    }
    return VXM_OK;
}
