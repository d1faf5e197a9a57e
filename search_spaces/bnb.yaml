extends: hybrid
params:
  standardise: true  # pooled features are positive, so a threshold of 0 would make them constant
  alpha: {default: 1.0, low: 0.01, high: 30.0, log: true}
  binarize: {default: 0.0, low: 0.0, high: 2.0}
budgets:
  paper:
    params: {alpha: 1.0, binarize: 0.0}
