#!/usr/bin/env -S sketchdist run
# SDGraph's classifier under the protocol of section IV-A: 345 categories, 1,000 sketches of each to train on and 100
# to test, with plain negative log-likelihood. Another 100 of each choose the best model, so the test set is used once.
# For the very sketches that the paper used, build shards/mgt.yaml and add data.source=data/mgt data.per_class=null.
# The paper gives no filter thresholds, augmentation, learning rate or length, so those are ours.
task: classify
output: runs/paper_cls

data:
  source: quickdraw:all
  per_class: {train: 1000, valid: 100, test: 100}
  valid_share: 0.1
  test_share: 0.1
  preprocess:
    outlier_distance: 4
    min_stroke_points: 2
    min_stroke_length: 0.05

model:
  size: base
  label_smoothing: 0
  erase: 0
  stroke_dropout: 0
  augment: 1
  drop_path: 0.1

train:
  steps: 26000  # 30 epochs
  batch_size: 400
  lr: 2e-3
  weight_decay: 0.1
  decay: 0.5
