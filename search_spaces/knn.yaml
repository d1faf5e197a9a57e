extends: hybrid
params:
  pooling: {default: flat, choices: [flat, avg, max]}
  n_neighbors: {default: 38, low: 1, high: 50, log: true}
  metric: {default: manhattan, choices: [manhattan, euclidean, cosine]}
  vote: {default: uniform, choices: [uniform, distance]}
budgets:
  paper:
    params: {n_neighbors: 38, metric: manhattan, vote: uniform}
