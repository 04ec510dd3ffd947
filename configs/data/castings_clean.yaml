# No defects, on every host and instrument: for counting false calls.
defaults:
  - castings
  - _self_

test_family:
  kinds: [none]
