# Discs and ellipses of 4% to 10% contrast and 7 to 18 px, on the parts test's instrument.
defaults:
  - castings
  - _self_

test_family:
  kinds: [faint]
  hosts: [plain, round, angular, irregular, mottle, grain, halves, layers]
  instrument: plain
