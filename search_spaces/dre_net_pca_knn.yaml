extends: fine_tuned
params:
  components: {default: 10, low: 2, high: 100, log: true}  # Sultan, Figure 9
  n_neighbors: {default: 5, low: 1, high: 25, log: true}
budgets:
  paper:
    params: {components: 10, n_neighbors: 5}
