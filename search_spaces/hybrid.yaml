# What all heads have in common. `paper` takes each head's own values for the rest.
params:
  image_size: 224
  precision: auto
  weights: pretrained
  normalise: false
  views: 12
  standardise: false
  pooling: {default: avg, choices: [avg, max]}
budgets:
  quick: {trials: 20}
  standard: {trials: 50}
  paper:
    trials: 0
    params: {pooling: flat, standardise: false, views: 37}
