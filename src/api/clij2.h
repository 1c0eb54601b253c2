/* The commands of CLIJ2 and clEsperanto that have a counterpart here. */
#ifndef VXM_API_CLIJ2_H
#define VXM_API_CLIJ2_H

#include "base/text.h"

typedef struct vxm_counterpart {
    const char *theirs; /* names with blanks between, without 2D or 3D */
    const char *chain;  /* ours, with example values */
    const char *note;   /* where the chain's result differs from theirs; or NULL */
} vxm_counterpart;

/* Ended by {0}. */
extern const vxm_counterpart vxm_counterparts[];

/* For a name as macros, Java and Python spell it, such as Ext.CLIJ2_gaussianBlur3D or cle.gaussian_blur; or NULL. */
const vxm_counterpart *vxm_find_counterpart(const char *typed);
/* Sentences to append to a message, which end with the chain. */
vxm_phrase vxm_counterpart_hint(const vxm_counterpart *counterpart);

#endif
