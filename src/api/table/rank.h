/* clang-format off */
#define RANK_OPERATIONS(X) \
    X(mean) \
    X(variance) \
    X(median) \
    X(mode) \
    X(minimum) \
    X(maximum) \
    X(open) \
    X(close) \
    X(top_hat) \
    X(bottom_hat)
