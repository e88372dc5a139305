ranvier_layer(base fmt::fmt Threads::Threads)
# Every cast on the CPU runs these loops, which need -O3 to be vectorised.
set_source_files_properties(numeric.cc PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3>)
