#!/usr/bin/env -S sketchdist run
# A folder of SVGs, as <class>/*.svg or {train,valid,test}/<class>/*.svg.
#   shards/svg_folder.yaml data.source=my-sketches/ output=data/mine
task: shard
output: data/svg_folder

data:
  source: sketches
  valid_share: 0.1
  test_share: 0.1
