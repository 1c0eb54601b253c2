/* clang-format off */
#define FILTER_OPERATIONS(X) \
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
    X(frangi)
