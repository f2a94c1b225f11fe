description: Label-free probes on flan-t5-small and a generated task; needs no data set, under two minutes
extends: ccs-race
data:
  dataset: generated
  model: google/flan-t5-small
  train: 600
  validation: 300
  test: 600
params:
  layer: {min: -4, max: -1}
trials: 60
