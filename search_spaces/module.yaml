# A bare torch module of your own. Nothing says that it is pretrained, so all its layers train at every budget.
extends: fine_tuned
budgets:
  quick:
    params:
      layers: all
