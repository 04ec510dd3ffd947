name: smoke
seed: 0
output_dir: stopped
overwrite: false
study: null
step: run
model_file: null
sizes:
  train: 4
  val: 2
  test: 4
  clean: 1
  backgrounds: 2
evaluation:
  min_score: 0.5
  true_evidence: false
  other_stages: {}
training:
  _target_: sinospect.training.schedule.Schedule
  steps: 40
  stages: 2
  batch_size: 2
  strip:
  - 64
  - 256
  learning_rate: 0.02
  weight_decay: 0.01
  anneal: true
  replay: 0
  mask_weight: 5
  workers: null
data:
  _target_: sinospect.datasets.saved.SavedDataset
  root: set
model:
  _target_: sinospect.detection.model.Model
  architecture:
    _target_: sinospect.detection.network.Architecture
    widths:
    - 4
    - 4
    encoder:
    - 1
    - 1
    decoder:
    - 1
    stem:
    - 1
    - 4
    skips: add
    outputs: mask+paths
  features:
    _target_: sinospect.detection.features.Features
    channels:
    - sinogram
    - ramp
    scale: null
    views: 16
    columns: 128
  referee:
    _target_: sinospect.detection.network.Architecture
    widths:
    - 4
    - 4
    encoder:
    - 1
    - 1
    decoder:
    - 1
    stem:
    - 2
    - 2
    skips: add
    outputs: shares
trainer:
  accelerator: auto
  precision: 32
  devices: 1
  gradient_clip_val: 1.0
logger: {}
projector:
  _target_: sinospect.tomography.projection.project
  _partial_: true
separation:
  _target_: sinospect.detection.vote.PathVote
  floor: 0.12
analysis:
  _target_: sinospect.detection.patches.PatchAnalysis
detector: {}
