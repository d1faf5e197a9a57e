extends: hybrid
params:
  pooling: {default: flat, choices: [flat, avg, max]}
  components: {default: 64, low: 8, high: 256, log: true}
budgets:
  paper:
    params: {components: 0}
