description: Label-free probes on flan-t5-base for SWAG
extends: ccs-race
data:
  dataset: swag
