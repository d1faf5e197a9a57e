# A bare torch module of your own. Nothing says that it is pretrained, so all its layers train, and at a higher rate.
extends: fine_tuned
budgets:
  quick:
    params:
      layers: all
      batch_size: 32
      lr: {default: 0.001, low: 0.0001, high: 0.01, log: true}
