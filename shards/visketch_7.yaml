#!/usr/bin/env -S sketchdist run
# The seven categories that ViSketch-GPT generates, at the sizes that it gives for classification.
task: shard
output: data/visketch_7

data:
  source: quickdraw:bus,cat,elephant,flamingo,owl,pig,sheep
  per_class: {train: 5000, valid: 2500, test: 2500}
  valid_share: 0.25
  test_share: 0.25
