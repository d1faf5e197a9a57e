extends: hybrid
params:
  n_estimators: 100
  max_depth: 500
  min_samples_leaf: {default: 1, low: 1, high: 10, log: true}
  criterion: gini
  max_features: {default: sqrt, choices: [sqrt, log2]}
  class_weight: {default: null, choices: [null, balanced]}
budgets:
  paper:
    params: {min_samples_leaf: 1, max_features: sqrt, class_weight: null}
