add_executable(kernel_bench kernel_bench.cc)
target_compile_options(kernel_bench PRIVATE ${RANVIER_WARNINGS})
target_link_libraries(kernel_bench PRIVATE ranvier_cpu benchmark::benchmark_main)
