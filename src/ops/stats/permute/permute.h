/* One application of permute, as its stages share it. */
#ifndef VXM_OPS_STATS_PERMUTE_PERMUTE_H
#define VXM_OPS_STATS_PERMUTE_PERMUTE_H

#include "base/json.h"
#include "engine/graph/evaluate.h"
#include "engine/graph/result_set.h"
#include "io/text/design/design.h"
#include "ops/input/open.h"
#include "ops/operation.h"
#include "ops/stats/glm/model.h"
#include "ops/stats/glm/participants.h"
#include "ops/stats/inference/findings.h"
#include "ops/stats/inference/shuffles.h"

enum { VXM_MOST_SUBJECTS = 65536, VXM_MOST_TESTS = 4096, VXM_MOST_SHUFFLES = 10000000 };

typedef enum vxm_fdr { VXM_NO_FDR, VXM_FDR_BH, VXM_FDR_BY } vxm_fdr;

enum { VXM_MODALITIES, VXM_REGRESSORS, VXM_FURTHER_INPUTS };
extern const char *const vxm_further_inputs[VXM_FURTHER_INPUTS]; /* their options */

/* The options. Paths are NULL where absent. */
typedef struct vxm_permute_options {
    vxm_file_source design, contrasts, f_tests, blocks, effective_design, shuffle_file, table, variance_groups;
    bool one_sample_stated, finds_variance_groups;
    bool one_sample, demean, f_only, whole_blocks;
    bool intercept; /* is added to a design that spans none */
    bool intercept_stated;
    bool as_given;                           /* the list of images is not checked for repeats or for its order */
    bool contrasts_by_name, f_tests_by_name; /* their columns have no order, as in a dict */
    bool finishing;                          /* the images are those that a run in parts took, in its order */
    vxm_zeros zeros;
    double missing_share; /* of the subjects, that a tested voxel may lack */
    int regressor_count;
    const char **regressor_columns;
    voxelwise_combining combining;
    int64_t shuffles; /* 0 for all */
    int64_t seed;
    double variance_smoothing; /* sigma in mm */

    bool infers[2][VXM_INFERENCES]; /* for t contrasts, and for F-tests */
    vxm_scoring scoring[2][VXM_INFERENCES];
    bool voxel_by_default; /* for tests that get no other inference */
    double tfce_step;
    bool two_sided, across_contrasts, uncorrected, tail;
    vxm_fdr fdr;
    double alpha;

    bool scores, save_shuffles, save_null, save_fit, summary;
    const char *extension;
    bool count_only;

    /* FSL's conventions: a cluster threshold of 0 or less is off, and block 0 is not shuffled. */
    bool randomise;
    /* Either old command, which does as its original does where permute corrects or refuses a doubtful study. */
    bool old_command;
    /* BROCCOLI's conventions: a strict cluster threshold, one F-test of all contrasts, and a volume for each test in
     * two images. */
    bool broccoli;
    const char *shuffles_path, *maxima_path;
} vxm_permute_options;

/* What goes with each of the study's tests. */
typedef struct vxm_named_test {
    char name[16];     /* tstat1 */
    const char *title; /* from the file of contrasts; or NULL */
    bool *chosen;      /* each contrast */
    int *labels;       /* of the subjects */
    bool flips, exhaustive;
    vxm_permutation_count possible; /* 0 for shuffles from a file */
    int set;                        /* the first test that has the same shuffles */
    vxm_null nulls[VXM_INFERENCES];
    vxm_findings findings[VXM_INFERENCES]; /* with `summary` */
} vxm_named_test;

typedef enum vxm_output_kind {
    /* Images. */
    VXM_STATISTIC_MAP,
    VXM_PARTIAL_MAP, /* whose `test` is a partial one */
    VXM_FREEDOM_MAP,
    VXM_SCORE_MAP,
    VXM_CORRECTED_MAP,
    VXM_UNCORRECTED_MAP,
    VXM_DISCOVERY_MAP,
    VXM_PARAMETER_MAP,
    VXM_CONTRAST_MAP,
    VXM_CONTRAST_VARIANCE_MAP,
    VXM_VARIANCE_MAP,
    /* Others. */
    VXM_SHUFFLE_LIST,
    VXM_MAXIMUM_LIST,
    VXM_CLUSTER_TABLE,
    VXM_FIGURE,
    VXM_DESIGN_TABLE,
    VXM_DESIGN_FIGURE,
} vxm_output_kind;

/* A member of the result. Further volumes of an image are of the following tests, parameters or contrasts. */
typedef struct vxm_study_output {
    vxm_output_kind kind;
    int test, volumes;
    vxm_inference inference;
    const struct vxm_analysis *analysis;
} vxm_study_output;

