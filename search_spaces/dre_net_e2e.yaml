extends: fine_tuned
budgets:
  paper:
    params: {epochs: 7}
