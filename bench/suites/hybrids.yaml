# All eleven heads on DenseNet-201's frozen features, under cv10.
- method: [densenet201_lr, densenet201_lsvm, densenet201_mlp, densenet201_rf, densenet201_knn,
           densenet201_lda, densenet201_dt, densenet201_gnb, densenet201_bnb, densenet201_ab, densenet201_xgb]
