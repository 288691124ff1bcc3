#!/usr/bin/env -S sketchdist run
# All of Quick, Draw!: 50 million drawings. Allow about 100 GB for the downloads, the work files and the shards.
#   ray job submit shards/quickdraw_all.yaml output=s3://bucket/quickdraw_all
task: shard
output: data/quickdraw_all

data:
  source: quickdraw:all
  valid_share: 0.01
  test_share: 0.01
