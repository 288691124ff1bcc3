task: sweep
output: sweep
base: run/job.yaml
extendable: false
cluster: {cpus_per_worker: 1}
rows:
  Strokes alone: {model.dense_graph: false}
