ranvier_layer(reference ranvier_ir)
# The CPU device runs these loops too, and they need -O3 to be vectorised.
set_source_files_properties(integer_rows.cc kernels/grid_sample.cc PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3>)
