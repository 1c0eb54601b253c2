# All that a build needs, without root: see docs/install.md.
name: voxmill
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cmake
  - make
  - pkg-config
  - libtiff
  - libpng
  - libjpeg-turbo
  - libdeflate
  - isa-l
  - jansson
  - expat
  - blosc
  - zlib
  - zstd
  - lz4-c
  - liblzf
  - hdf5=1.14
  - fftw
  - dcm2niix
  - libcurl
  - opencl-headers
  - ocl-icd
  - ocl-icd-system
  - python
  - pip
  - numpy
  - tqdm
