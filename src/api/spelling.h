/* Messages write an option as --name. This respells them for the caller's front. */
#ifndef VXM_API_SPELLING_H
#define VXM_API_SPELLING_H

#include "ops/operation.h"

typedef struct vxm_speller {
    vxm_spelling_callback spell; /* NULL spells as a chain does */
    void *user;
    const vxm_operation *only; /* respells the parameters of this one alone; or NULL */
} vxm_speller;

/* A command that the message quotes stays as it is. The texts must not overlap. */
void vxm_respell(const vxm_speller *speller, const char *message, char respelt[VXM_MESSAGE_SIZE]);

#endif
