#!/usr/bin/env -S sketchdist run
# 100 categories at the sizes that ViSketch-GPT classifies (section 4.3). The paper does not name its 100, so these are
# a seeded choice: the 100 names with the lowest SHA-256 of "0:<name>".
task: shard
output: data/visketch_100

data:
  source: quickdraw:random:100:0
  per_class: {train: 5000, valid: 2500, test: 2500}
  valid_share: 0.25
  test_share: 0.25
