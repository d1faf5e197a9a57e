# The backbones' recipe is that of resnet50 and densenet201, so the three share trained backbones.
extends: fine_tuned
params:
  head_epochs: 9
  head_lr: 0.0001
budgets:
  quick:
    params: {head_start: mean, head_views: 2}
  standard:
    params: {head_start: mean, head_views: 12}
  paper:
    params: {head_lr: 0.001, head_views: 0}
