description: Small readers on a generated task; needs no data set or download, about four minutes
extends: reader-squad
data:
  dataset: generated
  embeddings: none
  train: 2000
  validation: 300
  test: 500
params:
  epochs: 2
  evaluations: 4
  characters: 16
  hidden_size: {values: [16, 32]}
  batch_size: 16
  dropout: {min: 0.0, max: 0.1}
  learning_rate:
    - {min: 4e-3, max: 1.2e-2, log: true, when: {optimizer: adam}}
    - {min: 1.0, max: 2.0, log: true, when: {optimizer: adadelta}}
  no_answer_weight: {min: 0.5, max: 1.0}
trials: 10
