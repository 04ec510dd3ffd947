# The network, then `separation` and `analysis`.
segment: network
