/* Point spread functions: computed from the optics, or measured and tidied. */
#ifndef VXM_OPS_DECONVOLVE_PSF_H
#define VXM_OPS_DECONVOLVE_PSF_H

#include "ops/convolve/pattern.h"
#include "ops/operation.h"

typedef enum vxm_psf_model {
    VXM_BORN_WOLF,
    VXM_GIBSON_LANNI,
    VXM_GAUSSIAN_PSF,
    VXM_CONFOCAL_PSF,
    VXM_TWO_PHOTON_PSF
} vxm_psf_model;
extern const char *const vxm_psf_model_names[];

/* The terms of Gibson and Lanni's path difference, apart from the stage's: a thickness times sqrt(n^2 - NA^2 p^2). */
enum { VXM_SAMPLE, VXM_IMMERSION, VXM_DESIGN_IMMERSION, VXM_COVER, VXM_DESIGN_COVER, VXM_LAYERS };

/* Lengths are in nm. */
typedef struct vxm_optics {
    vxm_psf_model model;
    double aperture, wavelength;
    double excitation, pinhole; /* of a scanning microscope; the pinhole's diameter is in Airy units */
    double index[VXM_LAYERS], thickness[VXM_LAYERS]; /* those of the design are negative */
    double voxel_size[3];
} vxm_optics;

/* A size that holds the cone of light some way from the focus, but no more than an image of this size can show. */
void vxm_psf_size(const vxm_optics *optics, const int64_t image[3], int64_t size[3]);
/* Fills a pattern about its centre, which is the best focus, to a sum of 1. */
vxm_status vxm_compute_psf(vxm_runtime *runtime, const vxm_optics *optics, const vxm_pattern *psf);

#define VXM_PARAM_INDEX(name, help, default_value)                                                                     \
    {                                                                                                                  \
        name, VXM_NUMBER, help, default_value, .least = 1, .most = 3                                                   \
    }
#define VXM_PARAM_THICKNESS(name, help, default_value)                                                                 \
    {                                                                                                                  \
        name, VXM_NUMBER, help, default_value, .most = 1e4, .unit = "um"                                               \
    }
#define VXM_PARAMS_OPTICS(needed)                                                                                      \
    {"model", VXM_CHOICE,                                                                                              \
     "The model of the PSF; the first two are for widefield microscopes. Else as the file says, or born-wolf", NULL,   \
     .choices = vxm_psf_model_names},                                                                                  \
        {"na", VXM_NUMBER, "The objective's numerical aperture", .required = (needed), .least = 0.01, .most = 2},      \
        {"wavelength", VXM_TEXT, "Of the emission, in nm: one for each channel", .required = (needed), .unit = "nm"},  \
        {"ni",                                                                                                         \
         VXM_NUMBER,                                                                                                   \
         "The refractive index of the immersion: 1 for air, 1.33 for water, 1.515 for oil",                            \
         .required = (needed),                                                                                         \
         .least = 1,                                                                                                   \
         .most = 3},                                                                                                   \
        {"excitation", VXM_TEXT, "For confocal and two-photon: the laser's wavelength in nm, one for each channel",    \
         .unit = "nm"},                                                                                                \
        {"pinhole", VXM_NUMBER, "For confocal: its diameter in Airy units; by default as the file says",               \
         .least = 0.01, .most = 100},                                                                                  \
        VXM_PARAM_INDEX("ns", "For gibson-lanni: the sample's refractive index, if not the immersion's", NULL),        \
        VXM_PARAM_THICKNESS("depth", "For gibson-lanni: of the point below the coverslip, in um", "0")

/* For each channel; or one for them all. */
typedef struct vxm_optics_list {
    int count;
    vxm_optics of[VXM_MOST_PATTERNS];
    bool passes[VXM_MOST_PATTERNS]; /* it is not fluorescent, and has no PSF */
} vxm_optics_list;

/* Takes VXM_PARAMS_OPTICS, and what they leave open from the metadata of `info`, which also gives the voxel size. The
 * coverslip and the immersion are as designed. */
vxm_status vxm_parse_optics(vxm_runtime *runtime, const vxm_args *args, const vxm_info *info, vxm_optics_list *list);
/* Refuses any of these parameters that was given, unless the model is gibson-lanni. */
vxm_status vxm_refuse_layers(vxm_runtime *runtime, const vxm_args *args, const char *const *names);

/* Reads one channel of a measured PSF, and fits it to an image: on its grid, centred on its peak, and of sum 1. */
vxm_status vxm_prepare_psf(vxm_graph *graph, vxm_node *measured, int64_t channel, const vxm_node *image,
                           vxm_pattern *psf);

#endif
