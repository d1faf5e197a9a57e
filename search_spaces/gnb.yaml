extends: hybrid
params:
  var_smoothing: {default: 1.0e-9, low: 1.0e-9, high: 1.0, log: true}
budgets:
  paper:
    params: {var_smoothing: 1.0e-9}
