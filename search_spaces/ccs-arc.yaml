description: Label-free probes on flan-t5-base for ARC-Easy
extends: ccs-race
data:
  dataset: arc_easy # or arc_challenge
