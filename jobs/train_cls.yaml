#!/usr/bin/env -S sketchdist run
# Trains a sketch classifier: SDGraph with the best recipe that we have measured.
#   ray job submit jobs/train_cls.yaml data.source=my-sketches/ output=runs/mine
# Add model.name=resnet18 for the raster yardstick, or model.init=runs/other to fine-tune.
task: classify
output: runs/cls

data:
  source: builtin:doodles  # synthetic, and needs no download

model:
  size: auto  # tiny on a CPU, base on a GPU

train:
  minutes: 3
  weight_decay: 0.15
  decay: 0.5
