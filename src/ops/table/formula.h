/* The value of an expression for one row of a table, in double. */
#ifndef VXM_OPS_TABLE_FORMULA_H
#define VXM_OPS_TABLE_FORMULA_H

#include "ops/voxel/syntax.h"

/* `values` has room for one for each symbol. */
double vxm_evaluate(const vxm_syntax *syntax, const double *variables, double *values);

#endif
