/* A study from a table of participants: its design and tests, its images, and its blocks. */
#include "ops/geometry/rearrange.h"
#include "ops/stats/permute/permute.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

vxm_status vxm_fill_pattern(vxm_participants *table, const char *option, const char *pattern, int row, char **path)
{
    vxm_text text = {.owner = table->owner};
    for (const char *open; (open = strchr(pattern, '{')); pattern = strchr(open, '}') + 1) {
        int column;
        if (!strchr(open, '}'))
            return VXM_FAIL(table->owner->runtime, VXM_ERROR_USAGE, "--%s has a { without its }", option);
        VXM_TRY(vxm_use_column(table, vxm_phrase_of("--%s", option).text,
                               vxm_phrase_of("%.*s", (int)strcspn(open + 1, "}"), open + 1).text, &column));
        if (row >= 0)
            vxm_add_text(&text, "%.*s%s", (int)(open - pattern), pattern, vxm_kept_cell(table, row, column)->text);
    }
    return row < 0 ? VXM_OK : vxm_own_text(table->owner, path, "%s%s", text.length ? text.characters : "", pattern);
}

static vxm_status use_further_patterns(vxm_participants *table, const vxm_args *args)
{
    for (int input = 0; input < VXM_FURTHER_INPUTS; input++) {
        const vxm_arg *arg = vxm_arg_of(args, vxm_further_inputs[input]);
        for (int i = 0; i < arg->count; i++)
            VXM_TRY(arg->nodes[i] ? VXM_OK
                                  : vxm_fill_pattern(table, vxm_further_inputs[input], arg->paths[i], -1, NULL));
    }
    return VXM_OK;
}

/* An option that takes a file may name a column instead. Sets -1 if it does not. */
static vxm_status use_if_column(vxm_participants *table, const char *option, vxm_file_source source, int *column)
{
    *column = -1;
    if (!source.path || source.data ||
        (vxm_find_name(source.path, table->names) < 0 && vxm_path_look(source.path).exists))
        return VXM_OK;
    return vxm_use_column(table, option, source.path, column);
}

static vxm_status number_levels(vxm_analysis *a, int column, vxm_design *groups)
{
    vxm_factor factor;
    if (column < 0)
        return VXM_OK;
    VXM_TRY(vxm_find_levels(a->table, column, false, &factor));
    VXM_TRY(vxm_design_of_ones(&a->owner, a->table->names[column], a->table->rows, 1, groups));
    for (int row = 0; row < groups->rows; row++)
        groups->values[row] += factor.of_row[row];
    return VXM_OK;
}

/* Families of one size and kind are exchanged as wholes, and their members within them. Those that have no kind, as
 * singletons have no zygosity, are a kind of their own. */
static vxm_status make_family_tree(vxm_analysis *a, int column, int kind_column)
{
    const vxm_participants *table = a->table;
    vxm_factor families, kinds = {0};
    int *sizes, *kind_of;
    VXM_TRY(vxm_find_levels(table, column, false, &families));
    VXM_TRY(kind_column < 0 ? VXM_OK : vxm_find_levels(table, kind_column, false, &kinds));
    VXM_NEW(&a->owner, sizes, families.count);
    VXM_NEW(&a->owner, kind_of, families.count);
    for (int row = 0; row < table->rows; row++) {
        const int family = families.of_row[row], kind = kinds.of_row ? kinds.of_row[row] : 0;
        if (sizes[family]++ && kind_of[family] != kind)
            return VXM_FAIL(a->runtime, VXM_ERROR_INPUT,
                            "%s, line %d: the members of %s differ in %s, so they cannot all be exchanged. Describe "
                            "such families as a tree, with --blocks",
                            table->path, table->lines[table->kept[row]], families.levels[family],
                            table->names[kind_column]);
        kind_of[family] = kind;
    }
    VXM_TRY(vxm_design_of_ones(&a->owner, table->names[column], table->rows, 4, &a->blocks));
    for (int row = 0; row < table->rows; row++) {
        const int family = families.of_row[row];
        double *path = vxm_design_row(&a->blocks, row);
        path[0] = -1;
        path[1] = sizes[family] + (sizes[family] > 1 ? kind_of[family] * (double)table->rows : 0);
        path[2] = family + 1;
        path[3] = row + 1;
    }
    return VXM_OK;
}

static vxm_status use_family_columns(vxm_participants *table, const char *names, int columns[2])
{
    const size_t length = strcspn(names, ",");
    VXM_TRY(vxm_use_column(table, "--families", vxm_phrase_of("%.*s", (int)length, names).text, &columns[0]));
    if (!names[length])
        return VXM_OK;
    VXM_TRY(vxm_use_column(table, "--families", names + length + strspn(names + length, ", "), &columns[1]));
    for (int row = 0; row < table->all_rows; row++) {
        vxm_table_cell *kind = &table->cells[row][columns[1]];
        VXM_TRY(kind->text || table->cells[row][columns[0]].text == NULL
                    ? VXM_OK
                    : vxm_own_text(table->owner, &kind->text, "n/a"));
    }
    return VXM_OK;
}

