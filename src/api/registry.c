/* The registry of operations. Each is one line here. */
#include "api/registry.h"

#include "api/clij_hints.h"

#include <string.h>
#include <strings.h>

/* clang-format off */
#define OPERATIONS(X) \
    X(calc) \
    X(normalize) \
    X(gaussian) \
    X(dog) \
    X(laplacian_of_gaussian) \
    X(laplace) \
    X(sobel) \
    X(gradient_magnitude) \
    X(subtract_background) \
    X(divide_background) \
    X(hessian) \
    X(structure_tensor) \
    X(frangi) \
    X(tv_denoise) \
    X(convolve) \
    X(correlate) \
    X(deconvolve) \
    X(psf) \
    X(mean) \
    X(variance) \
    X(entropy) \
    X(median) \
    X(percentile) \
    X(mode) \
    X(minimum) \
    X(maximum) \
    X(open) \
    X(close) \
    X(top_hat) \
    X(bottom_hat) \
    X(rolling_ball) \
    X(grey_reconstruct) \
    X(local_maxima) \
    X(threshold) \
    X(local_threshold) \
    X(fill_holes) \
    X(distance) \
    X(label) \
    X(watershed) \
    X(split) \
    X(skeletonize) \
    X(voronoi_otsu) \
    X(expand_labels) \
    X(grow_labels) \
    X(erode_labels) \
    X(label_edges) \
    X(filter_labels) \
    X(relabel) \
    X(merge_labels) \
    X(measure) \
    X(histogram) \
    X(touching) \
    X(overlap) \
    X(branches) \
    X(query) \
    X(join) \
    X(group) \
    X(neighbours) \
    X(over_neighbours) \
    X(paint) \
    X(draw) \
    X(select) \
    X(stack) \
    X(crop) \
    X(pad) \
    X(paste) \
    X(flip) \
    X(transpose) \
    X(resample) \
    X(affine) \
    X(rotate) \
    X(deskew) \
    X(warp) \
    X(reslice) \
    X(project) \
    X(extended_focus) \
    X(supervoxels) \
    X(megavoxels) \
    X(descriptors) \
    X(textures) \
    X(features) \
    X(feature) \
    X(train) \
    X(predict) \
    X(painted) \
    X(fit) \
    X(classify) \
    X(register) \
    X(convert_matrix) \
    X(invert_field) \
    X(jacobian) \
    X(drift_correct) \
    X(reconstruct) \
    X(permute) \
    X(tfce) \
    X(slice_timing) \
    X(motion_correct) \
    X(extract_brain) \
    X(glm) \
    X(ica) \
    X(searchlight) \
    X(preview) \
    X(overlay) \
    X(mesh) \
    X(phantom)
/* clang-format on */

#define DECLARE(name) extern const vxm_operation vxm_op_##name;
#define LIST(name) &vxm_op_##name,
OPERATIONS(DECLARE)
const vxm_operation *const vxm_operations[] = {OPERATIONS(LIST) NULL};
_Static_assert(VXM_COUNT(vxm_operations) < VXM_MAX_OPERATIONS, "raise VXM_MAX_OPERATIONS");

const vxm_operation *vxm_find_operation(const char *name)
{
    for (const vxm_operation *const *entry = vxm_operations; *entry; entry++) {
        if (strcasecmp(name, (*entry)->name) == 0 || ((*entry)->alias && strcasecmp(name, (*entry)->alias) == 0))
            return *entry;
    }
    return NULL;
}

const vxm_operation *vxm_find_maker(const char *output)
{
    const vxm_operation *const *entry = vxm_operations;
    while (*entry && !vxm_output_of(*entry, output))
        entry++;
    return *entry;
}

vxm_phrase vxm_suggest_operation(const char *typed, const char *const *others)
{
    const char *names[4 * VXM_MAX_OPERATIONS] = {0};
    vxm_counterpart counterpart;
    int count = 0;
    if (vxm_find_counterpart(typed, &counterpart))
        return vxm_counterpart_hint(&counterpart);
    for (; others && others[count] && count < VXM_MAX_OPERATIONS; count++)
        names[count] = others[count];
    for (const vxm_operation *const *entry = vxm_operations; *entry; entry++) {
        names[count++] = (*entry)->name;
        if ((*entry)->alias)
            names[count++] = (*entry)->alias;
        for (const vxm_param *output = (*entry)->outputs + 1; !others && output->name; output++)
            names[count++] = output->name;
    }
    return vxm_suggestion(typed, names);
}
