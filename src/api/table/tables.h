/* clang-format off */
#define TABLE_OPERATIONS(X) \
    X(paint)
