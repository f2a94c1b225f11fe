description: Small readers on a generated task; needs no data set or download, about two minutes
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
  characters: 8
  hidden_size: {values: [16, 32]}
  batch_size: {values: [16, 32]}
  dropout: {min: 0.0, max: 0.2}
trials: 12
