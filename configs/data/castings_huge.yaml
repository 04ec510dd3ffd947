# One void or inclusion of 70 to 115 px.
defaults:
  - castings_faint
  - _self_

test_family:
  kinds: [huge]
  hosts: [plain, round, angular, irregular, mottle, grain]  # layers have no room for it