/* A map's description is this, and its name after the root's underscore. A copy in another format has another. */
#define VXM_MAP_MARK "voxmill permute: "

typedef struct vxm_analysis {
    vxm_owner owner;
    vxm_owner results; /* of the last run */
    vxm_graph *graph;
    vxm_runtime *runtime;
    vxm_permute_options options;

    vxm_node *mask; /* or NULL */
    vxm_info grid;
    vxm_participants *table; /* or NULL */
    bool paired_by_name;     /* a list of images, with the table's rows */
    bool has_pattern;        /* which made the design's row names */
    vxm_design design, contrasts, f_tests, blocks,
        variance_groups;  /* each without rows until it is read, or made from the table */
    int t_count;          /* the first contrasts, which are tested by themselves */
    bool numbered_design; /* its header was 0, 1, 2 */
    int further_images[VXM_FURTHER_INPUTS];
    vxm_voxelwise_column *varying; /* for each column of the design, without factors for a fixed one; or NULL */
    char **part_names;             /* m2_tstat1 */
    bool unequal_variances;        /* were stated or found */
    const double *modelled;        /* the design with any intercept that was added */
    vxm_linear_model model;
    double *weights; /* of each contrast, as vxm_model_weigh gives them */
    vxm_study study;
    vxm_named_test *named_tests;
    int64_t statuses[VXM_VOXEL_STATUSES]; /* voxels */

    vxm_checkpoints *checkpoints; /* of the current run; or NULL */
    uint64_t shuffle_sum;         /* a checksum of all shuffles */
    bool revised;           /* a rule applies that checkpoints of version 1 did not follow, so those cannot be used */
    int told_of_checkpoint; /* what was last said of the stored ones */

    vxm_subjob subjob;
    vxm_result_set set;
    vxm_study_output *outputs; /* for each member */
} vxm_analysis;

/* "vox", "clustere", "clusterm" and "tfce", as in the outputs' names. */
extern const char *const vxm_inference_names[VXM_INFERENCES];

/* Refuses memory that the budget has no room for, unless it is within `slack`. That is left to the study, whose
 * refusal names the whole need. `what` completes "... alone take". */
enum { VXM_SLACK_BYTES = 8 << 20 };
vxm_status vxm_check_holding(const vxm_analysis *analysis, int64_t bytes, int64_t slack, const char *what);

vxm_status vxm_design_of_ones(vxm_owner *owner, const char *name, int rows, int columns, vxm_design *design);

/* The least value of a design file's column that lies far from 0 and varies little, as dates and timestamps do; or 0.
 * Zeros are passed over, so that this holds for a group's own slope too. */
double vxm_column_offset(const vxm_analysis *analysis, int column);

/* The names of a design's columns, or of the contrasts. */
typedef struct vxm_names {
    const char *path, *noun; /* for messages */
    char *const *names;      /* or NULL; any of them may be NULL */
    int count;
} vxm_names;
/* If both have names, gives the table a column for each that is wanted, in their order, with zeros for those that it
 * lacks. With `by_name` the wanted must have names. Sets `moved` if a column changes its place. */
vxm_status vxm_match_columns(vxm_owner *owner, vxm_design *table, const vxm_names *wanted, bool by_name, bool *moved);
/* A column's name such as subject or id. */
bool vxm_is_called_identifier(const char *name);
/* Before the contrasts are matched: removes the design's columns that only number the subjects, and refuses those that
 * might, unless the contrasts name them. */
vxm_status vxm_drop_index_columns(vxm_analysis *analysis);
/* Removes a first row 0, 1, 2 of contrasts or F-tests if it is pandas' header, and refuses it if it might be. */
vxm_status vxm_settle_numbered_header(const vxm_analysis *analysis, vxm_design *tests);
/* For the study's sources: refuse an order such as 1, 10, 2 where it matters, and an image that comes twice. */
vxm_status vxm_check_order(const vxm_analysis *analysis);
vxm_status vxm_check_repeats(const vxm_analysis *analysis);
/* Labels the subjects by their rows in `table`, which is read from the file if it has none. Without either, by zeros.
 */
