#!/usr/bin/env -S sketchdist run
# The exact QuickDraw-414k split of the Multi-Graph Transformer, which SDGraph's classification follows.
# It needs your own copy of MGT's coordinate files and its three lists. Only the files that they name are read.
task: shard
output: data/mgt

data:
  source: data/QuickDraw414k/coordinate_files
  lists:
    train: data/QuickDraw414k/tiny_train_set.txt
    valid: data/QuickDraw414k/tiny_val_set.txt
    test: data/QuickDraw414k/tiny_test_set.txt
