# git clone https://github.com/mhu3/Monkeypox-Image-Detection datasets/mpox
# The benchmark uses commit 66deb99.
name: mpox
credit: Skin photographs by Ali et al., arXiv:2207.03342. Their source gives both CC BY-NC and MIT as the licence.
images: mpox/dataset
patient_pattern: ([A-Z]+\d+)_\d+  # M01 in M01_02.jpg appears to be the patient
