/* clang-format off */
#define FILTER_OPERATIONS(X) \
    X(gaussian)
