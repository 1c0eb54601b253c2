/* The columns of tables, and the units of the physical ones. */
#ifndef VXM_OPS_MEASURE_COLUMNS_H
#define VXM_OPS_MEASURE_COLUMNS_H

#include "io/text/csv_write.h"
#include "ops/operation.h"

/* The shape of a voxel in the info's unit; a unit cube if that or a side is unknown. In 2D it is 1 deep, so that its
 * volume is an area and its faces are lengths. */
typedef struct vxm_scale {
    int dimensions;
    const char *unit; /* NULL for voxels */
    double side[3];
    double edge[3][3]; /* a vector for each axis; they are at right angles unless the grid is sheared */
    double face[3];    /* the area of the face across each axis */
    double volume;
} vxm_scale;

vxm_scale vxm_scale_of(const vxm_info *info);
/* Of a way that is given in voxels. */
double vxm_length_of(const vxm_scale *scale, double x, double y, double z);
/* The greatest cosine of an angle between two axes of the image: 0 unless its placement is sheared. */
double vxm_shear_of(const vxm_info *info);

extern const char *const vxm_units_names[];
#define VXM_PARAM_UNITS(help)                                                                                          \
    {                                                                                                                  \
        "units", VXM_CHOICE, help, "voxels", .choices = vxm_units_names                                                \
    }
/* For units=physical on an image without a scale. */
vxm_status vxm_refuse_physical(const vxm_node *image);

typedef struct vxm_header {
    vxm_columns columns;
    vxm_scale scale;
    int count;
    const char *names[VXM_MAX_COLUMNS + 1];
    char text[VXM_MAX_COLUMNS][32];
} vxm_header;

/* Starts with the columns t and c, where the info has several. */
void vxm_header_start(vxm_header *header, const vxm_info *info,
                      void (*values)(const vxm_node *, const void *, double *));
/* Names with blanks between. They are of lengths to the `power`, and then end with the unit if there is one. */
void vxm_header_add(vxm_header *header, const char *names, int power);
/* Fills the columns t and c, and returns the next. */
double *vxm_frame_values(const vxm_info *info, int64_t frame, double *values);

#endif
