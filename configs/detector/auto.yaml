# For a model with scorers, such as the packaged one, what `detect` does. For any other, or if a
# `separation` or an `analysis` is chosen, `sinogram`.
{}
