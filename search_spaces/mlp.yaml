extends: hybrid
params:
  standardise: true
  width: {default: 100, choices: [50, 100]}
  alpha: {default: 0.0001, low: 0.00001, high: 3.0, log: true}
  learning_rate_init: {default: 0.001, low: 0.0003, high: 0.01, log: true}
  max_iter: 50
  all_epochs: false
budgets:
  paper:
    params: {width: 100, alpha: 0.0001, learning_rate_init: 0.001, max_iter: 200, all_epochs: true}
