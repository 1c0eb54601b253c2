/* The phases, parameters and arrays of decode.cl. */
#ifndef VXM_OPS_FMRI_DECODE_LAYOUT_CL
#define VXM_OPS_FMRI_DECODE_LAYOUT_CL

#include "device/kernel.cl"

enum {
    DECODE_MOMENTS, /* for each fold, voxel and class: what naive Bayes learns from the other folds */
    DECODE_BAYES,   /* for each sample and centre: its weight, if it is classified rightly */
    DECODE_LDA,     /* for each fold and centre: the sum of those */
    DECODE_TOTAL,   /* for each centre */
};
enum { DECODE_SERIES, DECODE_PLACES, DECODE_BALL, DECODE_CELLS, DECODE_MODEL }; /* inputs */
enum { DECODE_MOMENT_WORDS = 3, DECODE_MOST_CLASSES = 64 };

/* The table. Each fold's samples are padded to whole vectors, with a class of -1. */
typedef struct decode_sample {
    int32_t fold, label;
    float weight;
} decode_sample;

/* The series has the samples of each voxel together. A centre's cell, plus an offset of the ball, is an index into the
 * places, which are the voxels' numbers or -1. */
typedef struct decode_params {
    int32_t phase;
    int32_t voxels, samples, folds, classes, ball;
    int32_t first;        /* the batch's first centre */
    int32_t marks, words; /* of each centre: its marks; and for LDA, the workspace of each of them */
    float shrinkage;
} decode_params;

#endif
