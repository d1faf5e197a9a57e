# docs/auto.md explains each parameter, and how the defaults were chosen.
params:
  # Trials try these in order. The first two can destroy a label, so the defaults hold them back.
  rotation: {default: 30, choices: [0, 30, 180]}
  mirror: {default: false, choices: [false, true]}
  lr: {default: 0.0003, low: 0.00003, high: 0.003, log: true}
  trial_member: {default: 1, choices: [1, 2]}
  portfolio: tiny,tiny_crop
  members: 1
  crop: 0.55
  focus: 1.0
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
  image_size: 224
  depth: 6
  views: 8
  epochs: 8
  lowest_rate: 0.23
  weight_decay: 0.05
  label_smoothing: 0.1
  balance: 0.0
  trial_epochs: 2
  trial_views: 2
budgets:
  quick:
    trials: 7
  standard:
    trials: 12
    params:
      portfolio: tiny,tiny_crop,base,base_crop
      trial_member: {default: 1, choices: [1, 2, 3, 4]}
      epochs: 20
      views: 20
      test_views: 12
      trial_epochs: 4
      trial_views: 4
  paper:  # No paper has a recipe for it: these are the defaults, untuned.
    trials: 0
    params: {rotation: 30, mirror: false, lr: 0.0003, trial_member: 1}
