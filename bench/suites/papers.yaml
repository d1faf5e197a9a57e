# Every row of both papers' tables. Add --budget paper for their own recipes.
- method: [resnet18, resnet50, densenet201, dre_net, vgg16, vgg19, nasnet]  # Sultan, Tables 11 to 13
  aug: [ria, random, none]
- method: [dre_net_e2e, dre_net_pca_knn]  # Tables 7 and 8
  aug: ria
- method: [resnet50, densenet201, dre_net]  # Table 16
  aug: ria
  protocol: open-world
- method: densenet201_softmax  # Sivari, Table 6
  protocol: holdout
- method: &hybrids  # Tables 6 and 8
          [densenet201_lr, densenet201_lsvm, densenet201_mlp, densenet201_rf, densenet201_knn,
           densenet201_lda, densenet201_dt, densenet201_gnb, densenet201_bnb, densenet201_ab]
  aug: [none, shift]
  protocol: holdout
- method: *hybrids  # Table 7
  protocol: 5x2cv
