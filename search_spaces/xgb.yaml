# In neither paper: `paper` trains these defaults, on pooled features.
extends: hybrid
params:
  n_estimators: 100
  learning_rate: {default: 0.2, low: 0.05, high: 0.5, log: true}
  max_depth: {default: 3, low: 2, high: 5}
  colsample_bytree: {default: 0.05, low: 0.02, high: 0.15, log: true}
  subsample: {default: 0.8, low: 0.5, high: 1.0}
  max_bin: 32
budgets:
  paper:
    params: {pooling: avg, learning_rate: 0.2, max_depth: 3, colsample_bytree: 0.05, subsample: 0.8}
