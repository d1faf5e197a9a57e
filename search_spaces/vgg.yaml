# Without batch norm, VGG needs lower rates under Adam.
extends: fine_tuned
budgets:
  quick:
    params:
      lr: {default: 0.0001, low: 0.00002, high: 0.0004, log: true}
  standard:
    params:
      lr: {default: 0.00005, low: 0.00001, high: 0.0002, log: true}
