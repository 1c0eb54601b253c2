/* clang-format off */
#define GEOMETRY_OPERATIONS(X) \
    X(select) \
    X(stack) \
    X(crop) \
    X(pad) \
    X(flip) \
    X(transpose) \
    X(resample) \
    X(affine) \
    X(rotate) \
    X(deskew) \
    X(project)
