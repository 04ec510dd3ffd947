# Pores of 4 px that fill a quarter of the part.
defaults:
  - castings_faint
  - _self_

test_family:
  kinds: [packed]
