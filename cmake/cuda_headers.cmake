# The CUDA device needs NVIDIA's headers to build, and none of its libraries. Sets RANVIER_CUDA_INCLUDE_DIRS.
find_path(RANVIER_CUDA_INCLUDE_DIRS cudnn.h PATHS /usr/local/cuda/include)
