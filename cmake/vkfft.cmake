# VkFFT is one header. Where release 1.2.26 is not installed, Debian's is downloaded: with 1.3.4, which Debian 13 has, our
# convolutions give wrong sums.
find_path(VKFFT_HEADERS vkFFT.h)
if(VKFFT_HEADERS)
  file(STRINGS "${VKFFT_HEADERS}/vkFFT.h" is_our_release REGEX "return 10226;")
endif()
if(NOT is_our_release)
  include(FetchContent)
  set(file pool/main/v/vkfft/libvkfft-dev_1.2.26+ds1-1_all.deb) # checked by its hash, so no certificates are needed
  FetchContent_Populate(
    vkfft
    URL http://deb.debian.org/debian/${file} http://archive.debian.org/debian/${file}
    URL_HASH SHA256=6a31888d371ff7afef52d13ac87cbccf040426a4c26a785c68f37d723f5605d5
    DOWNLOAD_NAME vkfft.deb
    DOWNLOAD_NO_EXTRACT TRUE)
  file(ARCHIVE_EXTRACT INPUT "${vkfft_SOURCE_DIR}/vkfft.deb" DESTINATION "${vkfft_SOURCE_DIR}")
  file(ARCHIVE_EXTRACT INPUT "${vkfft_SOURCE_DIR}/data.tar.xz" DESTINATION "${vkfft_SOURCE_DIR}")
  set(VKFFT_HEADERS "${vkfft_SOURCE_DIR}/usr/include" CACHE PATH "The folder of vkFFT.h" FORCE)
endif()
# A copy, since a compiler with headers of its own, as conda's, does not look in the system's folder.
configure_file("${VKFFT_HEADERS}/vkFFT.h" vkfft/vkFFT.h COPYONLY)
