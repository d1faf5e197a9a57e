# git clone https://github.com/Traslational-Visual-Health-Laboratory/OCT-AND-EYE-FUNDUS-DATASET datasets/eye
# The benchmark uses commit 0cb190a.
name: fundus
credit: Fundus photographs by Hughes Cano, Olivares Pinto and Thébault. No licence was found.
images: eye/EYE FUNDUS
table: eye/EYE FUNDUS.csv
path: Name
label: DR
missing: ["-"]  # ungraded
patient_pattern: ([^/_]+)_[^/]*$  # the file's name up to its first _
