# The CUDA device needs NVIDIA's headers to build, and none of its libraries. They come from an installed toolkit, or
# else from NVIDIA's wheels. Sets RANVIER_CUDA_INCLUDE_DIRS, or turns RANVIER_CUDA off where there are none to be had.
set(RANVIER_CUDA_ROOTS $ENV{CUDA_HOME} /usr/local/cuda /usr CACHE STRING "Where to look for NVIDIA's headers")
set(fetched ${PROJECT_BINARY_DIR}/nvidia-headers)

# The arguments are the folders to search. Headers of different releases do not mix, so it is all of them or none.
function(ranvier_find_cuda_headers)
  set(folders)
  foreach(header cudaTypedefs.h cuda_runtime_api.h crt/host_defines.h nvrtc.h cublasLt.h cudnn.h)
    unset(folder)
    find_path(folder ${header} PATHS ${ARGN} PATH_SUFFIXES include include/${CMAKE_LIBRARY_ARCHITECTURE}
              NO_CACHE NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
    if(NOT folder)
      return()
    endif()
    list(APPEND folders ${folder})
  endforeach()
  # Conditional nodes came with CUDA 12.3, and Debian 12 has 11.8.
  list(GET folders 0 driver)
  list(GET folders -1 cudnn)
  file(STRINGS ${driver}/cudaTypedefs.h recent REGEX PFN_cuGraphAddNode_v12030)
  if(recent AND (EXISTS ${cudnn}/cudnn_graph.h OR EXISTS ${cudnn}/cudnn_graph_v9.h))
    list(REMOVE_DUPLICATES folders)
    set(RANVIER_CUDA_INCLUDE_DIRS ${folders} PARENT_SCOPE)
  endif()
endfunction()

function(ranvier_fetch_cuda_headers)
  message(NOTICE "No CUDA toolkit with cuDNN 9 was found, so its headers are taken from NVIDIA's wheels, which are about "
                 "900 MB. -DRANVIER_CUDA=OFF builds for the CPU alone.")
  find_package(Python REQUIRED COMPONENTS Interpreter)
  execute_process(COMMAND ${Python_EXECUTABLE} -m pip download --quiet --disable-pip-version-check --no-deps
                          --only-binary :all: --dest ${fetched}/wheels -r ${PROJECT_SOURCE_DIR}/cmake/cuda-wheels.txt
                  RESULT_VARIABLE failed)
  if(NOT failed)
    file(GLOB wheels ${fetched}/wheels/*.whl)
    # The tests need the libraries too.
    set(wanted "nvidia/*/include/*")
    if(RANVIER_TESTS)
      set(wanted "nvidia/*")
    endif()
    foreach(wheel ${wheels})
      file(ARCHIVE_EXTRACT INPUT ${wheel} DESTINATION ${fetched} PATTERNS ${wanted})
    endforeach()
    # One folder, as a toolkit is.
    file(COPY ${fetched}/nvidia/cudnn/ DESTINATION ${fetched}/nvidia/cu13)
    file(REMOVE_RECURSE ${fetched}/nvidia/cudnn)
  endif()
  file(REMOVE_RECURSE ${fetched}/wheels)
endfunction()

unset(RANVIER_CUDA_INCLUDE_DIRS CACHE)
ranvier_find_cuda_headers(${RANVIER_CUDA_ROOTS})
if(NOT RANVIER_CUDA_INCLUDE_DIRS)
  if(NOT EXISTS ${fetched}/nvidia)
    ranvier_fetch_cuda_headers()
  endif()
  ranvier_find_cuda_headers(${fetched}/nvidia/cu13)
endif()
if(NOT RANVIER_CUDA_INCLUDE_DIRS)
  message(WARNING "NVIDIA's headers could not be had, so this build has no CUDA device")
  set(RANVIER_CUDA OFF)
endif()
