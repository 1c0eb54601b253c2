/* A table with a row for each participant, and a linear model that is a formula over its columns. */
#ifndef VXM_OPS_STATS_GLM_PARTICIPANTS_H
#define VXM_OPS_STATS_GLM_PARTICIPANTS_H

#include "io/text/design/design.h"

enum { VXM_MOST_VARIABLES = 64, VXM_MOST_MODEL_TERMS = 256, VXM_MOST_DESIGN_COLUMNS = 1024 };

typedef struct vxm_table_cell {
    char *text;    /* NULL if it is missing */
    double number; /* NaN for text, and for digits with zeros before them or too many for a double */
} vxm_table_cell;

typedef struct vxm_participants {
    vxm_owner *owner;
    const char *path;
    const char **names; /* ended by NULL */
    int columns, all_rows;
    int image_columns;      /* the last ones, which stand for voxelwise regressors */
    vxm_table_cell **cells; /* of each row */
    int *lines;
    bool *used; /* each column */
    int rows;   /* that are kept */
    int *kept;
} vxm_participants;

vxm_status vxm_read_participants(vxm_owner *owner, vxm_file_source source, int most_rows, vxm_participants *table);
/* The caller gives its cells their numbers. */
vxm_status vxm_add_image_column(vxm_participants *table, const char *name);
/* Finds a column by its name in any case, and marks it as used. `option` is for the message. */
vxm_status vxm_use_column(vxm_participants *table, const char *option, const char *name, int *column);
/* Keeps the rows that have a value in each column that is used, and lists the others in a warning. */
vxm_status vxm_keep_complete_rows(vxm_participants *table);

static inline const vxm_table_cell *vxm_kept_cell(const vxm_participants *table, int row, int column)
{
    return &table->cells[table->kept[row]][column];
}

typedef struct vxm_factor {
    int count;
    const char **levels; /* in alphabetical order, and ended by NULL */
    int *of_row;         /* that is kept */
} vxm_factor;
/* Refuses levels that differ only by case or blanks; and unless they are `numbers`, such as 1.1 and 1.10. */
vxm_status vxm_find_levels(const vxm_participants *table, int column, bool numbers, vxm_factor *factor);

/* ---- formula.c ---- */

typedef enum vxm_variable_kind { VXM_AS_FOUND, VXM_AS_FACTOR, VXM_AS_NUMBER } vxm_variable_kind;

typedef struct vxm_variable {
    int column;
    vxm_variable_kind stated;
    vxm_factor factor;   /* without levels for a covariate */
    double origin, mean; /* its first value, and the mean from there: their sum would lose a timestamp's digits */
} vxm_variable;

static inline double vxm_centred(const vxm_participants *table, const vxm_variable *covariate, int row)
{
    return vxm_kept_cell(table, row, covariate->column)->number - covariate->origin - covariate->mean;
}

/* A product of variables. The empty one is the intercept. */
typedef struct vxm_model_term {
    uint64_t variables;
    int first, count; /* of its columns in the design */
} vxm_model_term;

typedef struct vxm_model_formula {
    vxm_participants *table;
    int variable_count, term_count;
    vxm_variable variables[VXM_MOST_VARIABLES];
    vxm_model_term terms[VXM_MOST_MODEL_TERMS];
} vxm_model_formula;

/* Marks the columns that it uses. */
vxm_status vxm_parse_model_formula(vxm_participants *table, const char *text, vxm_model_formula *formula);
/* The longest name of a column that `text` starts with, and that one of `after` or the end follows; or -1. */
int vxm_column_at(const vxm_participants *table, const char *text, const char *after);

/* ---- coding.c ---- */

/* Of the rows that are kept. Factors are coded to sum to zero, and covariates are centred. */
vxm_status vxm_code_design(vxm_model_formula *formula, vxm_design *design);
/* What a term's factors give its column `index`, where each variable has its level in `levels`. */
double vxm_factor_code(const vxm_model_formula *formula, const vxm_model_term *term, int index, const int *levels);

/* ---- named_tests.c ---- */

/* The first `t_count` rows of `contrasts` are t contrasts. Each row of `choices` marks the others that an F-test takes.
 */
vxm_status vxm_parse_named_tests(const vxm_model_formula *formula, const char *text, vxm_design *contrasts,
                                 int *t_count, vxm_design *choices);

#endif
