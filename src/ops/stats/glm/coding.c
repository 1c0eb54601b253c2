/* From a formula to its design. The coding makes the intercept and each main effect a mean over the other factors. */
#include "base/text.h"
#include "io/text/number.h"
#include "ops/stats/glm/participants.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <string.h>

enum { MOST_LISTED = 8, FAR = 3 /* times the range of the others */ };

static bool has_variable(const vxm_model_term *term, int variable)
{
    return term->variables >> variable & 1;
}

static bool sounds_like_a_factor(const char *name)
{
    static const char *const words[] = {"group",  "site",  "centre",    "center",   "scanner",   "diagnosis", "dx",
                                        "cohort", "batch", "condition", "genotype", "ethnicity", "race",      NULL};
    return vxm_find_name(vxm_phrase_of("%.*s", (int)strcspn(name, "_. "), name).text, words) >= 0;
}

static int count_level(const vxm_participants *table, const vxm_factor *factor, int level)
{
    int count = 0;
    for (int row = 0; row < table->rows; row++)
        count += factor->of_row[row] == level;
    return count;
}

/* Dates, and numbers with a unit or with marks for thousands, are text too. As a factor they would take up most degrees
 * of freedom. */
static vxm_status check_levels(const vxm_participants *table, const vxm_variable *v)
{
    const vxm_factor *f = &v->factor;
    const char *name = table->names[v->column];
    int alone = 0, numeric = 0;
    for (int level = 0; level < f->count && f->count <= VXM_MOST_DESIGN_COLUMNS; level++) {
        alone += count_level(table, f, level) == 1;
        numeric +=
            isdigit((unsigned char)f->levels[level][0]) && f->levels[level][strspn(f->levels[level], "0123456789")];
    }
    if (f->count <= MOST_LISTED || (2 * alone <= table->rows && !(alone && numeric == f->count)))
        return VXM_OK;
    return VXM_FAIL(table->owner->runtime, VXM_ERROR_INPUT,
                    "%s is text such as '%s', with %d different values in %d rows of %s. For a covariate write plain "
                    "numbers, and a date as a count of days; or if they are names of groups, write factor(%s)",
                    name, f->levels[0], f->count, table->rows, table->path, name);
}

static void tell_of_factor(const vxm_participants *table, const vxm_variable *v)
{
    vxm_phrase list = {{0}};
    for (int level = 0; level < VXM_MIN(v->factor.count, VXM_MOST_DESIGN_COLUMNS); level++) {
        const int count = count_level(table, &v->factor, level);
        if (count == 1)
            VXM_WARN(table->owner->runtime, "only one participant has the %s '%s'. Check its spelling",
                     table->names[v->column], v->factor.levels[level]);
        if (level < MOST_LISTED)
            vxm_append(list.text, sizeof list.text, "%s%s (%d)", level ? ", " : "", v->factor.levels[level], count);
    }
    vxm_notify(table->owner->runtime, VXM_NOTE, "%s is a factor with %d levels: %s%s", table->names[v->column],
               v->factor.count, list.text, v->factor.count > MOST_LISTED ? " and more" : "");
}

/* What other programs write for a missing value. Nines count only if they lie far from all other numbers. */
static vxm_status check_placeholders(const vxm_participants *table, const vxm_variable *v)
{
    static const char *const marks[] = {".", "?", "-", "--", NULL}, *const nines[] = {"-9", "-99", "-999", "-9999",
                                                                                      "99", "999", "9999", NULL};
    const vxm_factor *f = &v->factor;
    double low = INFINITY, high = -INFINITY;
    for (int pass = 0; pass < 2; pass++) {
        for (int row = 0; row < table->rows; row++) {
            const vxm_table_cell *cell = vxm_kept_cell(table, row, v->column);
            const bool has_nines = vxm_find_name(vxm_phrase_of("%g", cell->number).text, nines) >= 0;
            low = has_nines ? low : fmin(low, cell->number);
            high = has_nines ? high : fmax(high, cell->number);
            const bool is_far = has_nines && !v->stated && high > low &&
                                fmax(low - cell->number, cell->number - high) > FAR * (high - low);
            if (pass && (is_far || (vxm_find_name(cell->text, marks) >= 0 && vxm_find_name("+", f->levels) < 0)))
                return VXM_FAIL(table->owner->runtime, VXM_ERROR_INPUT,
                                "%s, line %d: %s is '%s', which may stand for a missing value. Write n/a for that%s",
                                table->path, table->lines[table->kept[row]], table->names[v->column], cell->text,
                                is_far ? "; or if it is a value, number() around the column in --model" : "");
        }
    }
    return VXM_OK;
}

