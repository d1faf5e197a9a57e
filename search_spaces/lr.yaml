extends: hybrid
params:
  pooling: {default: flat, choices: [flat, avg, max]}
  C: {default: 0.1, low: 0.0001, high: 100.0, log: true}
  class_weight: {default: null, choices: [null, balanced]}
  tol: 0.0001
  max_iter: 100
budgets:
  paper:
    params: {C: 0.1, class_weight: null}
