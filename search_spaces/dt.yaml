extends: hybrid
params:
  max_depth: {default: 350, choices: [2, 3, 4, 6, 10, 350]}
  min_samples_leaf: {default: 1, low: 1, high: 30, log: true}
  criterion: {default: gini, choices: [gini, entropy]}
  max_features: {default: 1.0, low: 0.05, high: 1.0, log: true}
budgets:
  paper:
    params: {max_depth: 350, min_samples_leaf: 1, criterion: gini, max_features: 1.0}
