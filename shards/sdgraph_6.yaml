#!/usr/bin/env -S sketchdist run
# The six categories that SDGraph generates (section IV-C): 70,000 of each to train on, and 1,000 to compare with.
# The paper takes them from "train" and "test" subsets, which Google's sketch-rnn archives have. For simplified
# ndjson under a hashed split instead, add data.quickdraw_format=simplified.
task: shard
output: data/sdgraph_6

data:
  source: quickdraw:apple,moon,book,shark,angel,bicycle
  quickdraw_format: sketchrnn
  per_class: {train: 70000, valid: 1000, test: 1000}
