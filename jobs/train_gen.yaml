#!/usr/bin/env -S sketchdist run
# Trains a sketch generator: SDGraph with the best recipe that we have measured.
#   ray job submit jobs/train_gen.yaml data.source=quickdraw:cat,pig output=runs/pets
task: generate
output: runs/gen

data:
  source: builtin:doodles  # synthetic, and needs no download
  preprocess:
    spacing: null  # keep the corners as drawn: the model resamples each stroke itself

model:
  size: auto  # tiny on a CPU, base on a GPU

train:
  minutes: 3