static vxm_status check_repeated_participants(const vxm_analysis *a)
{
    const vxm_participants *table = a->table;
    const int column = vxm_find_name("participant_id", table->names);
    for (int row = 1;
         row < table->rows && column >= 0 && !a->blocks.rows && !a->options.blocks.path && !a->options.as_given;
         row++) {
        const char *name = vxm_kept_cell(table, row, column)->text;
        for (int earlier = 0; earlier < row && name; earlier++) {
            const char *other = vxm_kept_cell(table, earlier, column)->text;
            if (other && strcmp(name, other) == 0)
                return VXM_FAIL(a->runtime, VXM_ERROR_INPUT,
                                "%s: %s is used twice, in lines %d and %d. For repeated measures add --blocks "
                                "participant_id; or if they are independent, --as-given",
                                table->path, name, a->design.lines[earlier], a->design.lines[row]);
        }
    }
    return VXM_OK;
}

vxm_status vxm_read_study_table(vxm_analysis *a, const vxm_args *args)
{
    const vxm_permute_options *w = &a->options;
    const vxm_arg *images = args->inputs;
    const char *family_names = vxm_arg_of(args, "families")->text, *pattern = NULL;
    int blocks, groups, families[] = {-1, -1};
    vxm_model_formula *formula;
    VXM_NEW(&a->owner, a->table, 1);
    VXM_NEW(&a->owner, formula, 1);
    VXM_TRY(vxm_read_participants(&a->owner, w->table, VXM_MOST_SUBJECTS, a->table));
    VXM_TRY(vxm_add_voxelwise_names(a));
    VXM_TRY(vxm_parse_model_formula(a->table, vxm_arg_of(args, "model")->text, formula));
    for (int i = 0; i < images->count; i++)
        pattern = images->nodes[i] ? pattern : images->paths[i];
    if (pattern && images->count > 1)
        return VXM_FAIL(a->runtime, VXM_ERROR_USAGE, "--subjects takes one pattern, and no image beside it");
    a->has_pattern = pattern;
    pattern = !images->count && vxm_find_name("file", a->table->names) >= 0 ? "{file}" : pattern;
    if (!pattern && !images->count)
        return VXM_FAIL(a->runtime, VXM_ERROR_USAGE,
                        "give the images, as in --subjects 'derivatives/{participant_id}_fa.nii.gz'");
    VXM_TRY(pattern ? vxm_fill_pattern(a->table, "subjects", pattern, -1, NULL) : VXM_OK);
    VXM_TRY(use_further_patterns(a->table, args));
    VXM_TRY(use_if_column(a->table, "--blocks", w->blocks, &blocks));
    VXM_TRY(use_if_column(a->table, "--variance-groups", w->variance_groups, &groups));
    a->set.column_options[0] = blocks >= 0 ? "blocks" : NULL;
    a->set.column_options[blocks >= 0] = groups >= 0 ? "variance-groups" : NULL;
    VXM_TRY(family_names ? use_family_columns(a->table, family_names, families) : VXM_OK);
    VXM_TRY(vxm_keep_complete_rows(a->table));
    VXM_TRY(vxm_code_design(formula, &a->design));
    VXM_TRY(vxm_mark_voxelwise_terms(a, formula));
    VXM_TRY(vxm_parse_named_tests(formula, vxm_arg_of(args, "test")->text, &a->contrasts, &a->t_count, &a->f_tests));
    VXM_TRY(number_levels(a, groups, &a->variance_groups));
    VXM_TRY(family_names ? make_family_tree(a, families[0], families[1]) : number_levels(a, blocks, &a->blocks));
    VXM_TRY(check_repeated_participants(a));
    if (pattern)
        VXM_NEW(&a->owner, a->design.row_names, a->design.rows);
    for (int row = 0; row < a->design.rows && pattern; row++)
        VXM_TRY(vxm_fill_pattern(a->table, "subjects", pattern, row, &a->design.row_names[row]));
    return VXM_OK;
}

/* ---- Images that are listed ---- */

static bool is_named_in(const char *path, const char *name)
{
    for (const char *at = path; name && (at = strstr(at, name)); at++) {
        if ((at == path || !isalnum((unsigned char)at[-1])) && !isalnum((unsigned char)at[strlen(name)]))
            return true;
    }
    return false;
}

