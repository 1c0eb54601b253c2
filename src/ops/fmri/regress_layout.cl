/* The phases, parameters and table of regress.cl. */
#ifndef VXM_OPS_FMRI_REGRESS_LAYOUT_CL
#define VXM_OPS_FMRI_REGRESS_LAYOUT_CL

#include "device/kernel.cl"

enum {
    REGRESS_NOISE,      /* 1 where the voxel varies, and its autocorrelations */
    REGRESS_FIT,        /* the rows below */
    REGRESS_STATISTICS, /* each test's statistic alone */
    REGRESS_WHITEN,     /* the whitened residuals of least squares */
    REGRESS_COLOUR,     /* from those, in the table's order, a series with the voxel's noise */
    REGRESS_PROJECT,    /* for each run, its level and its coefficients in the basis */
    REGRESS_RESIDUAL,   /* one time point, less the fit that the third input holds */
};
/* Then come the AR coefficients; and a statistic, an estimate and its variance for each test. */
enum { REGRESS_VARIES, REGRESS_VARIANCE, REGRESS_AR, REGRESS_TEST_ROWS = 3 };
enum { REGRESS_BLOCK = 8, REGRESS_MOST_ORDER = 16 };

/* The table starts with these. Places are in its words. */
typedef struct regress_run {
    int32_t first, length, nuisance;
    int32_t basis;    /* a row for each time point, padded to whole blocks */
    int32_t products; /* for each pair of lags, a lower triangle by rows, padded likewise */
    int32_t own;      /* where its level and its coefficients are, among those of all runs */
} regress_run;

typedef struct regress_params {
    int32_t phase, stacked; /* the series has its time points as rows */
    int32_t runs, times, tasks, order, tests;
    int32_t bias;    /* in the table: the matrix that makes the residuals' lagged sums unbiased */
    int32_t weights; /* for each test: its rank as a float, which is 0 for t; and its weights of the task's columns */
    int32_t time;    /* for REGRESS_RESIDUAL */
    int32_t rows;    /* of the result */
    float freedom;
    /* In a voxel's workspace, which starts with its series. */
    int32_t coefficients, filter, pairs, system, sums, vectors, words;
} regress_params;

INLINE int regress_triangle(int rows)
{
    return rows * (rows + 1) / 2;
}

INLINE int regress_padded(int count)
{
    return (count + REGRESS_BLOCK - 1) / REGRESS_BLOCK * REGRESS_BLOCK;
}

#endif
