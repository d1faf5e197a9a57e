# What `bench demo` runs: small enough for a few minutes on two cores.
- {method: [majority, resnet18_lr, resnet18_knn], protocol: cv4, budget: quick, trials: 10}
- {method: resnet18, aug: ria, protocol: cv4, budget: quick, trials: 2,
   set: {layers: last, image_size: 160, epochs: 4, views: 2, test_views: 4, trial_epochs: 1, trial_views: 1}}
