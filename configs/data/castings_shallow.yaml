# Pores of 2 to 6 px, 2.5 to 5 px under the surface.
defaults:
  - castings_faint
  - _self_

test_family:
  kinds: [shallow]
