/* The chains that users may type for commands of CLIJ2 and clEsperanto. */
#ifndef VXM_API_CLIJ_HINTS_H
#define VXM_API_CLIJ_HINTS_H

#include "base/text.h"

typedef struct vxm_counterpart {
    vxm_phrase theirs; /* names with blanks between, without 2D or 3D */
    vxm_phrase chain;  /* ours, with example values */
    vxm_phrase note;   /* where the chain's result differs from theirs; or empty */
    const char *end;   /* of its text in the table */
} vxm_counterpart;

/* Start it as {0}. */
bool vxm_next_counterpart(vxm_counterpart *one);
/* For a name as macros, Java and Python spell it, such as Ext.CLIJ2_gaussianBlur3D or cle.gaussian_blur. */
bool vxm_find_counterpart(const char *typed, vxm_counterpart *entry);
/* Sentences to append to a message, which end with the chain. */
vxm_phrase vxm_counterpart_hint(const vxm_counterpart *counterpart);

#endif
