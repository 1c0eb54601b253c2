/* clang-format off */
#define RANK_OPERATIONS(X) \
    X(minimum) \
    X(maximum) \
    X(top_hat)
