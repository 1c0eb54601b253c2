/* One call of vxm_permute, as its stages share it. */
#ifndef VXM_OPS_STATS_PERMUTE_PERMUTE_H
#define VXM_OPS_STATS_PERMUTE_PERMUTE_H

#include "api/parts/parts.h"
#include "io/text/design/design.h"
#include "ops/stats/glm/model.h"
#include "ops/stats/inference/findings.h"
#include "ops/stats/inference/shuffles.h"

enum { VXM_MOST_SUBJECTS = 65536, VXM_MOST_REGRESSORS = 1024, VXM_MOST_TESTS = 4096, VXM_MOST_SHUFFLES = 10000000 };

typedef enum vxm_fdr { VXM_NO_FDR, VXM_FDR_BH, VXM_FDR_BY } vxm_fdr;

/* The options. Paths are NULL where absent. */
typedef struct vxm_permute_options {
    const char *design, *contrasts, *f_tests, *blocks, *effective_design, *shuffle_file;
    bool one_sample, demean, f_only, whole_blocks;
    bool intercept;                          /* is added to a design that spans none */
    bool as_given;                           /* the list of images is not checked for repeats or for its order */
    bool contrasts_by_name, f_tests_by_name; /* their columns have no order, as in a dict */
    vxm_zeros zeros;
    int64_t shuffles; /* 0 for all */
    int64_t seed;
    double variance_smoothing; /* sigma in mm */

    bool infers[2][VXM_INFERENCES]; /* for t contrasts, and for F-tests */
    vxm_scoring scoring[2][VXM_INFERENCES];
    bool voxel_by_default; /* for tests that get no other inference */
    double tfce_step;
    bool two_sided, across_contrasts, uncorrected;
    vxm_fdr fdr;
    double alpha;

    bool scores, save_shuffles, save_null, save_fit, summary;
    const char *extension;
    bool count_only, force, dry_run;
    vxm_share share;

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
    int *labels;       /* of the subjects */
    bool flips, exhaustive;
    vxm_permutation_count possible; /* 0 for shuffles from a file */
    int set;                        /* the first test that has the same shuffles */
    vxm_null nulls[VXM_INFERENCES];
    int64_t clusters[VXM_INFERENCES], significant[VXM_INFERENCES]; /* known with `summary` */
} vxm_named_test;

typedef enum vxm_product_kind {
    /* Images. */
    VXM_STATISTIC_MAP,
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
} vxm_product_kind;

/* An output file. Further volumes of an image are of the following tests, parameters or contrasts. */
typedef struct vxm_product {
    vxm_product_kind kind;
    int test, volumes;
    vxm_inference inference;
    char *path;
    struct vxm_product *next;
} vxm_product;

/* A map's description is this, and its name after the root's underscore. A copy in another format has another. */
#define VXM_MAP_MARK "voxmill permute: "

typedef struct vxm_analysis {
    vxm_owner owner;
    vxm_context *context;
    vxm_runtime *runtime;
    const char *const *given;
    const char *root;
    vxm_permute_options options;

    vxm_node *mask; /* or NULL */
    vxm_info grid;
    vxm_design design, contrasts;
    bool numbered_design; /* its header was 0, 1, 2 */
    vxm_model model;
    double *weights; /* of each contrast, as vxm_model_weigh gives them */
    vxm_study study;
    vxm_named_test *named_tests;
    int64_t statuses[VXM_VOXEL_STATUSES]; /* voxels */

    vxm_journal *journal; /* or NULL */
    int parts_to_join;    /* for vxm_finish; else 0 */
    double next_save;
    uint64_t shuffle_sum;   /* a checksum of all shuffles */
    bool revised;           /* a rule applies that tallies of version 1 did not follow, so those cannot be used */
    int told_of_checkpoint; /* what tally.c last said of the stored ones */

    vxm_product *products;
    vxm_commit *commit;
    int64_t output_bytes;
} vxm_analysis;

/* "vox", "clustere", "clusterm" and "tfce", as in the outputs' names. */
extern const char *const vxm_inference_names[VXM_INFERENCES];

/* Those of a study's options that are for its images. */
typedef struct vxm_file_options {
    const char *pairs[2 * 7 + 1];
} vxm_file_options;
vxm_file_options vxm_file_options_in(const char *const *given);

