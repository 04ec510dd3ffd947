# Shrinkage clusters, and flat lack of fusion.
defaults:
  - castings_faint
  - _self_

test_family:
  kinds: [shrinkage, fusion]
