# The rows of this project's leaderboard, the most needed first.
- method: [majority, auto, densenet201_lr, densenet201_lsvm, densenet201_mlp, densenet201_ab, densenet201_rf,
           densenet201_knn, densenet201_lda, densenet201_dt, densenet201_gnb, densenet201_bnb, densenet201_xgb]
  budget: quick
- {method: [dre_net, densenet201, resnet50, dre_net_pca_knn, resnet18, dre_net_e2e], aug: ria, budget: quick}
- {method: [densenet201_lr, dre_net, auto], budget: quick, trials: 0}
- method: &hybrids
          [densenet201_lr, densenet201_lsvm, densenet201_mlp, densenet201_rf, densenet201_knn,
           densenet201_lda, densenet201_dt, densenet201_gnb, densenet201_bnb, densenet201_ab]
  protocol: holdout
  budget: paper
- {method: densenet201_softmax, protocol: holdout, budget: paper}
- method: densenet201_lr
  protocol: holdout
  budget: paper
  split_seed: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27,
               28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48,
               49, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59, 60, 61, 62, 63, 64, 65, 66, 67, 68, 69,
               70, 71, 72, 73, 74, 75, 76, 77, 78, 79, 80, 81, 82, 83, 84, 85, 86, 87, 88, 89, 90,
               91, 92, 93, 94, 95, 96, 97, 98, 99]
- {method: [dre_net, densenet201, resnet50, resnet18], aug: [none, random], budget: quick}
- {method: [dre_net, densenet201, resnet50], aug: ria, protocol: open-world, budget: quick}
- {method: auto, budget: standard}
- {method: [vgg16, vgg19, nasnet], aug: [ria, none, random], budget: quick}
- {method: *hybrids, aug: shift, protocol: holdout, budget: paper}
- {method: *hybrids, protocol: 5x2cv, budget: paper}
- method: [densenet201_lsvm, densenet201_mlp, densenet201_ab, densenet201_rf, densenet201_knn, densenet201_lda,
           densenet201_dt, densenet201_gnb, densenet201_bnb, densenet201_xgb]
  budget: quick
  trials: 0
- {method: [resnet18, resnet50, densenet201, dre_net], aug: [none, random], budget: paper}