vxm_status vxm_read_labels(vxm_analysis *analysis, vxm_file_source file, vxm_design *table, int **labels);
/* Gives the rows of the participants' table their images, out of a list. `sources` has room for one a row. */
vxm_status vxm_pair_with_table(vxm_analysis *analysis, vxm_node *const *volumes, int count, vxm_node **sources);
/* A wildcard stacks its files in an order of its own, which a table need not have. */
vxm_status vxm_refuse_wildcard(const vxm_analysis *analysis, const char *option, const vxm_node *volume);
/* Appends to `sources` the frames of the rows that are kept, and counts them. `volumes` hold one for every row. */
vxm_status vxm_take_kept_frames(vxm_analysis *analysis, vxm_node *const *volumes, vxm_node **sources, int *count);
/* The path of a row's image. With a row of -1, it only marks the columns that the pattern uses. */
vxm_status vxm_fill_pattern(vxm_participants *table, const char *option, const char *pattern, int row, char **path);
vxm_status vxm_open_row(vxm_analysis *analysis, vxm_file_list *files, int row, const char *path, vxm_node **volume);
/* Lists an image for the journal, as one of that option's. */
void vxm_list_input(vxm_analysis *analysis, const char *option, vxm_node *volume);
/* Makes the sources anew, with the further images behind the subjects, and room for the mask. */
vxm_status vxm_take_further_images(vxm_analysis *analysis, const vxm_args *args, const vxm_node *placed,
                                   vxm_node ***sources);
int64_t vxm_most_further_sources(const vxm_analysis *analysis, const vxm_args *args);
/* Voxelwise regressors become columns of the table before the formula is parsed, and are found in its design after. */
vxm_status vxm_add_voxelwise_names(vxm_analysis *analysis);
vxm_status vxm_mark_voxelwise_terms(vxm_analysis *analysis, const vxm_model_formula *formula);
/* Without a table, they replace columns of the design. */
vxm_status vxm_replace_voxelwise_columns(vxm_analysis *analysis);
bool vxm_varies(const vxm_analysis *analysis, int column);
/* Makes the voxelwise model one of weighted least squares. */
vxm_status vxm_weigh_subjects(vxm_analysis *analysis, const double *weights);
/* Replaces the tests by their combinations, once the voxelwise model has them as partial tests. */
vxm_status vxm_combine_tests(vxm_analysis *analysis);
/* Gives all tests the shuffles of the file. */
vxm_status vxm_read_shuffles(vxm_analysis *analysis);

/* The stages of applying the operation, in order. */
vxm_status vxm_read_permute_options(vxm_owner *owner, const vxm_args *args, vxm_permute_options *options);
vxm_status vxm_read_study_table(vxm_analysis *analysis, const vxm_args *args);
/* Reads the design, and pairs its rows with images on one grid. */
vxm_status vxm_gather_subjects(vxm_analysis *analysis, const vxm_args *args);
/* Gives them the design's columns, of which it may remove those that only number the rows. */
vxm_status vxm_read_contrasts(vxm_analysis *analysis);
vxm_status vxm_fit_model(vxm_analysis *analysis);
vxm_status vxm_pose_tests(vxm_analysis *analysis);
vxm_status vxm_make_voxelwise_model(vxm_analysis *analysis);
vxm_status vxm_read_variance_groups(vxm_analysis *analysis);
vxm_status vxm_choose_shuffles(vxm_analysis *analysis);
vxm_status vxm_list_study_outputs(vxm_analysis *analysis);

/* The subjob, and its parts. A dry run takes a mask that is yet to be computed to be full. */
vxm_status vxm_run_analysis(void *analysis, bool dry_run);
vxm_status vxm_read_support(vxm_analysis *analysis, bool dry_run);
/* Looks at a sample of the subjects. If it finds groups, the shuffles are chosen again. */
vxm_status vxm_find_variance_groups(vxm_analysis *analysis);
/* The least memory that finding the p-values and writing them takes. */
int64_t vxm_output_workspace(const vxm_analysis *analysis);
/* After vxm_begin_study: narrows the shuffles to this run's share, and takes up what earlier runs have done. */
vxm_status vxm_load_checkpoints(vxm_analysis *analysis, bool dry_run);
vxm_status vxm_finish_checkpoints(vxm_analysis *analysis);

/* Builders of deferred nodes, whose state is a vxm_study_output. */
vxm_status vxm_add_study_map(vxm_graph *graph, void *output, bool known, vxm_node **values);
vxm_status vxm_add_study_summary(vxm_graph *graph, void *output, bool known, vxm_node **values);
vxm_status vxm_write_design_table(void *output, vxm_owner *owner, const vxm_sink *sink);
vxm_status vxm_write_design_picture(void *output, vxm_owner *owner, const vxm_sink *sink);

/* The step's entry in the report, and notes of what the tests found. */
json_t *vxm_describe_analysis(void *analysis, json_t *entry);
void vxm_tell_of_findings(const vxm_analysis *analysis);

extern const vxm_param vxm_permute_inputs[], vxm_permute_params[], vxm_refused_randomise_flags[];

#endif
