# The backbones' recipe is that of resnet50 and densenet201, so the three share trained backbones.
extends: fine_tuned
params:
  head_epochs: 9
  head_lr: {default: 0.001, low: 0.0003, high: 0.01, log: true}
  head_views: 12
budgets:
  quick:
    params: {head_views: 4}
  paper:
    params: {head_lr: 0.001, head_views: 0}
