# @package _global_
name: mrf
study:
  _target_: sinospect.experiments.studies.cuboid.MrfStudy
  methods: [mrf, mrf2, mrf3, mrf3-constrained, otsu, multi-otsu, iso50]
  slices: 8
  holes: 12
  table2_size: 1000
  scan_size: 512
  titanium:
    _target_: sinospect.simulation.metal.MetalScan
    form: cuboid
    thickness: 1.5
    hardening: 0.06
    scatter: 0.1
    fill: 0.65
    photons: 30000
  steel:
    _target_: sinospect.simulation.metal.MetalScan
    form: column
    thickness: 3
    hardening: 0.1
    scatter: 0.2
    fill: 0.35
    photons: 20000
