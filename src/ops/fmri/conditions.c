/* Reading and shuffling the classes of volumes. */
#include "ops/fmri/conditions.h"

#include "base/random.h"
#include "io/text/columns.h"
#include "ops/fmri/decode_layout.cl"

enum { MOST_FOLDS = 256, FOLDS_OF_ONE_RUN = 5 };

static int first_named(const vxm_csv_reader *file, const char *const *names)
{
    int column = -1;
    for (; *names && column < 0; names++)
        column = vxm_find_name(*names, file->names);
    return column;
}

/* The two cells of each volume. A table with a row too few has no header. */
static vxm_status read_cells(vxm_owner *owner, vxm_file_source source, int times, char *(*cells)[2], bool *has_runs)
{
    vxm_csv_reader *file;
    int rows = 0;
    bool found = true;
    VXM_TRY(vxm_csv_open(owner, source, NULL, &file));
    int columns[] = {first_named(file, (const char *const[]){"label", "labels", "class", "condition", "trial_type",
                                                             "targets", NULL}),
                     first_named(file, (const char *const[]){"run", "runs", "chunks", "session", NULL})};
    const bool named = columns[0] >= 0;
    columns[1] = named ? columns[1] : file->columns == 2 ? 1 : -1;
    columns[0] = VXM_MAX(columns[0], 0);
    *has_runs = columns[1] >= 0;
    for (; found; rows += found) {
        VXM_TRY(named || rows ? vxm_csv_next(file, NULL, 0, NULL, &found) : VXM_OK);
        for (int i = 0; i < 2 && found && rows < times; i++)
            VXM_TRY(vxm_own_text(owner, &cells[rows][i], "%s",
                                 columns[i] < 0  ? ""
                                 : named || rows ? vxm_cell(&file->rows, columns[i])
                                                 : file->names[columns[i]]));
    }
    if (rows != times || (!named && file->columns > 2))
        return VXM_FAIL(owner->runtime, VXM_ERROR_INPUT,
                        "%s has %d rows of %d columns, but needs a row for each of %d volumes, with its class and its "
                        "run. A header must call them label and run",
                        source.path, rows, file->columns, times);
    return VXM_OK;
}

/* Its place among the words, to which it is added if there is room; else -1. */
static int number_of(const char *word, const char **words, int *count, int room)
{
    for (int i = 0; i < *count; i++) {
        if (words[i] && strcmp(words[i], word) == 0)
            return i;
    }
    if (*count == room)
        return -1;
    words[*count] = word;
    return (*count)++;
}

/* Cuts between blocks, into parts with about as many volumes that count. */
static void cut_into_folds(vxm_conditions *c)
{
    int used = 0, seen = 0;
    for (int t = 0; t < c->times; t++)
        used += c->class_of[t] >= 0;
    c->folds = 1;
    for (int t = 0; t < c->times; seen += c->class_of[t++] >= 0) {
        c->folds += t && c->class_of[t] >= 0 && c->class_of[t] != c->class_of[t - 1] &&
                    seen * FOLDS_OF_ONE_RUN >= c->folds * used;
        c->fold_of[t] = c->folds - 1;
    }
}

static vxm_status check_classes(vxm_runtime *runtime, const char *path, const vxm_conditions *c,
                                const char *const *names)
{
    for (int label = 0; label < c->classes; label++) {
        int first = -1;
        bool twice = false;
        for (int t = 0; t < c->times; t++) {
            first = c->class_of[t] == label && first < 0 ? c->fold_of[t] : first;
            twice |= c->class_of[t] == label && c->fold_of[t] != first;
        }
        if (!twice)
            return VXM_FAIL(runtime, VXM_ERROR_INPUT,
                            "%s has the class '%s' %s. Check its spelling, or choose others with --classes", path,
                            names[label],
                            first < 0     ? "in no row"
                            : c->has_runs ? "in one run only, so it cannot be both learnt and tested"
                                          : "in one stretch only, so it cannot be both learnt and tested");
        if (vxm_find_name(names[label], names) < label)
            return VXM_FAIL(runtime, VXM_ERROR_INPUT,
                            "%s has the class '%s' in two spellings, which differ only by case", path, names[label]);
    }
    return c->classes > 1 ? VXM_OK : VXM_FAIL(runtime, VXM_ERROR_INPUT, "%s gives fewer than two classes", path);
}

vxm_status vxm_read_conditions(vxm_owner *owner, const vxm_arg *table, const char *wanted, int times, vxm_conditions *c)
{
    const char *classes[DECODE_MOST_CLASSES + 1] = {0}, *runs[MOST_FOLDS] = {0};
    char *(*cells)[2], *name;
    vxm_file_source source;
    *c = (vxm_conditions){.times = times};
    VXM_NEW(owner, cells, times);
    VXM_NEW(owner, c->class_of, times);
    VXM_NEW(owner, c->fold_of, times);
    VXM_TRY(vxm_arg_file(owner, table, &source));
    VXM_TRY(read_cells(owner, source, times, cells, &c->has_runs));
    bool fits = true;
    for (const char *next = wanted; next && *(next += strspn(next, ", ")); next += strcspn(next, ",")) {
        VXM_TRY(vxm_own_text(owner, &name, "%.*s", (int)strcspn(next, ","), next));
        fits &= number_of(name, classes, &c->classes, DECODE_MOST_CLASSES) >= 0;
    }
    for (int t = 0; t < times; t++) {
        const bool absent = vxm_is_missing_text(cells[t][0]);
        c->class_of[t] =
            absent ? -1 : number_of(cells[t][0], classes, &c->classes, wanted ? c->classes : DECODE_MOST_CLASSES);
        c->fold_of[t] = number_of(cells[t][1], runs, &c->folds, MOST_FOLDS);
        fits &= (absent || wanted || c->class_of[t] >= 0) && c->fold_of[t] >= 0;
    }
    if (!fits)
        return VXM_FAIL(owner->runtime, VXM_ERROR_INPUT, "%s has more than the limit of %d classes or %d runs",
                        source.path, DECODE_MOST_CLASSES, MOST_FOLDS);
    c->has_runs = c->folds > 1;
    if (!c->has_runs) {
        cut_into_folds(c);
        vxm_notify(owner->runtime, VXM_NOTE, "there is one run, so %d stretches of whole blocks are left out in turn",
                   c->folds);
    }
    return check_classes(owner->runtime, source.path, c, classes);
}

static bool starts_block(const vxm_conditions *c, int t)
{
    return c->class_of[t] >= 0 && (!t || c->class_of[t] != c->class_of[t - 1] || c->fold_of[t] != c->fold_of[t - 1]);
}

void vxm_shuffle_blocks(const vxm_conditions *c, uint64_t *random, int *blocks, int *shuffled)
{
    for (int fold = 0; fold < c->folds; fold++) {
        int count = 0;
        for (int t = 0; t < c->times; t++) {
            if (c->fold_of[t] != fold || !starts_block(c, t))
                continue;
            const int other = (int)(vxm_next_random(random) % (uint64_t)(count + 1));
            blocks[count++] = blocks[other];
            blocks[other] = c->class_of[t];
        }
        for (int t = 0, block = -1; t < c->times; t++) {
            if (c->fold_of[t] != fold)
                continue;
            block += starts_block(c, t);
            shuffled[t] = c->class_of[t] < 0 ? -1 : blocks[block];
        }
    }
}
