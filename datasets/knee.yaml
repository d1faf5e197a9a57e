# git clone https://github.com/CharlotteYu-qq/Knee-xray-classification datasets/knee
# The benchmark uses commit 567af35.
name: knee
credit: >-
  Knee radiographs, published on Kaggle as "OSAIL". Their authors and origin are unconfirmed, and no licence was found.
images: knee/archive/OSAIL_KL_Dataset/Labeled
