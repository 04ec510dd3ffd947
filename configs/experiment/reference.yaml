# @package _global_
# Designed parts against a reference. Each sweep changes one field of the production.
name: reference
study:
  _target_: sinospect.experiments.studies.designed_parts.ReferenceStudy
  production:
    _target_: sinospect.datasets.production.Production
    design: plate  # or flange, lattice, block
    columns: 512
    cone_deg: 0  # 0 is a parallel beam
    views: 12
    reference_views: 1024
    photons: 50000
    variation_px: 0
    pores: [0, 3]
    radius_px: [3, 8]
  sweeps:
    views: [4, 6, 12, 32, 128, 512]
    photons: [3000, 10000]
    variation_px: [0.5, 1.0]
  designs: 4
  parts: 20
  training_parts: 60
  methods: [reference, difference, no_reference]  # add unet, or a choice of your own
  choices:
    reference:
      _target_: sinospect.baselines.against_reference.WithReference
      tolerance_px: 1
    difference:
      _target_: sinospect.baselines.against_reference.ReconstructedDifference
      blur_px: 2
      share: 0.5
    no_reference:
      _target_: sinospect.baselines.against_reference.WithoutReference
    unet:
      _target_: sinospect.experiments.studies.residual_network.ResidualNetwork
      _recursive_: false
      network: ${network}
      loss: ${loss}
      widths: [16, 24, 32]
      steps: 400
      agreement: 0.7
