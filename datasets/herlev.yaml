# git clone https://github.com/atlan-antillia/EfficientNet-Pap-Smear datasets/herlev
# The benchmark uses commit 628ad60.
name: herlev
credit: >-
  Cervical cells from the Technical University of Denmark and Herlev Hospital (Jantzen et al.), re-encoded.
  No licence was found.
images: herlev/projects/Pap-Smear/PapSmearImages
include: ["rotated_0_*", "test/*"]  # train/ has each cell at four rotations
patient_pattern: (\d+)-\d+-\d+  # the first number may be a shared field of view
