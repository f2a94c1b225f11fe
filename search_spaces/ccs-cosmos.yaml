description: Label-free probes on flan-t5-base for Cosmos QA
extends: ccs-race
data:
  dataset: cosmos_qa