/* Such a number was read as text, but may be a time in microseconds as well as a name. */
static vxm_status check_digits(const vxm_participants *table, const vxm_variable *v)
{
    const char *name = table->names[v->column];
    for (int row = 0; row < table->rows; row++) {
        const char *text = vxm_kept_cell(table, row, v->column)->text;
        vxm_number number;
        if (strspn(text, "0123456789") > DBL_DIG && vxm_scan_number(text, &number))
            return VXM_FAIL(table->owner->runtime, VXM_ERROR_INPUT,
                            "%s, line %d: %s is %s, but a covariate holds only %d digits. Subtract its least value "
                            "from the column; or if they are names of groups, write factor(%s)",
                            table->path, table->lines[table->kept[row]], name, text, DBL_DIG, name);
    }
    return VXM_OK;
}

static vxm_status settle_variable(const vxm_participants *table, vxm_variable *v)
{
    vxm_runtime *runtime = table->owner->runtime;
    const char *name = table->names[v->column];
    int numbers = 0, text_row = 0;
    bool whole = true;
    VXM_TRY(v->stated == VXM_AS_FACTOR ? VXM_OK : check_digits(table, v));
    v->origin = vxm_kept_cell(table, 0, v->column)->number;
    for (int row = table->rows - 1; row >= 0; row--) {
        const double number = vxm_kept_cell(table, row, v->column)->number;
        numbers += isfinite(number);
        text_row = isfinite(number) ? text_row : row;
        whole &= number == floor(number);
        v->mean += (number - v->origin) / table->rows;
    }
    if (numbers < table->rows && v->stated != VXM_AS_FACTOR && (numbers || v->stated == VXM_AS_NUMBER))
        return VXM_FAIL(runtime, VXM_ERROR_INPUT,
                        "%s, line %d: %s is '%s', among numbers. Correct it, or write n/a; or if they are names of "
                        "groups, write factor(%s)",
                        table->path, table->lines[table->kept[text_row]], name,
                        vxm_kept_cell(table, text_row, v->column)->text, name);
    VXM_TRY(vxm_find_levels(table, v->column, numbers == table->rows && v->stated != VXM_AS_FACTOR, &v->factor));
    VXM_TRY(check_placeholders(table, v));
    if (v->factor.count == 1)
        return VXM_FAIL(runtime, VXM_ERROR_INPUT, "%s is '%s' in all rows of %s that are used. Leave it out of --model",
                        name, *v->factor.levels, table->path);
    if (numbers < table->rows || v->stated == VXM_AS_FACTOR) {
        VXM_TRY(v->stated == VXM_AS_FACTOR ? VXM_OK : check_levels(table, v));
        tell_of_factor(table, v);
        return VXM_OK;
    }
    if (whole && v->factor.count > 2 && !v->stated && sounds_like_a_factor(name))
        return VXM_FAIL(
            runtime, VXM_ERROR_USAGE,
            "%s holds numbers, which may stand for groups. Write factor(%s) in --model; or for a slope, number(%s)",
            name, name, name);
    v->factor.count = 0;
    if (v->column >= table->columns - table->image_columns)
        vxm_notify(runtime, VXM_NOTE, "%s is an image, centred on its mean at each voxel", name);
    else
        vxm_notify(runtime, VXM_NOTE, "%s is a number, centred on its mean of %.6g", name, v->origin + v->mean);
    return VXM_OK;
}

