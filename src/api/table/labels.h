/* clang-format off */
#define LABEL_OPERATIONS(X) \
    X(threshold) \
    X(erode_labels) \
    X(label_edges)
