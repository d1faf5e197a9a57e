extends: hybrid
params:
  pooling: {default: flat, choices: [flat, avg, max]}
  C: {default: 1.0, low: 0.00001, high: 1.0, log: true}
  class_weight: {default: null, choices: [null, balanced]}
  tol: 0.01
budgets:
  paper:
    params: {C: 1.0, class_weight: null, tol: 0.0001}
