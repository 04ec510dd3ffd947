# 300 pores of 1.5 to 4 px in one slice.
defaults:
  - castings_faint
  - _self_

test_family:
  kinds: [crowd]
