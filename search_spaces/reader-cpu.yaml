description: One small Mnemonic Reader on all of SQuAD 2.0; about 35 minutes on two cores
extends: reader-squad
params:
  epochs: 2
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
