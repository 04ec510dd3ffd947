# Cracks 0.6 to 2 px wide and 30 to 90 px long, enclosed or from the surface.
defaults:
  - castings_faint
  - _self_

test_family:
  kinds: [crack, surface_crack]
