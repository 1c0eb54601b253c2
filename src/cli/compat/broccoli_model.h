/* What BROCCOLI's GLM and FirstLevelAnalysis share: their files of regressors and contrasts, and their maps. */
#ifndef VXM_CLI_COMPAT_BROCCOLI_MODEL_H
#define VXM_CLI_COMPAT_BROCCOLI_MODEL_H

#include "cli/compat/subject.h"

extern const vxm_param cli_model_flags[];

typedef struct cli_model {
    int regressors, contrasts;
    bool is_f, has_events;
    vxm_volume *designs[CLI_MOST_RUNS]; /* events, or columns that are taken as they are */
    double *weights;                    /* of each contrast */
} cli_model;

/* With `is_matrix`, each file holds a design; else it lists a file for each regressor. `contrasts` may be NULL. */
vxm_status cli_read_model(cli_old_call *old, const char *const *designs, int runs, bool is_matrix,
                          const char *contrasts, cli_model *model);
/* Adds the model and its flags to the arguments of glm. `confounds` are each run's text, without a header; or NULL. */
vxm_status cli_pose_model(cli_old_call *old, const cli_model *model, vxm_volume *const *series, int runs,
                          vxm_volume *mask, const vxm_text *confounds, cli_arguments *arguments);

/* Where maps go, and what their names end with. Without transforms they stay on their grid. */
typedef struct cli_space {
    const char *suffix;
    vxm_volume *like, *transforms[3];
} cli_space;
vxm_status cli_save_in(cli_old_call *old, const cli_space *space, const char *suffix, vxm_volume *map);

enum { CLI_BETAS = 1, CLI_COPES = 2, CLI_SCORES = 4 };
/* `infix` follows the first word of each name. */
vxm_status cli_save_maps(cli_old_call *old, const cli_model *model, vxm_volume *fit, int which, const char *infix,
                         const cli_space *space);
vxm_status cli_save_noise(cli_old_call *old, vxm_volume *fit, const char *ending, const cli_space *space);
vxm_status cli_save_designs(cli_old_call *old, const cli_model *model, vxm_volume *fit);

#endif
