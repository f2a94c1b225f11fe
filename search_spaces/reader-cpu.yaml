description: One small Mnemonic Reader on all of SQuAD 2.0; about 20 minutes on two cores
extends: reader-squad
params:
  epochs: 1
  tries: 1
  optimizer: adam
  learning_rate: 2.5e-3
  start_weight: 1
  end_weight: 1
  no_answer_weight: 1
  hidden_size: 48
  batch_size: 32
  dropout: 0
  weight_decay: 0.01
  evaluations: 4
trials: 1
finals: false
