name: porosity
seed: 0
output_dir: study
overwrite: false
study:
  _target_: sinospect.experiments.porosity.PorosityStudy
  methods:
  - otsu
  structures:
  - bubbles
  porosities:
  - 0.2
  repeats: 1
  size: 32
  scale_px:
  - 4
  - 8
  blur_px:
  - 0.5
  - 1.8
  noise:
  - 0.03
  - 0.3
  in_air: 0.25
step: run
model_file: null
sizes:
  train: 64
  val: 32
  test: 300
  clean: 48
  backgrounds: 256
evaluation:
  min_score: 0.5
  true_evidence: false
  other_stages: {}
training:
  _target_: sinospect.training.schedule.Schedule
  steps: 2200
  stages: 10
  batch_size: 8
  strip:
  - 64
  - 256
  learning_rate: 0.004
  weight_decay: 0.01
  anneal: true
  replay: 0
  mask_weight: 5
  workers: null
data:
  _target_: sinospect.datasets.paper.PaperDataset
  backgrounds:
    _target_: sinospect.datasets.paper.MagicCubes
    seed: 2401
  defects:
    _target_: sinospect.simulation.paper_defects.PaperDefects
    count:
    - 1
    - 3
    shapes:
    - disc
    - square
    radius_px:
    - 8
    - 30
    contrast:
    - 0.5
    - 1.0
    texture: 0.25
  training_defects:
    _target_: sinospect.simulation.paper_defects.PaperDefects
    count:
    - 1
    - 3
    shapes:
    - disc
    - square
    radius_px:
    - 8
    - 30
    contrast:
    - 0.5
    - 1.0
    texture: 0.25
  training_backgrounds: 256
  views: 512
  photons: null
  projector:
    _target_: sinospect.tomography.projection.project
    _partial_: true
  seed: 2401
  sizes:
    train: 64
    val: 32
    test: 300
    clean: 48
    backgrounds: 256
model:
  _target_: sinospect.detection.model.Model
  architecture:
    _target_: sinospect.detection.network.Architecture
    widths:
    - 32
    - 48
    - 64
    - 96
    encoder:
    - 1
    - 2
    - 2
    - 2
    decoder:
    - 2
    - 1
    - 1
    stem:
    - 4
    - 4
    skips: add
    outputs: mask+paths
  features:
    _target_: sinospect.detection.features.Features
    channels:
    - sinogram
    - ramp
    scale: 100
    views: null
trainer:
  accelerator: auto
  precision: auto
  devices: 1
  gradient_clip_val: 1.0
logger: {}
projector:
  _target_: sinospect.tomography.projection.project
  _partial_: true
separation: {}
analysis: {}
detector: {}
