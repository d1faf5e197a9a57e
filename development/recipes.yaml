# Candidates for the `quick` budget. compare.py runs them on the development datasets.
# Each is a change to its family's first recipe, which is spelt out so that it does not move with search_spaces/.
networks:
  base: {layers: half, epochs: 12, batch_size: 16, lr: 0.0003, zero_head: false, lowest_rate: 1, clip: 0, balance: 0,
         label_smoothing: 0.1, weight_decay: 0.01, test_views: 4}
  recipes:
    - {method: resnet50}
    - {method: resnet50, layers: last, batch_size: 32, lr: 0.001}
    - {method: resnet50, layers: all}
    - {method: resnet50, lr: 0.0001}
    - {method: resnet50, lr: 0.001}
    - {method: resnet50, lr: 0.0006, lowest_rate: 0.25}
    - {method: resnet50, zero_head: true}
    - {method: resnet50, label_smoothing: 0}
    - {method: resnet50, epochs: 18}
    - {method: densenet201}
    - {method: dre_net, head_start: random, head_lr: 0.001, head_views: 4}
    - {method: dre_net, head_start: mean, head_lr: 0.0001, head_views: 2}
    - {method: dre_net, head_start: mean, head_lr: 0.000001, head_views: 1}
    - {method: densenet201, lr: 0.001}
    - {method: resnet50, trials: 3, trial_epochs: 3}
auto:
  base: {portfolio: tiny, epochs: 12, views: 12, rotation: 30, mirror: false, lr: 0.0003, depth: 6, max_pool: true,
         label_smoothing: 0.1, balance: 0, crop: 0.55, focus: 1, members: 1, test_views: 4}
  recipes:
    - {method: auto}
    - {method: auto, portfolio: base}
    - {method: auto, portfolio: dino}
    - {method: auto, portfolio: "tiny,tiny_crop"}
    - {method: auto, portfolio: "tiny,tiny_crop", focus: 3}
    - {method: auto, portfolio: "tiny,tiny_crop", focus: 3, crop: 0.75}
    - {method: auto, portfolio: "tiny,base"}
    - {method: auto, portfolio: "tiny,dino"}
    - {method: auto, portfolio: "tiny,tiny_crop,base", focus: 3}
    - {method: auto, portfolio: "tiny,tiny_crop,base,dino", focus: 3}
    - {method: auto, epochs: 7}
    - {method: auto, epochs: 7, portfolio: "tiny,tiny_crop", focus: 3}
    - {method: auto, epochs: 7, portfolio: "tiny,tiny_crop,base", focus: 3}
    - {method: auto, epochs: 7, trials: 6, trial_epochs: 2}
    - {method: auto, epochs: 24, views: 24}
    - {method: auto, mirror: true}
    - {method: auto, mirror: true, rotation: 180}
    - {method: auto, lr: 0.00015}
    - {method: auto, label_smoothing: 0}
    - {method: auto, balance: 0.5}
    - {method: auto, max_pool: false}
    - {method: auto, depth: 3}
rescue:  # These choose nothing. They show what tuning makes of a rate that is thirty times too low.
  base: {}
  recipes:
    - {method: resnet50}
    - {method: resnet50, lr: 0.00001}
    - {method: resnet50, lr: 0.00001, trials: 3}
    - {method: auto, portfolio: tiny}
    - {method: auto, portfolio: tiny, lr: 0.00001}
    - {method: auto, portfolio: tiny, lr: 0.00001, trials: 6}
