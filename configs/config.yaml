defaults:
  - _self_
  - data: paper
  - model: fast
  - network: unet
  - loss: builtin
  - trainer: single
  - logger: csv
  - projector: builtin
  - separation: auto
  - analysis: auto
  - detector: auto
  - experiment: quick
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

name: run
seed: 0  # of the weights and the training samples; validation and test data have their own
output_dir: outputs/${name}/${now:%Y-%m-%d_%H-%M-%S}
overwrite: false
study: null  # an experiment on a classical method sets this, and trains no network
step: run  # set by the command
model_file: null  # evaluate this file, or `packaged`, in place of the run's own model

sizes:  # whole sinograms in each split; only `simulate` makes the training split
  train: 64
  val: 32
  test: 300
  clean: 48  # more test sinograms, without defects, for counting false calls
  backgrounds: 256  # slices that the paper task projects for training

evaluation:
  min_score: 0.5
  true_evidence: false  # also score separation and analysis alone, on the true mask and paths
  other_stages: {}  # name: {separation, analysis}, each scored on the same predicted evidence

training:
  _target_: sinospect.training.schedule.Schedule
  steps: 2200
  stages: 10  # each ends with validation and a checkpoint
  batch_size: 8
  strip: [64, 256]  # the views and columns of one training example
  learning_rate: 0.004
  weight_decay: 0.01
  anneal: true
  keep_best: false  # end with the stage that is best on validation data, not the last
  replay: 0
  mask_weight: 5
  workers: null  # by default none on the CPU, and the spare cores with a GPU

hydra:
  output_subdir: null
  callbacks:
    destination:
      _target_: sinospect.experiments.launch.Destination
  run:
    dir: ${output_dir}
  sweep:
    dir: ${output_dir}
    subdir: ${hydra.job.num}
