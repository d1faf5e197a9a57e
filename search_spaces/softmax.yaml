extends: fine_tuned
budgets:
  paper:  # Sivari's fine-tuned DenseNet-201
    params:
      epochs: 25
      batch_size: 8
      optimizer: adam
      lr: 0.00002
      schedule: constant
      weight_decay: 0.0
