/* Which image goes with which row of the design, and whether all lie on one grid. */
#include "ops/geometry/match.h"
#include "ops/stats/permute/permute.h"

#include <inttypes.h>
#include <string.h>

/* ---- The column "file" ---- */

/* Beside the design, or else from the working folder. */
static vxm_status locate(vxm_analysis *a, int row, char **path)
{
    const char *name = a->design.row_names[row];
    char *folder;
    if (!name)
        return VXM_FAIL(a->runtime, VXM_ERROR_INPUT, "%s, line %d: the column 'file' is empty. Name this row's image",
                        a->design.path, a->design.lines[row]);
    VXM_TRY(vxm_path_folder(&a->owner, a->design.path, &folder));
    VXM_TRY(vxm_own_text(&a->owner, path, "%s/%s", folder, name));
    if (a->has_pattern || vxm_path_root_length(name) || strcmp(folder, ".") == 0 || !vxm_path_look(*path).exists)
        *path = a->design.row_names[row];
    return VXM_OK;
}

vxm_status vxm_open_row(vxm_analysis *a, vxm_file_list *files, int row, const char *path, vxm_node **volume)
{
    if (vxm_open_listed(files, path, volume) != VXM_OK)
        return vxm_prefix_error(a->runtime, "%s, line %d: ", a->design.path, a->design.lines[row]);
    VXM_TRY(vxm_graph_take(a->graph, *volume));
    if (vxm_info_frames(&(*volume)->info) > 1)
        return VXM_FAIL(a->runtime, VXM_ERROR_INPUT,
                        "%s, line %d: %s is %s, but a row takes one volume. Pick it with --time", a->design.path,
                        a->design.lines[row], path, vxm_size_text((*volume)->info.size).text);
    return VXM_OK;
}

static vxm_status open_named(vxm_analysis *a, const char *const *options, vxm_node **sources)
{
    vxm_file_list files = {&a->owner, a->graph->engine, options, .count = a->design.rows};
    for (int row = 0; row < a->design.rows; row++) {
        char *path;
        VXM_TRY(locate(a, row, &path));
        VXM_TRY(vxm_open_row(a, &files, row, path, &sources[row]));
    }
    return VXM_OK;
}

static bool reads(const vxm_node *volume, vxm_path_facts file)
{
    const vxm_reader *reader = volume->source.reader;
    for (const vxm_file_link *link = reader ? reader->files : NULL; link && file.exists; link = link->next) {
        if (vxm_same_file(link->id, file.id))
            return true;
    }
    return false;
}

static bool is_called(const vxm_node *volume, const char *name)
{
    const char *path = vxm_node_origin(volume);
    const size_t before = strlen(path) - strlen(name);
    if (strlen(path) < strlen(name) || (before && !vxm_is_separator(path[before - 1])))
        return false;
    for (path += before; *name && (*path == *name || (vxm_is_separator(*path) && vxm_is_separator(*name))); path++)
        name++;
    return !*name;
}

/* A name that is no path to a file may be the end of one. */
static vxm_status pair_named(vxm_analysis *a, vxm_volume *const *volumes, vxm_node **sources)
{
    for (int row = 0; row < a->design.rows; row++) {
        char *path;
        int matches = 0;
        VXM_TRY(locate(a, row, &path));
        const vxm_path_facts file = vxm_path_look(path);
        for (int i = 0; i < a->design.rows; i++) {
            if (file.exists && !file.folder ? reads(volumes[i], file)
                                            : is_called(volumes[i], a->design.row_names[row])) {
                sources[row] = volumes[i];
                matches++;
            }
        }
        if (matches != 1)
            return VXM_FAIL(a->runtime, VXM_ERROR_INPUT,
                            "%s, line %d: %s is %s of the images of --subjects. Correct it, or leave --subjects out",
                            a->design.path, a->design.lines[row], path, matches ? "more than one" : "none");
    }
    return VXM_OK;
}

/* ---- All images together ---- */

void vxm_list_input(vxm_analysis *a, const char *option, vxm_node *volume)
{
    a->set.images[a->set.image_count++] = (vxm_set_image){volume, option};
}

/* Before any is reoriented. Where the sources are parts of images, the journal gets the images. */
static vxm_status list_subjects(vxm_analysis *a, const vxm_args *args)
{
    bool parts = false;
    for (int i = 0; i < a->study.source_count; i++)
        parts |= a->study.sources[i]->graph == a->graph;
    const int count = parts ? args->inputs->count : a->study.source_count;
    VXM_NEW(&a->owner, a->set.images, count + vxm_most_further_sources(a, args));
    for (int i = 0; i < count; i++)
        vxm_list_input(a, NULL, parts ? args->inputs->nodes[i] : a->study.sources[i]);
    return VXM_OK;
}

