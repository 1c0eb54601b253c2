/* One subject, from raw runs and an anatomical image to a template: for FirstLevelAnalysis and the command bids. */
#ifndef VXM_CLI_COMPAT_SUBJECT_H
#define VXM_CLI_COMPAT_SUBJECT_H

#include "cli/compat/compat.h"

enum { CLI_MOST_RUNS = 64, CLI_MOST_ARGUMENTS = 3 * CLI_MOST_RUNS + 32 };

/* For cli_apply. Start one as {old}. A NULL value adds nothing. */
typedef struct cli_arguments {
    cli_old_call *old;
    int volume_count, text_count;
    vxm_volume *volumes[CLI_MOST_ARGUMENTS + 1];
    const char *texts[2 * CLI_MOST_ARGUMENTS + 1];
} cli_arguments;
void cli_add_volume(cli_arguments *arguments, const char *name, vxm_volume *volume);
/* It takes the place of an earlier value. */
void cli_set_text(cli_arguments *arguments, const char *name, const char *value);
void cli_add_text(cli_arguments *arguments, const char *name, const char *value);

typedef struct cli_subject {
    int runs;
    vxm_volume *raw[CLI_MOST_RUNS], *timed[CLI_MOST_RUNS]; /* the same, where the timing is left */
    vxm_volume *motion[CLI_MOST_RUNS];                     /* the results of motion-correct */
    vxm_volume *corrected[CLI_MOST_RUNS];                  /* timed, and in the first run's pose and on its grid */
    vxm_volume *mean;                                      /* of the first run */
    vxm_volume *brain, *atlas;
    vxm_volume *to_brain, *to_atlas; /* the results of register, for the mean and for the brain */
    vxm_volume *transforms[3];       /* for warp, from the atlas to the runs */
} cli_subject;

/* Motion is found in the raw runs, and undone in the timed ones. */
vxm_status cli_correct_runs(cli_old_call *old, cli_subject *subject, bool corrects_motion);
vxm_status cli_register_brain(cli_old_call *old, cli_subject *subject, const char *model, const char *stiffness);
vxm_status cli_register_runs(cli_old_call *old, cli_subject *subject);

#endif
