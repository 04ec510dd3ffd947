# @package _global_
name: porosity
study:
  _target_: sinospect.experiments.studies.porous_volumes.PorosityStudy
  methods: [partial-volume, beta, minimum, otsu]
  structures: [sponge, bubbles, grains, struts]
  porosities: [0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.85, 0.95]
  repeats: 1
  size: 80
  scale_px: [4, 8]
  blur_px: [0.5, 1.8]
  noise: [0.03, 0.3]  # as a share of the contrast
  in_air: 0.25
