# The parsers under libFuzzer and the sanitizers; the rest comes from the plain library. fuzz/run.sh builds it with clang.
set(parsers ${sources})
list(FILTER parsers INCLUDE REGEX "/src/(base|io|workflow)/")
list(FILTER parsers EXCLUDE REGEX hdf5/library.c)
add_executable(fuzz fuzz.c ../src/ops/args.c ../src/ops/param.c ../src/ops/geometry/matrix.c ${parsers})
target_link_libraries(fuzz PRIVATE voxmill_static)
target_compile_options(fuzz PRIVATE -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer,address,undefined -Wl,--wrap=vxm_os_run)