/* If most rows have their cell of a column in the path of just one image, it names them, and then all must. */
static vxm_status pair_by_column(vxm_analysis *a, int column, vxm_node *const *volumes, int count, vxm_node **sources,
                                 bool *paired)
{
    const vxm_participants *table = a->table;
    const bool is_usual = column == vxm_find_name("participant_id", table->names);
    const bool takes_numbers = is_usual || (!table->used[column] && vxm_is_called_identifier(table->names[column]));
    int named = 0, odd_row = -1, odd_matches = 0;
    for (int row = 0; row < table->rows && (is_usual || 2 * (row - named) <= table->rows); row++) {
        const vxm_table_cell *cell = vxm_kept_cell(table, row, column);
        int matches = 0;
        for (int i = 0; i < count && (takes_numbers || isnan(cell->number)); i++) {
            if (is_named_in(vxm_node_origin(volumes[i]), cell->text) && !matches++)
                sources[row] = volumes[i];
        }
        named += is_usual ? matches > 0 : matches == 1;
        if (matches != 1 && odd_row < 0) {
            odd_row = row;
            odd_matches = matches;
        }
    }
    *paired = 2 * named >= table->rows && named;
    if (*paired && odd_row >= 0)
        return VXM_FAIL(a->runtime, VXM_ERROR_INPUT,
                        "%s, line %d: this %s is in the names of %d images, and not of one. Give a pattern, as in "
                        "--subjects 'maps/{participant_id}.nii'",
                        table->path, a->design.lines[odd_row], table->names[column], odd_matches);
    if (*paired)
        vxm_notify(a->runtime, VXM_NOTE, "the images go with the rows by the column '%s', which is in their names",
                   table->names[column]);
    if (*paired && count > table->all_rows)
        VXM_WARN(a->runtime, "%s has %d rows, so the others of the %d images are left out", table->path,
                 table->all_rows, count);
    return VXM_OK;
}

/* Frames of one image that follow each other stay one source. */
vxm_status vxm_take_kept_frames(vxm_analysis *a, vxm_node *const *volumes, vxm_node **sources, int *count)
{
    const vxm_participants *table = a->table;
    int64_t before = 0;
    for (int row = 0, end; row < table->rows; row = end) {
        while (table->kept[row] >= before + vxm_info_frames(&(*volumes)->info))
            before += vxm_info_frames(&(*volumes++)->info);
        const int64_t frames = vxm_info_frames(&(*volumes)->info);
        const int axis = (*volumes)->info.size[VXM_C] > 1 ? VXM_C : VXM_T;
        for (end = row + 1;
             end < table->rows && table->kept[end] == table->kept[end - 1] + 1 && table->kept[end] < before + frames;)
            end++;
        vxm_box part = vxm_box_of((*volumes)->info.size);
        part.first[axis] = table->kept[row] - before;
        part.end[axis] = part.first[axis] + end - row;
        vxm_node **source = &sources[(*count)++];
        *source = *volumes;
        VXM_TRY(end - row < frames ? vxm_crop(a->graph, *volumes, &part, source) : VXM_OK);
    }
    return VXM_OK;
}

vxm_status vxm_refuse_wildcard(const vxm_analysis *a, const char *option, const vxm_node *volume)
{
    const char *name = vxm_node_origin(volume);
    if (!a->table || a->options.as_given || !strpbrk(name, "*?") || vxm_info_frames(&volume->info) == 1)
        return VXM_OK;
    return VXM_FAIL(a->runtime, VXM_ERROR_USAGE,
                    "%s stacks its files by their names, but the rows of %s may have another order. Give a pattern, as "
                    "in --%s 'maps/{participant_id}.nii'; or if the orders agree, add --as-given",
                    name, a->table->path, option);
}

vxm_status vxm_pair_with_table(vxm_analysis *a, vxm_node *const *volumes, int count, vxm_node **sources)
{
    const vxm_participants *table = a->table;
    int64_t frames = 0;
    bool paired = false;
    for (int i = 0; i < count; i++) {
        frames += vxm_info_frames(&volumes[i]->info);
        VXM_TRY(vxm_refuse_wildcard(a, "subjects", volumes[i]));
    }
    if (a->options.finishing && count == table->rows && frames == count) {
        for (int i = 0; i < count; i++)
            sources[i] = volumes[i];
        return VXM_OK;
    }
    for (int column = 0; column < table->columns - table->image_columns && frames == count && count > 1 && !paired;
         column++)
        VXM_TRY(pair_by_column(a, column, volumes, count, sources, &paired));
    a->paired_by_name = paired;
    a->study.source_count = paired ? table->rows : 0;
    if (!paired && frames != table->all_rows)
        return VXM_FAIL(a->runtime, VXM_ERROR_INPUT,
                        "%s has %d rows, but there are %.0f images. Give one for each, even for a row that is left out",
                        table->path, table->all_rows, (double)frames);
    if (paired)
        return VXM_OK;
    vxm_notify(a->runtime, VXM_NOTE, "the images go with the rows by their order");
    VXM_TRY(vxm_take_kept_frames(a, volumes, sources, &a->study.source_count));
    return vxm_check_order(a);
}
