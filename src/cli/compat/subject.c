/* The steps that every first-level analysis has. */
#include "cli/compat/subject.h"

#include <string.h>

void cli_add_text(cli_arguments *arguments, const char *name, const char *value)
{
    if (!value)
        return;
    arguments->texts[arguments->text_count++] = name;
    arguments->texts[arguments->text_count++] = value;
}

void cli_set_text(cli_arguments *arguments, const char *name, const char *value)
{
    for (int i = 0; i < arguments->text_count; i += 2) {
        if (strcmp(arguments->texts[i], name) == 0)
            arguments->texts[i + 1] = NULL;
    }
    cli_add_text(arguments, name, value);
}

void cli_add_volume(cli_arguments *arguments, const char *name, vxm_volume *volume)
{
    if (!volume)
        return;
    cli_add_text(arguments, name, cli_format(arguments->old->call, "@%d", arguments->volume_count));
    arguments->volumes[arguments->volume_count++] = volume;
}

vxm_status cli_correct_runs(cli_old_call *old, cli_subject *s, bool corrects_motion)
{
    s->mean = NULL;
    for (int run = 0; run < s->runs; run++) {
        vxm_volume *matrices, **corrected = &s->corrected[run];
        *corrected = s->timed[run];
        if (corrects_motion) {
            VXM_TRY(cli_apply(old, "motion-correct", CLI_VOLUMES(s->raw[run], s->mean),
                              CLI_TEXTS("to", run ? "@1" : NULL), &s->motion[run]));
            VXM_TRY(cli_select(old, s->motion[run], "matrices", &matrices));
            VXM_TRY(cli_apply(old, "warp", CLI_VOLUMES(s->timed[run], matrices, *s->raw),
                              CLI_TEXTS("motion", "@1", "like", "@2", "interpolation", "cubic", "border", "nearest"),
                              corrected));
            VXM_TRY(vxm_keep(*corrected));
        }
        if (run == 0) {
            VXM_TRY(
                cli_apply(old, "project", CLI_VOLUMES(*corrected), CLI_TEXTS("axis", "t", "method", "mean"), &s->mean));
            VXM_TRY(vxm_keep(s->mean));
        }
    }
    return VXM_OK;
}

vxm_status cli_register_brain(cli_old_call *old, cli_subject *s, const char *model, const char *stiffness)
{
    VXM_TRY(cli_apply(old, "register", CLI_VOLUMES(s->brain, s->atlas),
                      CLI_TEXTS("model", model, "stiffness", stiffness), &s->to_atlas));
    VXM_TRY(cli_select(old, s->to_atlas, "transform", &s->transforms[0]));
    return vxm_type_of_value(*s->transforms) == VXM_IMAGE ? vxm_keep(*s->transforms) : VXM_OK;
}

vxm_status cli_register_runs(cli_old_call *old, cli_subject *s)
{
    VXM_TRY(cli_apply(old, "register", CLI_VOLUMES(s->mean, s->brain), NULL, &s->to_brain));
    return cli_select(old, s->to_brain, "transform", &s->transforms[1]);
}
