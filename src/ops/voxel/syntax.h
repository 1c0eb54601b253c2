/* An expression as it was written, which calc computes for voxels and query for rows. */
#ifndef VXM_OPS_VOXEL_SYNTAX_H
#define VXM_OPS_VOXEL_SYNTAX_H

#include "ops/operation.h"
#include "ops/voxel/steps.cl"

enum { VXM_LONGEST_EXPRESSION = 2048, VXM_DEEPEST_NESTING = 32 };

/* Beside the codes of steps.cl. CALC_INPUT is a variable. */
enum { SYNTAX_CLIP = -1, SYNTAX_EXACT = -2, SYNTAX_CAST = -3, SYNTAX_ATAN = -4, SYNTAX_NORMAL = -5, SYNTAX_TEXT = -6 };

typedef struct vxm_symbol {
    int code;
    int count, of[3]; /* its operands, which are earlier symbols */
    double value;     /* of a constant; the number of a variable; the type of a cast */
    bool is_fixed;    /* a constant, or arithmetic on constants */
    char *text;       /* that stood in quotes */
} vxm_symbol;

/* The last symbol is the result. */
typedef struct vxm_syntax {
    int count;
    vxm_symbol *symbols;
} vxm_syntax;

typedef struct vxm_vocabulary {
    const char *option;           /* that held the text, for messages */
    const char *const *variables; /* ended by NULL */
    const char *hint;             /* says what they are */
    unsigned absent;              /* a bit for each of the first few that is an input which was not given */
    bool has_noise, has_text;
} vxm_vocabulary;

/* A variable whose name is no plain word stands in square brackets. */
vxm_status vxm_parse_expression(vxm_owner *owner, const char *text, const vxm_vocabulary *vocabulary,
                                vxm_syntax *syntax);
/* The place of a name in a list, preferring the same case; -1 if it is absent. */
int vxm_find_variable(const char *name, const char *const *names);

#endif