static vxm_status check_sources(vxm_analysis *a, const vxm_args *args, vxm_node **sources)
{
    const vxm_study *study = &a->study;
    const vxm_node *first = study->sources[0];
    VXM_TRY(vxm_check_repeats(a));
    VXM_TRY(list_subjects(a, args));
    for (int i = 0; i < study->source_count; i++)
        first = vxm_better_placed(first, sources[i]);
    for (int i = 0; i < study->source_count; i++)
        VXM_TRY(vxm_match_within(a->graph, first, &sources[i]));
    if (a->mask && vxm_info_frames(&a->mask->info) > 1)
        return VXM_FAIL(a->runtime, VXM_ERROR_INPUT,
                        "the mask %s is %s, but must be one volume. Take one with: voxmill select",
                        vxm_node_origin(a->mask), vxm_size_text(a->mask->info.size).text);
    if (a->mask)
        VXM_TRY(vxm_match_volume(&a->owner, first, &a->mask));
    VXM_TRY(vxm_take_further_images(a, args, first, &sources));
    sources[study->source_count + study->further_count] = a->mask; /* so that they are all that the subjob needs */
    a->grid = first->info;
    a->grid.size[VXM_C] = a->grid.size[VXM_T] = 1;
    a->grid.type = VXM_FLOAT32;
    a->grid.kind = VXM_INTENSITIES;
    a->grid.time_step = 0;
    if (vxm_info_voxels(&a->grid) > INT32_MAX)
        return VXM_FAIL(a->runtime, VXM_ERROR_INPUT,
                        "%s is %s, but the limit is %d voxels for a subject. Take a part with --region",
                        vxm_node_origin(first), vxm_size_text(a->grid.size).text, INT32_MAX);
    return VXM_OK;
}

static vxm_status count_subjects(vxm_analysis *a, vxm_volume *const *volumes, int count)
{
    int64_t subjects = count ? 0 : a->design.rows;
    for (int i = 0; i < count; i++) {
        const vxm_node *volume = volumes[i];
        if (volume->info.size[VXM_C] > 1 && volume->info.size[VXM_T] > 1)
            return VXM_FAIL(a->runtime, VXM_ERROR_INPUT,
                            "%s is %s, so either could be the subjects. Pick one with --channel or --time",
                            vxm_node_origin(volume), vxm_size_text(volume->info.size).text);
        subjects += vxm_info_frames(&volume->info);
    }
    if (subjects > VXM_MOST_SUBJECTS)
        return VXM_FAIL(a->runtime, VXM_ERROR_INPUT, "there are %" PRId64 " subjects, but the limit is %d", subjects,
                        VXM_MOST_SUBJECTS);
    /* A first row 0, 1 is more likely a subject whose image is missing. */
    a->numbered_design = a->design.counts_columns && a->design.rows == subjects + 1 &&
                         (a->design.columns > 2 || a->design.writes_point_zero);
    if (a->numbered_design)
        vxm_drop_numbered_header(a->runtime, &a->design);
    if (a->options.design.path && subjects != a->design.rows)
        return VXM_FAIL(
            a->runtime, VXM_ERROR_INPUT, "%s has %d rows, but %s %" PRId64 " subject%s. Give one row for each%s",
            a->design.path, a->design.rows,
            count == 1 ? vxm_phrase_of("%s holds", vxm_node_origin(volumes[0])).text : "the images hold", subjects,
            subjects == 1 ? "" : "s", a->design.counts_columns ? ", and no header of numbers" : "");
    a->study.subjects = (int)subjects;
    return VXM_OK;
}

static vxm_status gather_from_table(vxm_analysis *a, const vxm_args *args)
{
    vxm_node **sources;
    VXM_NEW(&a->owner, sources, a->design.rows); /* NOLINT(bugprone-sizeof-expression) */
    a->study.sources = sources;
    a->study.subjects = a->study.source_count = a->design.rows;
    VXM_TRY(a->design.row_names ? open_named(a, args->read_options.pairs, sources)
                                : vxm_pair_with_table(a, args->inputs->nodes, args->inputs->count, sources));
    return check_sources(a, args, sources);
}

vxm_status vxm_gather_subjects(vxm_analysis *a, const vxm_args *args)
{
    vxm_node *const *volumes = args->inputs->nodes;
    const int count = args->inputs->count;
    vxm_node **sources;
    if (a->table)
        return gather_from_table(a, args);
    if (a->options.design.path)
        VXM_TRY(vxm_design_read(&a->owner, a->options.design, "file", &a->design));
    const bool named = a->design.row_names && a->design.column_names;
    if (!count && !named)
        return VXM_FAIL(a->runtime, VXM_ERROR_USAGE,
                        "give the images with --subjects, or name them in a column 'file' of the design");
    VXM_TRY(count_subjects(a, volumes, count));
    if (!a->options.design.path)
        VXM_TRY(vxm_design_of_ones(&a->owner, "the design of ones", a->study.subjects, 1, &a->design));
    a->study.source_count = count ? count : a->design.rows;
    VXM_NEW(&a->owner, sources, a->study.source_count); /* NOLINT(bugprone-sizeof-expression) */
    a->study.sources = sources;
    if (named && a->study.source_count == a->design.rows) {
        VXM_TRY(count ? pair_named(a, volumes, sources) : open_named(a, args->read_options.pairs, sources));
        return check_sources(a, args, sources);
    }
    if (named)
        VXM_WARN(a->runtime,
                 "--subjects does not give a file for each row, so the column 'file' of %s is not used, and the rows "
                 "follow the order of the volumes",
                 a->design.path);
    for (int i = 0; i < count; i++)
        sources[i] = volumes[i];
    VXM_TRY(vxm_check_order(a));
    return check_sources(a, args, sources);
}
