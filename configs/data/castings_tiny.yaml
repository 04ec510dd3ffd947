# Pores of radius 1 to 2 px.
defaults:
  - castings_faint
  - _self_

test_family:
  kinds: [tiny]
