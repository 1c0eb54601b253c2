/* clang-format off */
#define LABEL_OPERATIONS(X) \
    X(threshold)
