extends: hybrid
params:
  n_estimators: 150
  learning_rate: {default: 1.0, low: 0.1, high: 1.5, log: true}
  max_depth: {default: 1, low: 1, high: 4}
  max_features: 0.01
budgets:
  paper:
    params: {n_estimators: 600, learning_rate: 1.0, max_depth: 1, max_features: 1.0}