typedef struct vxm_subject_files {
    vxm_owner *owner; /* releases the volumes */
    vxm_context *context;
    const char *const *given; /* of vxm_open */
    int count;

    int opened, repeats;
    vxm_phrase last_notice;
} vxm_subject_files;
/* As vxm_open, for each of the files in turn. */
vxm_status vxm_open_subject(vxm_subject_files *files, const char *path, vxm_volume **volume);

/* The first dot in the name of a file, whatever its folders are called; else the end. */
const char *vxm_first_dot(const char *path);
/* Refuses memory that the budget has no room for, unless it is within `slack`. That is left to the study, whose
 * refusal names the whole need. `what` completes "... alone take". */
enum { VXM_SLACK_BYTES = 8 << 20 };
vxm_status vxm_check_holding(const vxm_analysis *analysis, int64_t bytes, int64_t slack, const char *what);

vxm_status vxm_design_of_ones(vxm_owner *owner, const char *name, int rows, int columns, vxm_design *design);

/* The names of a design's columns, or of the contrasts. */
typedef struct vxm_names {
    const char *path, *noun; /* for messages */
    char *const *names;      /* or NULL; any of them may be NULL */
    int count;
} vxm_names;
/* If both have names, gives the table a column for each that is wanted, in their order, with zeros for those that it
 * lacks. With `by_name` the wanted must have names. Sets `moved` if a column changes its place. */
vxm_status vxm_match_columns(vxm_owner *owner, vxm_design *table, const vxm_names *wanted, bool by_name, bool *moved);
/* Before the contrasts are matched: removes the design's columns that only number the subjects, and refuses those that
 * might, unless the contrasts name them. */
vxm_status vxm_drop_index_columns(vxm_analysis *analysis);
/* Removes a first row 0, 1, 2 of contrasts or F-tests if it is pandas' header, and refuses it if it might be. */
vxm_status vxm_settle_numbered_header(const vxm_analysis *analysis, vxm_design *tests);
/* For the study's sources: refuse an order such as 1, 10, 2 where it matters, and an image that comes twice. */
vxm_status vxm_check_order(const vxm_analysis *analysis);
vxm_status vxm_check_repeats(const vxm_analysis *analysis);
/* Gives all tests the shuffles of the file. */
vxm_status vxm_read_shuffles(vxm_analysis *analysis);

/* The stages, in order. */
vxm_status vxm_read_permute_options(vxm_runtime *runtime, const char *const *given, vxm_permute_options *options);
/* Reads the design, and pairs its rows with images on one grid. */
vxm_status vxm_gather_subjects(vxm_analysis *analysis, vxm_volume *const *volumes, int count);
/* Gives them the design's columns, of which it may remove those that only number the rows. */
vxm_status vxm_read_contrasts(vxm_analysis *analysis);
vxm_status vxm_fit_model(vxm_analysis *analysis);
vxm_status vxm_pose_tests(vxm_analysis *analysis);
vxm_status vxm_read_support(vxm_analysis *analysis);
vxm_status vxm_choose_shuffles(vxm_analysis *analysis);
/* Lists the outputs and checks their places. */
vxm_status vxm_plan_products(vxm_analysis *analysis);
/* An earlier study's files that this one would not replace: refuses unless they may and can be removed, and adds their
 * removal to the commit. The old commands leave them, as their originals do. */
vxm_status vxm_check_stale_files(vxm_analysis *analysis);
vxm_status vxm_remove_stale_files(vxm_analysis *analysis);
/* The least memory that finding the p-values and writing them takes. */
int64_t vxm_product_workspace(const vxm_analysis *analysis);
/* After vxm_begin_study: narrows the shuffles to this run's share, and takes up what earlier runs have done. */
vxm_status vxm_load_checkpoints(vxm_analysis *analysis);
vxm_status vxm_save_checkpoint(vxm_analysis *analysis);
/* After the study. The files then wait for the commit. */
vxm_status vxm_write_products(vxm_analysis *analysis);
vxm_status vxm_write_map(vxm_owner *owner, const vxm_analysis *analysis, const vxm_product *product);
/* All stages. */
vxm_status vxm_analyse(vxm_analysis *analysis, vxm_volume *const *subjects, int count);
/* Starts the study's ledger, unless a plain run has no use for one. Leaves the disk as it is. */
vxm_status vxm_enter_study(vxm_analysis *analysis);
vxm_status vxm_open_study_journal(vxm_analysis *analysis);
/* Leaves the account that vxm_report gives. */
vxm_status vxm_remember_analysis(const vxm_analysis *analysis);

#endif
