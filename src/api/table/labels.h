/* clang-format off */
#define LABEL_OPERATIONS(X) \
    X(local_maxima) \
    X(threshold) \
    X(fill_holes) \
    X(distance) \
    X(label) \
    X(watershed) \
    X(voronoi_otsu) \
    X(expand_labels) \
    X(erode_labels) \
    X(label_edges) \
    X(filter_labels) \
    X(relabel) \
    X(measure) \
    X(histogram) \
    X(touching) \
    X(overlap)
