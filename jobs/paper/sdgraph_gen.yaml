#!/usr/bin/env -S sketchdist run
# SDGraph's generator as sections III and IV-C describe it: a padded grid, vector attention, stroke and point sampling,
# noise prediction over 1,000 steps, and one model for each category. The paper's are apple, moon, book, shark, angel
# and bicycle:
#   ray job submit jobs/paper/sdgraph_gen.yaml data.source=quickdraw:moon output=runs/paper_moon
# It gives no widths, filter thresholds, batch size, learning rate or length, so those are ours.
task: generate
output: runs/paper_gen

data:
  source: quickdraw:apple
  per_class: {train: 70000, valid: 1000, test: 1000}
  preprocess:
    spacing: 0.1
    multiple: 1
    sort_strokes: false
    orient_strokes: false
    outlier_distance: 4
    min_stroke_points: 2
    min_stroke_length: 0.05

model:
  size: auto
  layout: padded
  rows: 16
  columns: 32
  attention: vector
  stroke_sampling: true
  point_strides: [2, 2]
  dense_layers: [1, 1]
  process: ddpm
  shape_weight: 0
  label_dropout: 0
  guidance: 1
  sampler_steps: 1000

train:
  steps: 20000
