#!/usr/bin/env -S sketchdist run
# All 345 Quick, Draw! categories at the size that SDGraph and MGT classify: 1,000 to train on and 100 to test.
# These are the first of each category's file, not the drawings that MGT chose. For those, see mgt.yaml.
task: shard
output: data/quickdraw_345

data:
  source: quickdraw:all
  per_class: {train: 1000, valid: 100, test: 100}
  valid_share: 0.1
  test_share: 0.1
