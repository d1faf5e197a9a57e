# Any fine-tuned network. docs/tuning.md explains the format and every parameter.
params:
  lr: {default: 0.0003, low: 0.00003, high: 0.003, log: true}
  image_size: 224
  precision: auto
  weights: pretrained
  layers: all
  views: 12
  test_views: 12
  every_view: false
  max_steps: 0
  batch_size: 16
  optimizer: adamw
  momentum: 0.9
  schedule: one_cycle
  weight_decay: {default: 0.01, low: 0.001, high: 0.3, log: true}
  label_smoothing: {default: 0.1, low: 0.0, high: 0.2}
budgets:
  quick:
    trials: 3
    params:
      layers: half
      epochs: 12
      trial_epochs: 3
      trial_views: 3
      zero_head: false
      lowest_rate: 1.0
      clip: 0.0
      balance: 0.0
  standard:
    trials: 10
    params:
      views: 37
      epochs: 30
      trial_epochs: 4
      trial_views: 4
      zero_head: false
      lowest_rate: 1.0
      clip: 0.0
      balance: 0.0
  paper:  # Sultan, Table 6
    trials: 0
    params:
      views: 37
      test_views: 1
      every_view: true
      epochs: 13
      batch_size: 10
      optimizer: sgd
      lr: 0.001
      schedule: step
      weight_decay: 0.0001
      label_smoothing: 0.0
