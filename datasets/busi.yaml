# git clone https://github.com/TongxinWang0405/BMI702_project datasets/busi
# The benchmark uses commit 922c946.
name: busi
credit: >-
  Breast ultrasound images by Al-Dhabyani et al., doi:10.1016/j.dib.2019.104863, in a copy resized to 256×256.
  No licence was found.
images: busi/Dataset_BUSI_with_GT
exclude: ["benign (433).png", "malignant (145).png"]  # one file in two classes
