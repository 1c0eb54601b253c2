/* clang-format off */
#define GEOMETRY_OPERATIONS(X)
