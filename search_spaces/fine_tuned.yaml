# Any fine-tuned network. docs/tuning.md explains the format and every parameter.
params:
  image_size: 224
  precision: auto
  weights: pretrained
  layers: all
  views: 12
  test_views: 12
  every_view: false
  max_steps: 0
  optimizer: adamw
  momentum: 0.9
  schedule: one_cycle
  weight_decay: {default: 0.01, low: 0.001, high: 0.3, log: true}
  label_smoothing: {default: 0.1, low: 0.0, high: 0.2}
budgets:
  quick:
    trials: 4
    params:
      layers: last
      epochs: 12
      batch_size: 32
      lr: {default: 0.001, low: 0.0003, high: 0.004, log: true}
  standard:
    trials: 20
    params:
      views: 37
      epochs: {default: 30, choices: [20, 30, 40]}
      batch_size: 16
      lr: {default: 0.0003, low: 0.00003, high: 0.002, log: true}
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
