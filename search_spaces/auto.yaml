# docs/auto.md explains each parameter, and how the defaults were chosen.
params:
  precision: auto
  weights: pretrained
  layers: last
  max_pool: true
  freeze_depthwise: true
  zero_head: true
  test_views: 8
  every_view: false
  max_steps: 0
  batch_size: 16
  optimizer: adamw
  momentum: 0.9
  schedule: one_cycle
  clip: 1.0
  shift: 0.05
  zoom: 0.15
  gamma: 0.4
  # These two can destroy a label, so the defaults hold them back.
  mirror: {default: false, choices: [false, true]}
  rotation: {default: 30, choices: [0, 30, 180]}
  image_size: 224
  depth: 6
  views: 12
  epochs: 12
  members: 1
  lr: 0.0003
  lowest_rate: 0.23
  weight_decay: 0.05
  label_smoothing: 0.1
  balance: 0.0
  trial_depth: 0
  trial_epochs: 4
  trial_views: 4
budgets:
  quick:
    trials: 4
  standard:
    trials: 20
    params:
      epochs: 20
      views: 20
      test_views: 12
      members: 6
      trial_depth: 6
      trial_epochs: 6
      trial_views: 6
      lr: {default: 0.0003, low: 0.0001, high: 0.0006, log: true}
      lowest_rate: {default: 0.23, low: 0.05, high: 1.0, log: true}
      weight_decay: {default: 0.05, low: 0.005, high: 0.3, log: true}
      balance: {default: 0.0, low: 0.0, high: 1.0}
  paper:  # No paper has a recipe for it: these are the defaults, untuned.
    trials: 0
    params: {mirror: false, rotation: 30}
