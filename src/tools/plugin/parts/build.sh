#!/bin/sh
# Builds the library that is named after this folder. CXX and CUDACXX choose the compilers; an empty CUDACXX leaves the
# CUDA kernels out, as does the lack of nvcc.
set -eu
cd -- "$(dirname -- "$0")"
library="lib${PWD##*/}.so"
trap 'rm -f "$library.partial"' EXIT

nvcc=${CUDACXX-$(command -v nvcc || true)}
if [ -n "$nvcc" ] && $nvcc -std=c++17 -O2 -arch=sm_75 -DWITH_CUDA -I. -shared -Xcompiler -fPIC,-fwrapv,-fvisibility=hidden \
    -diag-suppress 177,186,20011,20014 plugin.cc plugin.cu -o "$library.partial"; then
  echo "compiled for the CPU and for CUDA"
else
  ${CXX:-c++} -std=c++17 -O2 -I. -shared -fPIC -fwrapv -fvisibility=hidden plugin.cc -o "$library.partial"
  echo "compiled for the CPU alone, for want of a working nvcc; on a GPU these operators will run on the host"
fi
# A process that has the old library open keeps it.
mv -f "$library.partial" "$library"
