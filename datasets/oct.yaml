# git clone https://github.com/Traslational-Visual-Health-Laboratory/OCT-AND-EYE-FUNDUS-DATASET datasets/eye
# The benchmark uses commit 0cb190a.
name: oct
credit: Macular OCT images by Hughes Cano, Olivares Pinto and Thébault. No licence was found.
images: eye/OCT
table: eye/OCT.csv
path: Name
label: DME
patient_pattern: ([^/_]+)_[^/]*$  # the file's name up to its first _