/* A factor has a column for each level but the last, which is -1 in all of them. */
double vxm_factor_code(const vxm_model_formula *f, const vxm_model_term *term, int index, const int *levels)
{
    double code = 1;
    for (int i = 0; i < f->variable_count; i++) {
        const int columns = f->variables[i].factor.count - 1;
        if (!has_variable(term, i) || columns < 0)
            continue;
        code *= levels[i] == columns ? -1 : levels[i] == index % columns;
        index /= columns;
    }
    return code;
}

static vxm_status name_column(const vxm_model_formula *f, const vxm_model_term *term, int index, char **name)
{
    vxm_text text = {.owner = f->table->owner};
    for (int i = 0; i < f->variable_count; i++) {
        const vxm_factor *factor = &f->variables[i].factor;
        if (!has_variable(term, i))
            continue;
        vxm_add_text(&text, "%s%s", text.length ? ":" : "", f->table->names[f->variables[i].column]);
        if (factor->count) {
            vxm_add_text(&text, "[%s]", factor->levels[index % (factor->count - 1)]);
            index /= factor->count - 1;
        }
    }
    return vxm_own_text(f->table->owner, name, "%s", text.length ? text.characters : "intercept");
}

static void code_row(const vxm_model_formula *f, int row, double *values)
{
    int levels[VXM_MOST_VARIABLES];
    for (int i = 0; i < f->variable_count; i++)
        levels[i] = f->variables[i].factor.of_row[row];
    for (const vxm_model_term *term = f->terms; term < f->terms + f->term_count; term++) {
        double product = 1;
        for (int i = 0; i < f->variable_count; i++) {
            const vxm_variable *v = &f->variables[i];
            if (has_variable(term, i) && !v->factor.count)
                product *= vxm_centred(f->table, v, row);
        }
        for (int index = 0; index < term->count; index++)
            values[term->first + index] = product * vxm_factor_code(f, term, index, levels);
    }
}

vxm_status vxm_code_design(vxm_model_formula *f, vxm_design *design)
{
    const vxm_participants *table = f->table;
    vxm_owner *owner = table->owner;
    *design = (vxm_design){table->path, .rows = table->rows};
    for (int i = 0; i < f->variable_count; i++)
        VXM_TRY(settle_variable(table, &f->variables[i]));
    for (vxm_model_term *term = f->terms; term < f->terms + f->term_count; term++) {
        double count = 1;
        for (int i = 0; i < f->variable_count; i++)
            count *= has_variable(term, i) ? VXM_MAX(f->variables[i].factor.count - 1, 1) : 1;
        if (design->columns + count > VXM_MOST_DESIGN_COLUMNS)
            return VXM_FAIL(owner->runtime, VXM_ERROR_INPUT, "--model makes more than the limit of %d columns",
                            VXM_MOST_DESIGN_COLUMNS);
        term->first = design->columns;
        design->columns += term->count = (int)count;
    }
    VXM_NEW(owner, design->values, (int64_t)design->rows * design->columns);
    VXM_NEW(owner, design->lines, design->rows);
    VXM_NEW(owner, design->column_names, design->columns);
    for (const vxm_model_term *term = f->terms; term < f->terms + f->term_count; term++)
        for (int index = 0; index < term->count; index++)
            VXM_TRY(name_column(f, term, index, &design->column_names[term->first + index]));
    for (int row = 0; row < design->rows; row++) {
        design->lines[row] = table->lines[table->kept[row]];
        code_row(f, row, vxm_design_row(design, row));
    }
    vxm_notify(owner->runtime, VXM_NOTE, "the design has %d of %d participants, and %d column%s with the intercept",
               table->rows, table->all_rows, design->columns, design->columns == 1 ? "" : "s");
    return VXM_OK;
}
