cmake_minimum_required(VERSION 3.20.6...3.28.0 FATAL_ERROR)

project(MRLesionTools)

# The address of the repository that this extension is published from.
set(MRLesionTools_REPOSITORY "MRLesionTools/MRLesionTools" CACHE STRING "GitHub owner/name")
set(raw "https://raw.githubusercontent.com/${MRLesionTools_REPOSITORY}/main/Resources")

set(EXTENSION_HOMEPAGE "https://github.com/${MRLesionTools_REPOSITORY}")
set(EXTENSION_CONTRIBUTORS "MRLesionTools contributors")
set(EXTENSION_DESCRIPTION "Prostate cancer localization on multiparametric MRI, and MS lesion segmentation that adapts to each FLAIR. Research software, not a medical device.")
set(EXTENSION_ICONURL "${raw}/MRLesionTools.png")
set(EXTENSION_SCREENSHOTURLS "${raw}/Screenshots/prostate.png ${raw}/Screenshots/ms-lesions.png")
set(EXTENSION_DEPENDS "PyTorch")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(mr_lesion_common)
add_subdirectory(ProstateCancerLocalization)
add_subdirectory(LesionTestTimeUDA)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
